"""Timing a model on several backends by turns. docs/contributing/methods.md has the method."""

import contextlib
import functools
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from delegate.backends.bench import Bench
from delegate.backends.clocks import Clocks
from delegate.backends.execution import PlanEntry
from delegate.backends.interface import Layer, Round, Start
from delegate.backends.request import Request
from delegate.backends.spec import BackendSpec
from delegate.check import partitions
from delegate.check.decide import settle
from delegate.engine.evidence.requests import has_inputs, request_for
from delegate.engine.run import scenarios
from delegate.engine.run.backend_runner import BackendRunner
from delegate.engine.run.job import Job
from delegate.engine.run.runner import Runner
from delegate.errors import LoadError
from delegate.graph import decoder
from delegate.graph.graph import Graph
from delegate.results.record import Record
from delegate.results.result import LayerTime, Result, StepTime, Timing, Verdict
from delegate.workers.trace import Crash

_CUT_SHORT = (Verdict.ERROR, Verdict.CRASH, Verdict.TIMEOUT)
_WARM_UP_ROUNDS, _FEWEST_ROUNDS, _ROUNDS_TO_STOP_EARLY = 2, 3, 50
# Of the median, for the whole interval.
_NARROW = 0.04
_SECONDS_BETWEEN_CLOCKS = 0.25


@dataclass
class _Subject:
    runner: BackendRunner
    start: Start | None = None
    # The median of each round.
    rounds: list[float] = field(default_factory=list)
    runs: int = 0
    problem: Crash | str = ""

    def take_turn(self, request: Request) -> None:
        answer = self.runner.perform(functools.partial(_round, request))
        if isinstance(answer, Crash | str):
            self.problem = answer or "no message"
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


def profile(jobs: Sequence[Job], runner: Runner, record: Record, seconds: float) -> None:
    """Judge the jobs on each backend, and time the model on each count of threads."""
    # A language model spends its time in the signature that makes a token.
    whole = max((job for job in jobs if job.early), key=_makes_tokens)
    wholes: list[tuple[BackendSpec, Result]] = []
    try:
        for name in runner.environment.backends:
            backend = runner.backend(name)
            own = {job.id: job for job in scenarios.for_backend(backend, jobs)}
            timed = []
            for result in runner.results(name, list(own.values())):
                scenario = own[result.id].scenario
                if result.id == whole.id:
                    wholes.append((backend, result))
                elif scenario and scenario.is_asked_for and result.subgraph == whole.subgraph:
                    timed.append((backend.with_threads(scenario.threads), result))
                else:
                    record.add(result)
            wholes += timed
        ran = [
            n
            for n, (backend, result) in enumerate(wholes)
            if result.verdict not in _CUT_SHORT and backend.runs_on_a_device
        ]
        graph = whole.test().graph
        if not has_inputs(graph):
            return  # There is nothing to feed it, and its result says why.
        seconds /= 1 + _makes_tokens(whole)
        found = timings(graph, [wholes[n][0] for n in ran], runner, seconds)
        if _makes_tokens(whole):
            found = _in_tokens(whole, found, [wholes[n][0] for n in ran], runner, seconds)
        for n, answer in zip(ran, found, strict=True):
            wholes[n] = wholes[n][0], _timed(wholes[n][1], answer)
    finally:
        for _, result in wholes:
            record.add(result)


def _makes_tokens(job: Job) -> bool:
    return bool((terms := job.test().terms) and terms.positions)


def _in_tokens(
    job: Job,
    decoding: Sequence[Timing | Crash | str],
    backends: Sequence[BackendSpec],
    runner: Runner,
    seconds: float,
) -> list[Timing | Crash | str]:
    dataset = job.test().dataset
    prefill = dataset.carry.prefill if dataset and dataset.carry else None
    roles = decoder.roles(prefill) if prefill else None
    before = timings(prefill, backends, runner, seconds) if prefill else [None] * len(backends)
    found = []
    for own, first in zip(decoding, before, strict=True):
        if isinstance(first, Crash | str):
            own = first
        elif isinstance(own, Timing):
            own = replace(
                own,
                prompt_tokens=1 + (roles.length if roles else 0),
                first_token_ms=own.median_ms + (first.median_ms if first else 0),
                tokens_per_second=1000 / own.median_ms,
            )
        found.append(own)
    return found


def _timed(result: Result, answer: Timing | Crash | str) -> Result:
    if isinstance(answer, Timing):
        return replace(result, timing=answer)
    return settle.failed_when_timed(result, answer)


def timings(
    graph: Graph, backends: Sequence[BackendSpec], runner: Runner, seconds: float
) -> list[Timing | Crash | str]:
    """For each backend its times, or why it stopped running. Only one runs at a time."""
    request, clocks = request_for(graph, as_shipped=True), Clocks(runner.place)
    request = request.invoking(request.invokes[:1])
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
    found: list[Timing | Crash | str] = []
    for subject in subjects:
        if subject.problem or not subject.start:
            found.append(subject.problem)
            continue
        low, median, high = subject.interval()
        steps = tuple(_steps(graph, request, subject.runner, runner))
        if len(steps) == 1 and steps[0].delegated and not steps[0].layers:
            steps = ()  # That is the whole run again, and less exactly measured.
        threads = subject.runner.backend.threads or 1
        timing = Timing(median, low, high, subject.runs, *subject.start, threads, steps)
        found.append(_with_cache(timing, request, subject.runner))
    return found


def _with_cache(timing: Timing, request: Request, runner: BackendRunner) -> Timing:
    loads = []
    for _, backend in scenarios.caching(runner) if runner.backend.cache_options else ():
        with contextlib.closing(runner.variant(backend)) as own, contextlib.suppress(LoadError):
            answer = own.perform(functools.partial(_round, request))
            loads += [answer.start.load_ms] if isinstance(answer, Round) else []
    return replace(timing, cold_load_ms=loads[0], warm_load_ms=loads[1]) if loads[1:] else timing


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
    timed = own.perform(functools.partial(_plan_times, request))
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
        yield StepTime(step.is_delegated, nodes, milliseconds, tuple(inside), step.by_default)


def _layers(request: Request, backend: BackendSpec, runner: Runner) -> list[LayerTime]:
    if not (profiling := backend.profiling):
        return []
    with contextlib.closing(runner.on_variant(profiling)) as own:
        answer = own.perform(functools.partial(_layer_times, request))
    return [] if isinstance(answer, Crash) else [LayerTime(*layer) for layer in answer]


def _round(request: Request, bench: Bench) -> Round | str:
    return bench.subject.time(request)


def _plan_times(request: Request, bench: Bench) -> list[tuple[PlanEntry, float]]:
    return bench.subject.time_plan(request)


def _layer_times(request: Request, bench: Bench) -> list[Layer]:
    return bench.subject.time_layers(request)
