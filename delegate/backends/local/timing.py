"""Timing a model in a worker: the whole invoke, each step of its plan, and Arm NN's layers."""

import contextlib
import ctypes
import json
import os
import re
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from delegate.backends.execution import Request, Step
from delegate.backends.local.probe import Invoke, Probe
from delegate.backends.local.session import Rejected, Session
from delegate.files import scratch_file
from delegate.workers.trace import Stage

# Longer than most models take, and short beside the time in which a board heats up.
ROUND_SECONDS = 0.02
_STEP_SECONDS, _MOST_STEP_RUNS = 0.3, 1000
_LAYER_RUNS = 3
# As in `fused-ReLu:1-into-Convolution2d:1_NeonConvolution2dWorkload_Execute_#71`.
_LAYER = re.compile(r"(.*?)(?:_[A-Za-z0-9]+Workload)?_Execute_#\d+")


class Start(NamedTuple):
    load_ms: float
    first_ms: float
    # What the model adds to the process's resident memory, at its peak.
    peak_mb: float


class _Loaded:
    def __init__(self, request: Request, session: Session) -> None:
        self._session, self._inputs = session, request.invokes[0].inputs
        session.trace.enter(Stage.PREPARE)
        before, began = _megabytes("VmRSS"), time.perf_counter()
        self.interpreter, self._invoke = session.load(request)
        load_ms = (time.perf_counter() - began) * 1e3
        self.start = Start(load_ms, self.invoke(), max(0.0, _megabytes("VmHWM") - before))

    def invoke(self) -> float:
        """In milliseconds. Feeding it is the application's work, and is not counted."""
        self._session.trace.enter(Stage.INVOKE)
        for index, data in self._inputs.items():
            if data.size:
                self.interpreter.set_tensor(index, data)
        began = time.perf_counter()
        self._invoke()
        return (time.perf_counter() - began) * 1e3


def _megabytes(field: str) -> float:
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text(errors="replace"))
    return int(found[1]) * 1024 / 1e6 if found else 0.0


def _loaded(request: Request, session: Session) -> _Loaded:
    """It stays for the worker's later tasks."""
    if not isinstance(session.kept, _Loaded):
        session.kept = _Loaded(request, session)
    return session.kept


def time_round(request: Request, session: Session) -> tuple[Start, list[float]] | str:
    """How the model started, and the times of some invokes. Or why it does not run."""
    try:
        loaded = _loaded(request, session)
        times, deadline = [loaded.invoke()], time.perf_counter() + ROUND_SECONDS
        if times[0] < ROUND_SECONDS * 1e3:  # It met caches that another backend had filled.
            times = [loaded.invoke()]
            while time.perf_counter() < deadline:
                times.append(loaded.invoke())
    except Rejected as error:
        return str(error)
    session.trace.take_log()
    return loaded.start, times


def time_steps(request: Request, session: Session) -> list[tuple[Step, float]]:
    """The median of each step. The model is not fit for `time_round` afterwards."""
    loaded, probe = _loaded(request, session), Probe(request)
    if not hasattr(loaded.interpreter, "_interpreter"):  # LiteRT does not show a GPU's plan.
        return []
    probe.apply(loaded.interpreter._interpreter)
    own = [(s, k) for s, k in zip(probe.steps, probe.kernels, strict=True) if not s.subgraph]
    times: list[list[float]] = [[] for _ in own]
    wrappers = [_wrap(kernel, its) for (_, kernel), its in zip(own, times, strict=True)]
    session.kept = [loaded, probe, wrappers]  # All are in use for as long as the interpreter is.
    loaded.interpreter.allocate_tensors()
    deadline = time.perf_counter() + _STEP_SECONDS
    for _ in range(_MOST_STEP_RUNS):
        loaded.invoke()
        if time.perf_counter() > deadline:
            break
    return [(s, statistics.median(its)) for (s, _), its in zip(own, times, strict=True) if its]


def _wrap(kernel: Any, times: list[float]) -> object:
    """Each node has a copy of its kernel's table, so this changes no other node."""
    if not (address := ctypes.cast(kernel.invoke, ctypes.c_void_p).value):
        return None
    original: Callable[[int, int], int] = Invoke(address)

    def timed(context: int, node: int) -> int:
        began = time.perf_counter()
        status = original(context, node)
        times.append((time.perf_counter() - began) * 1e3)
        return status

    kernel.invoke = wrapper = Invoke(timed)
    return wrapper


def time_layers(request: Request, session: Session) -> list[tuple[str, float]]:
    """By Arm NN's names for them. The delegate must have been made with its profiling on."""
    times: dict[str, list[float]] = defaultdict(list)
    with _output() as printed:
        loaded = _Loaded(request, session)
    # It prints all its measurements after each invoke, and those of the first hold the warm-up.
    for _ in range(_LAYER_RUNS if loaded.start.first_ms < 1000 else 1):
        with _output() as printed:
            loaded.invoke()
        run: dict[str, float] = defaultdict(float)
        for name, milliseconds in layers_in(printed[0]):
            run[name] += milliseconds
        for name, milliseconds in run.items():
            times[name].append(milliseconds)
    return [(name, statistics.median(own)) for name, own in times.items()]


@contextlib.contextmanager
def _output() -> Iterator[list[str]]:
    """The worker's log keeps only its end, and these reports are long."""
    printed: list[str] = []
    log = os.dup(1)
    with scratch_file() as file:
        os.dup2(file.fileno(), 1)
        try:
            yield printed
        finally:
            os.dup2(log, 1)
            os.close(log)
        file.seek(0)
        printed.append(file.read().decode(errors="replace"))


def layers_in(printed: str) -> Iterator[tuple[str, float]]:
    """Each partition prints one JSON object, whose last inference is the one that just ran."""
    for text in re.findall(r"^\{$.*?^\}$", printed, re.MULTILINE | re.DOTALL):
        try:
            events = json.loads(text)["ArmNN"]
        except (ValueError, KeyError):
            continue  # Another release's form. There are then no layers to show.
        runs: Sequence[Any] = [v for k, v in events.items() if k.startswith("inference_meas")]
        for name, execution in runs[-1].items() if runs else ():
            for key, event in execution.items() if name.startswith("Execute_") else ():
                if layer := _LAYER.fullmatch(key):
                    clock = next(v for k, v in event.items() if k.startswith("Wall clock time_"))
                    yield layer[1], clock["raw"][-1] / 1e3
