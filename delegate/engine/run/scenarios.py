"""Running a job as its scenario says, which may take other processes and other options."""

import contextlib
import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from delegate.backends.bench import Bench
from delegate.backends.spec import BackendSpec
from delegate.check.decide import scenarios
from delegate.check.scenario import Answered, Kind, Scenario, Script
from delegate.check.test import Test
from delegate.engine.evidence.runs import Runs
from delegate.engine.run.job import Job, given
from delegate.errors import LoadError
from delegate.graph.graph import Graph
from delegate.results.reasons import Note, Reason
from delegate.results.result import RIGHT, WHOLE, Result, Verdict

if TYPE_CHECKING:
    from delegate.engine.run.backend_runner import BackendRunner

_WHEN = {Kind.REPEATED: Reason.WHEN_REPEATED, Kind.RELOADED: Reason.WHEN_RELOADED}


def job_in(scenario: Scenario, job: Job) -> Job:
    return replace(
        job,
        id=f"{job.id}/{scenario}",
        name=f"{job.name} ({scenario})",
        scenario=scenario,
        early=False,
    )


def on_each_count(jobs: Iterable[Job], threads: Sequence[int]) -> Iterator[Job]:
    """Each case, and again for each of the counts after the first."""
    for job in jobs:
        yield job
        yield from (job_in(Scenario(Kind.THREADS, n, True), job) for n in threads[1:])


def for_backend(backend: BackendSpec, jobs: Iterable[Job]) -> list[Job]:
    """Without the scenarios that mean nothing to it."""
    return [job for job in jobs if not job.scenario or _applies(job.scenario, backend)]


def _applies(scenario: Scenario, backend: BackendSpec) -> bool:
    if not backend.runs_on_a_device or (backend.compiles and scenario.kind is Kind.RESIZED):
        return False
    if scenario.kind is Kind.THREADS and not scenario.is_asked_for:
        is_on_several = backend.has_own_threads or (backend.threads or 1) > 1
        return scenario.threads != backend.threads and (scenario.threads > 1 or is_on_several)
    return scenario.kind is not Kind.CACHED or bool(backend.cache_options)


def result_of(job: Job, runner: "BackendRunner") -> Result:
    """It is confirmed."""
    scenario, name = job.scenario, runner.backend.name
    assert scenario
    inner = replace(job, scenario=None, plain=None, partner=None)
    plain = job.plain(runner) if job.plain else None
    what = _what(job, scenario, ())
    try:
        if job.operator != WHOLE or (
            plain and plain.verdict not in RIGHT and scenario.is_asked_for
        ):
            [result] = runner.on_threads(scenario.threads).judge([inner])
        elif (plain and plain.verdict not in RIGHT) or not (
            models := _models(job, scenario, runner)
        ):
            result = inner.result(name, scenarios.with_no_plain_run())
        else:
            test = replace(job.test().of(models[0].graph), script=Script(scenario.kind, models))
            scripted = replace(inner, recipe=given(test), review=None)
            result, what = _played(scripted, inner, scenario, runner, _what(job, scenario, models))
    except LoadError as error:
        if scenario.kind not in (Kind.CACHED, Kind.THREADS):
            raise
        result = inner.result(name, scenarios.not_loaded(error))
    if job.operator == WHOLE:
        result = scenarios.beside(plain, result, what)
    return replace(result, scenario=str(scenario))


def _played(
    job: Job, whole: Job, scenario: Scenario, runner: "BackendRunner", what: Note
) -> tuple[Result, Note]:
    if scenario.kind is Kind.THREADS:
        [result] = (own := runner.on_threads(scenario.threads)).judge([job])
        # More threads may be other kernels, which round otherwise.
        if result.verdict is Verdict.WRONG:
            [result] = own.judge([whole])
        return result, what
    if scenario.kind is not Kind.CACHED:
        return runner.judge([job])[0], what
    for stores, backend in caching(runner):
        with contextlib.closing(runner.variant(backend)) as own:
            [result] = own.judge([job])
        what = Reason.WHEN_CACHED.note(stores=stores)
        if result.verdict not in RIGHT:
            break
    return result, what


def caching(runner: "BackendRunner") -> Iterator[tuple[bool, BackendSpec]]:
    """Its backend with a private cache: to store a model, and then to load it."""
    with runner.place.private_folder() as folder:
        for stores in (True, False):
            backend, files = runner.backend.caching(folder, stores=stores)
            runner.place.create(files if stores else ())
            yield stores, backend


def _what(job: Job, scenario: Scenario, models: Sequence[Answered]) -> Note:
    if scenario.kind is Kind.INTERLEAVED:
        other = job.partner.suite if job.partner and len(models) > 1 else "a second copy"
        return Reason.WHEN_INTERLEAVED.note(other=other)
    if scenario.kind is Kind.RESIZED:
        sizes = [list(map(list, model.graph.input_shapes())) for model in (*models, *models[:1])]
        return Reason.WHEN_RESIZED.note(sizes=sizes)
    if scenario.kind is Kind.THREADS:
        return Reason.ON_THREADS.note(count=scenario.threads)
    return (
        _WHEN[scenario.kind].note()
        if scenario.kind in _WHEN
        else Reason.WHEN_CACHED.note(stores=True)
    )


def _models(job: Job, scenario: Scenario, runner: "BackendRunner") -> list[Answered]:
    """With the answers of plain runs. Empty if there are none."""
    graph, partner = job.test().graph, job.partner
    is_short = scenario.kind is not Kind.INTERLEAVED and not graph.has_state
    graphs = [graph.at(range(min(graph.invokes, 1 if is_short else 2)))]
    if scenario.kind is Kind.RESIZED:
        graphs = sorted([_marked(graphs[0]), resized(graphs[0], scenario)], key=_elements)
        if graphs[0].input_shapes() == graphs[1].input_shapes():
            return []
    elif partner and partner.plain and partner.plain(runner).verdict in RIGHT:
        graphs.append(partner.test().graph.at([0]))
    found = [runner.perform(functools.partial(_answered, each)) for each in graphs]
    models = [each for each in found if isinstance(each, Answered)]
    return models if len(models) == len(found) else []


def resized(graph: Graph, scenario: Scenario) -> Graph:
    """Its values repeat to fill the other size."""
    specs = {number: graph.tensors[number] for number in graph.inputs}
    fed = {
        n: s.holding(np.resize(s.value(), scenario.shapes.get(n, s.shape)))
        for n, s in specs.items()
    }
    return _marked(graph.updated(fed))


def _marked(graph: Graph) -> Graph:
    return replace(graph, resized=graph.inputs, answered=False)


def _elements(graph: Graph) -> int:
    return sum(map(math.prod, graph.input_shapes()))


def _answered(graph: Graph, bench: Bench) -> Answered | None:
    runs = Runs(Test(graph, as_shipped=True), bench)
    execution = runs.run(bench.subject, runs.request._replace(with_plan=False))
    return Answered(graph, execution.outputs) if execution.failed_at is None else None
