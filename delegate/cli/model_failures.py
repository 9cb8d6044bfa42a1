"""What `model` does about failures: narrowing the whole model's, and saving reproducers."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from delegate.engine.graph_job import GraphJob
from delegate.engine.graph_trial import Trial
from delegate.engine.lane import Lane
from delegate.engine.narrow import narrow
from delegate.engine.runner import Runner
from delegate.errors import Unsupported
from delegate.graph import random_data
from delegate.graph.graph import Graph, ranges
from delegate.reports import case_folder, model_reproducer
from delegate.reports.progress import Progress
from delegate.result import Finding, Result, Verdict
from delegate.results.record import Record
from delegate.runtime.backends import BUILTIN
from delegate.workers.trace import Death

# Made-up values at full range may saturate an output, which hides most faults.
_AMPLITUDES = (1, 1 / 4, 1 / 16, 1 / 64, 1, 1 / 8, 4)
_USE_REAL_DATA = "--save-real-data writes it with your own weights and inputs"


def follow_up(
    record: Record, runner: Runner, jobs: Mapping[str, GraphJob], save_in: Path | None, real: bool
) -> None:
    failures = [result for result in record.notable() if result.verdict.fails()]
    alone = {(r.backend, r.verdict) for r in failures if r.node is not None}
    # A whole model that fails as one of its nodes does alone has nothing to add.
    subjects = [
        finding
        for finding in record.findings
        if finding.smallest.verdict is not Verdict.FLAKY
        and (save_in or record.fails(finding.smallest))
        and (
            finding.smallest.node is not None
            or (finding.smallest.backend, finding.smallest.verdict) not in alone
        )
    ]
    with Progress(lambda: len(subjects)) as progress:
        progress.label = "findings followed up"
        for finding in subjects:
            lane = runner.lane(finding.smallest.backend)
            job = _narrowed(finding, jobs[finding.smallest.id], lane)
            if save_in:
                _save(finding, job, lane, runner, save_in, real)
            lane.close()
            progress.done += 1


def _narrowed(finding: Finding, job: GraphJob, lane: Lane) -> GraphJob | None:
    if job.node is not None:
        return job
    narrowed, finding.shrunk = narrow(job, finding.smallest, lane) or (None, None)
    return narrowed


def _save(
    finding: Finding, job: GraphJob | None, lane: Lane, runner: Runner, save_in: Path, real: bool
) -> None:
    failure = finding.smallest
    try:
        if job is None:
            raise Unsupported("it fails only as the whole file, which is its own reproducer")
        job, result = _failing(job, failure, lane, real)
        trial = _evidence(job, result, lane, runner)
    except Unsupported as why:
        subject = f"{(job or failure).name} on {failure.backend}"
        runner.environment.warn(f"no reproducer was written for {subject}: {why}")
        return
    # Not the id, which holds the name of the user's file.
    nodes = job.graph.nodes
    name = "-".join(
        [failure.backend, *ranges(node.number for node in nodes).replace(",", "").split()]
    )
    folder = save_in / case_folder.folder_name(f"{name}-{nodes[-1].operator}")
    backend = runner.backend(failure.backend)
    model_reproducer.write(folder, job.graph, trial, result, backend, runner.environment, real=real)
    finding.saved_in = str(folder)


def _failing(job: GraphJob, failure: Result, lane: Lane, real: bool) -> tuple[GraphJob, Result]:
    """The piece as it is to be saved, seen to fail in the same way."""
    for graph in [job.graph] if real else _synthetic(job.graph):
        candidate = replace(job, graph=graph, remark="", generated=False)
        [result] = lane.judge([candidate])
        if (result.verdict, result.stage) == (failure.verdict, failure.stage):
            return candidate, result
    if real:
        raise Unsupported("it did not fail again")
    raise Unsupported(f"it does not fail with made-up weights and inputs; {_USE_REAL_DATA}")


def _synthetic(graph: Graph) -> Iterator[Graph]:
    try:
        for seed, amplitude in enumerate(_AMPLITUDES, 1):
            yield random_data.anonymous(graph, seed, amplitude)
    except Unsupported as why:
        raise Unsupported(f"{why}; {_USE_REAL_DATA}") from None


def _evidence(job: GraphJob, result: Result, lane: Lane, runner: Runner) -> Trial:
    """The expected outputs and their allowance. A backend that gives no answer cannot say."""
    if result.verdict is Verdict.WRONG:
        trial = lane.perform(job.trial)
    else:
        control = runner.lane(BUILTIN)
        trial = control.perform(job.trial)
        control.close()
    if isinstance(trial, Death) or trial.expected is None:
        raise Unsupported("TFLite itself gives no answer to expect")
    return trial
