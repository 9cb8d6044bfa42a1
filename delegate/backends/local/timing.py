"""Timing a model in this process: the whole invoke, and each entry of its plan."""

import ctypes
import statistics
import time
from collections.abc import Callable
from typing import Any

from delegate.backends import memory
from delegate.backends.execution import PlanEntry
from delegate.backends.interface import Round, Start
from delegate.backends.local.model import Slots
from delegate.backends.local.probe import Invoke, Probe
from delegate.backends.request import Request
from delegate.workers.trace import Stage, Trace

# Longer than most models take, and short beside the time in which a board heats up.
ROUND_SECONDS = 0.02
_ENTRY_SECONDS, _MOST_ENTRY_RUNS = 0.3, 1000


class Timed:
    """Takes a request's steps, and then repeats the last. Raises Rejected."""

    def __init__(self, request: Request, slots: Slots, trace: Trace) -> None:
        self.step, self._trace = request.invokes[-1], trace
        before, began = _megabytes("VmRSS"), time.perf_counter()
        for step in request.steps[:-1]:
            slots.take(step)
        load_ms = (time.perf_counter() - began) * 1e3
        self.model = slots.models[self.step.slot]
        self.start = Start(load_ms, self.invoke(), max(0.0, _megabytes("VmHWM") - before))
        # Native code calls these for as long as the model is loaded.
        self.wrappers: list[object] = []

    def invoke(self) -> float:
        """In milliseconds. Feeding it is the application's work, and is not counted."""
        self._trace.enter(Stage.INVOKE)
        self.model.feed(self.step)
        began = time.perf_counter()
        self.model.invoke_and_wait(self.step)
        return (time.perf_counter() - began) * 1e3

    def round(self) -> Round:
        times, deadline = [self.invoke()], time.perf_counter() + ROUND_SECONDS
        if times[0] < ROUND_SECONDS * 1e3:  # It met caches that another backend had filled.
            times = [self.invoke()]
            while time.perf_counter() < deadline:
                times.append(self.invoke())
        self._trace.take_log()
        return Round(self.start, times)


def _megabytes(field: str) -> float:
    return memory.field(memory.own_status(), field) / 1e6


def time_entries(timed: Timed, probe: Probe) -> list[tuple[PlanEntry, float]]:
    pairs = probe.entries()
    own = [(entry, kernel) for entry, kernel in pairs if entry.subgraph == timed.step.subgraph]
    times: list[list[float]] = [[] for _ in own]
    timed.wrappers = [_wrap(kernel, its) for (_, kernel), its in zip(own, times, strict=True)]
    deadline = time.perf_counter() + _ENTRY_SECONDS
    for _ in range(_MOST_ENTRY_RUNS):
        timed.invoke()
        if time.perf_counter() > deadline:
            break
    return [(e, statistics.median(its)) for (e, _), its in zip(own, times, strict=True) if its]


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
