"""Timing a whole model on several backends by turns. docs/reference/profile.md has the method."""

import contextlib
import functools
import re
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from delegate.backends.choice import BackendSpec
from delegate.backends.clocks import Clocks
from delegate.backends.execution import Request
from delegate.backends.local import timing
from delegate.check import partitions
from delegate.engine.evidence.runs import request_for
from delegate.engine.run.backend_runner import BackendRunner
from delegate.engine.run.job import Job
from delegate.engine.run.runner import Runner
from delegate.graph.graph import Graph
from delegate.results.record import Record
from delegate.results.result import WHOLE, LayerTime, Result, StepTime, Timing, Verdict
from delegate.workers.trace import Crash

_CUT_SHORT = (Verdict.ERROR, Verdict.CRASH, Verdict.TIMEOUT)
_WARM_UP_ROUNDS, _FEWEST_ROUNDS, _ROUNDS_TO_STOP_EARLY = 2, 3, 50
# Of the median, for the whole interval.
_NARROW = 0.04
_SECONDS_BETWEEN_CLOCKS = 0.25


@dataclass
class _Subject:
    runner: BackendRunner
    start: timing.Start | None = None
    # The median of each round.
    rounds: list[float] = field(default_factory=list)
    runs: int = 0
    problem: str = ""

    def take_turn(self, request: Request) -> None:
        answer = self.runner.perform(functools.partial(timing.time_round, request))
        if isinstance(answer, Crash | str):
            self.problem = f"the process {answer}" if isinstance(answer, Crash) else answer
            return
        self.start = self.start or answer[0]
        self.rounds.append(statistics.median(answer[1]))
        self.runs += len(answer[1])

    def interval(self) -> list[float]:
        """Low, median and high. More rounds do not shrink it, as they do not a board's noise."""
        return list(map(float, np.percentile(self.rounds, [10, 50, 90])))

    def is_settled(self) -> bool:
        low, median, high = self.interval()
        return len(self.rounds) >= _ROUNDS_TO_STOP_EARLY and high - low <= _NARROW * median


def profile(
    jobs: Sequence[Job], runner: Runner, record: Record, threads: Sequence[int], seconds: float
) -> None:
    """Judge the jobs on each backend, which has the first of `threads`, and time the model."""
    whole = next(job for job in jobs if job.operator == WHOLE)
    wholes: list[tuple[BackendSpec, Result]] = []
    try:
        for name in runner.environment.backends:
            backend = runner.backend(name)
            for result in runner.results(name, jobs):
                if result.id == whole.id:
                    wholes.append((backend, result))
                else:
                    record.add(result)
            for count in threads[1:]:  # More threads are other kernels, which may be wrong.
                job = replace(whole, id=f"{whole.id}/threads={count}")
                with contextlib.closing(runner.on_variant(backend.with_threads(count))) as own:
                    wholes.append((own.backend, own.judge([job])[0]))
        ran = [n for n, (_, result) in enumerate(wholes) if result.verdict not in _CUT_SHORT]
        graph = whole.test().graph
        if not all(graph.tensors[number].values for number in graph.inputs):
            return  # There is nothing to feed it, and its result says why.
        found = timings(graph, [wholes[n][0] for n in ran], runner, seconds)
        for n, answer in zip(ran, found, strict=True):
            wholes[n] = wholes[n][0], _timed(wholes[n][1], answer)
    finally:
        for _, result in wholes:
            record.add(result)


def _timed(result: Result, answer: Timing | str) -> Result:
    if isinstance(answer, Timing):
        return replace(result, timing=answer)
    detail = f"first {result.verdict}, but invoked again and again it failed: {answer}"
    if result.verdict in (Verdict.PASS, Verdict.FALLBACK):
        return replace(result, verdict=Verdict.FLAKY, detail=detail, symptom="fails when timed")
    return result


def timings(
    graph: Graph, backends: Sequence[BackendSpec], runner: Runner, seconds: float
) -> list[Timing | str]:
    """For each backend its times, or why it stopped running. Only one runs at a time."""
    request, clocks = request_for(graph), Clocks()
    request = request._replace(invokes=request.invokes[:1])
    subjects = [_Subject(runner.on_variant(backend)) for backend in backends]
    _take_turns(subjects, request, seconds / 4, lambda rounds: rounds >= _WARM_UP_ROUNDS, 1, clocks)
    for subject in subjects:
        subject.rounds, subject.runs = [], 0

    def is_done(rounds: int) -> bool:
        return all(subject.problem or subject.is_settled() for subject in subjects)

    _take_turns(subjects, request, seconds, is_done, _FEWEST_ROUNDS, clocks)
    runner.environment.clocks = clocks.facts()
    if clocks.throttling:
        runner.environment.warn(f"throttling: {clocks.throttling}, so the times are too long")
    found: list[Timing | str] = []
    for subject in subjects:
        if subject.problem or not subject.start:
            found.append(subject.problem)
            continue
        low, median, high = subject.interval()
        steps = tuple(_steps(graph, request, subject.runner, runner))
        threads = subject.runner.backend.threads or 1
        found.append(Timing(median, low, high, subject.runs, *subject.start, threads, steps))
    return found


def _take_turns(
    subjects: Sequence[_Subject],
    request: Request,
    seconds: float,
    is_done: Callable[[int], bool],
    fewest: int,
    clocks: Clocks,
) -> None:
    rounds, began, sampled = 0, time.monotonic(), 0.0
    while rounds < fewest or not (is_done(rounds) or time.monotonic() > began + seconds):
        first = rounds % max(len(subjects), 1)  # So that none always starts on a cool board.
        for subject in (*subjects[first:], *subjects[:first]):
            if not subject.problem:
                subject.take_turn(request)
        if time.monotonic() > sampled + _SECONDS_BETWEEN_CLOCKS:
            clocks.sample()
            sampled = time.monotonic()
        rounds += 1


def _steps(
    graph: Graph, request: Request, own: BackendRunner, runner: Runner
) -> Iterator[StepTime]:
    """Measured after the rounds, as the probes cost time."""
    timed = own.perform(functools.partial(timing.time_steps, request))
    own.close()
    if isinstance(timed, Crash):
        return
    plan = [step for step, _ in timed]
    members = iter(partitions.members(graph, plan) if any(s.node is None for s in plan) else ())
    layers = _layers(request, own.backend, runner)
    for step, milliseconds in timed:
        if step.node is not None:
            yield StepTime(False, (step.node,), milliseconds)
            continue
        nodes = tuple(next(members))
        inside = [layer for layer in layers if layer.nodes[0] in nodes]
        yield StepTime(True, nodes, milliseconds, tuple(inside))


def _layers(request: Request, backend: BackendSpec, runner: Runner) -> list[LayerTime]:
    """Arm NN's names carry TFLite's node numbers. Its copies in and out have none."""
    if not backend.armnn_backends:
        return []
    options = {**backend.options, "enable-internal-profiling": "1"}
    profiled = runner.on_variant(replace(backend, options=options))
    answer = profiled.perform(functools.partial(timing.time_layers, request))
    profiled.close()
    found = []
    for name, milliseconds in () if isinstance(answer, Crash) else answer:
        nodes = tuple(sorted(set(map(int, re.findall(r":(\d+)", name)))))
        is_constant = re.fullmatch(r"(Constant\w*|\w+Bias):\d+", name)
        if nodes and not is_constant:
            found.append(LayerTime(name, nodes, milliseconds))
    return found
