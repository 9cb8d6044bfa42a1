"""The jobs that take a whole model through an application's life."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from delegate.check.scenario import Kind, Scenario
from delegate.engine.run.backend_runner import BackendRunner
from delegate.engine.run.job import Job
from delegate.engine.run.scenarios import job_in
from delegate.graph.graph import Graph
from delegate.results.result import Result
from delegate.sources.model import sizes

_ONE_AND_SEVERAL = (1, 2)


class PlainRun:
    """A whole model's job, and its result on each backend, which is judged only once."""

    def __init__(self, job: Job) -> None:
        self._review = job.review
        self._results: dict[str, Result] = {}
        self.job = replace(job, review=self._note, early=True)

    def _note(self, result: Result, runner: BackendRunner) -> Result:
        result = self._review(result, runner) if self._review else result
        self._results[runner.backend.name] = result
        return result

    def __call__(self, runner: BackendRunner) -> Result:
        return self._results.get(runner.backend.name) or runner.judge([self.job])[0]


def jobs(
    whole: Job, other_size: Graph | None, threads: Sequence[int], *, leaks: bool
) -> Iterator[Job]:
    """The scenarios, and last the plain run."""
    plain, graph = PlainRun(whole), whole.test().graph
    found = [Scenario(Kind.CACHED), Scenario(Kind.INTERLEAVED)]
    if sizes.is_open(graph) and not graph.has_state:
        shapes = {n: spec.shape for n, spec in other_size.tensors.items()} if other_size else {}
        found.append(Scenario(Kind.RESIZED, shapes=shapes))
    found += (Scenario(Kind.THREADS, count, is_asked_for=True) for count in threads[1:])
    found += (Scenario(Kind.THREADS, count) for count in _ONE_AND_SEVERAL if not threads)
    found += (Scenario(kind) for kind in (Kind.REPEATED, Kind.RELOADED) if leaks)
    yield from (replace(job_in(scenario, whole), plain=plain) for scenario in found)
    yield plain.job


def with_partners(jobs: Sequence[Job], origin: tuple[str, ...]) -> list[Job]:
    """Each model is loaded beside the next. `origin` are the arguments that name them all."""
    own = [job for job in jobs if job.scenario and job.scenario.kind is Kind.INTERLEAVED]
    firsts = list({job.suite: job for job in reversed(own)}.values())[::-1]
    after = {job.suite: other for job, other in zip(firsts, firsts[1:] + firsts[:1], strict=True)}
    paired = {
        job.id: replace(job, partner=after[job.suite], origin=origin if job.origin else ())
        for job in own
        if len(firsts) > 1
    }
    return [paired.get(job.id, job) for job in jobs]
