"""Shrinking each finding's smallest test, and saving it for a vendor."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from delegate.backends.bench import Bench
from delegate.backends.precision import USUAL
from delegate.backends.spec import PLAIN
from delegate.check.scenario import Scenario
from delegate.check.test import Expected, Test
from delegate.engine.evidence.expectations import expectations
from delegate.engine.run.backend_runner import BackendRunner
from delegate.engine.run.job import Job
from delegate.engine.run.runner import Runner, RunnerOf
from delegate.engine.shrink.search import shrink
from delegate.errors import Unsupported
from delegate.graph import random_data
from delegate.graph.graph import ranges
from delegate.reports import case_folder, reproducer
from delegate.reports.progress import Progress
from delegate.results.findings import known_faults
from delegate.results.record import Record
from delegate.results.result import EXIT, FAILURES, WHOLE, Finding, Result, Verdict
from delegate.sources.cases import case_writer
from delegate.workers.trace import Crash

# For each finding. A reproducer is worth waiting for; a line in the terminal is not.
_SECONDS_WHEN_SAVING = 60.0
_SECONDS_WHEN_SHOWING = 2.0
# Random values at full range may saturate an output, which hides most faults.
_AMPLITUDES = (1, 1 / 4, 1 / 16, 1 / 64, 1, 1 / 8, 4)
_USE_REAL_DATA = "--save-real-data writes it with your own weights and inputs"


def follow_up(
    record: Record,
    runner: Runner,
    job_of: Callable[[Result], Job],
    save_in: Path | None,
    *,
    real_data: bool = False,
) -> None:
    findings = [f for f in _telling(record.findings) if save_in or record.fails(f.smallest)]
    seconds = _SECONDS_WHEN_SAVING if save_in else _SECONDS_WHEN_SHOWING

    names: defaultdict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))

    def unused(name: str) -> str:
        """Several models may fail at the same node."""
        return name if (number := next(names[name])) == 1 else f"{name}-{number}"

    def named(job: Job, result: Result) -> Result:
        """The result of a piece of a model does not list its operators."""
        operators = []
        if result.operator == WHOLE and not (graph := job.test().graph).file:
            numbers = tuple(node.number for node in graph.nodes)
            result = replace(result, nodes=numbers, subgraph=graph.number)
            operators = [node.operator for node in graph.nodes]
        return known_faults.named(replace(result, known=""), record.environment, operators)

    def follow_if_safe(finding: Finding, runner_of: RunnerOf) -> None:
        if not runner.resuming:
            return follow(finding, runner_of)
        with runner.resuming.shrinking(finding.smallest) as is_safe:
            if is_safe:
                return follow(finding, runner_of)
        subject = f"{finding.smallest.name} on {finding.smallest.backend}"
        return record.environment.warn(f"{subject} was neither shrunk nor saved: it ends the run")

    def follow(finding: Finding, runner_of: RunnerOf) -> None:
        failure = finding.smallest
        control = None if failure.backend == PLAIN.name else runner_of(PLAIN.name)
        job, result = shrink(job_of(failure), failure, runner_of(failure.backend), control, seconds)
        if result is not failure:
            finding.shrunk = result = named(job, result)
        if not save_in:
            return
        try:
            if job.test().private:
                job, result = _shareable(job, result, runner_of, real_data)
                result = named(job, result)
            test = job.test()
            no_control = _no_control(job, control) if control and not test.private else ""
            folder = save_in / unused(_folder_name(job, failure))
            reproducer.write(
                folder,
                replace(test, expected=_expected(test, result, runner_of, job.scenario)),
                replace(result, command=failure.command),
                runner.backend(failure.backend),
                record.environment,
                case_text=_case_text(test, failure),
                real_data=real_data,
                no_control=no_control,
                scenario=job.scenario,
            )
            finding.saved_in = str(folder)
        except Unsupported as why:
            subject = f"{job.name} on {failure.backend}"
            record.environment.warn(f"no reproducer was written for {subject}: {why}")

    with Progress(lambda: len(findings)) as progress:
        progress.label = "findings shrunk"
        for _ in runner.spread(follow_if_safe, findings):
            progress.done += 1


def _telling(findings: Sequence[Finding]) -> Iterator[Finding]:
    """A whole model that fails as one of its nodes does alone has nothing to add."""
    failures = [finding.smallest for finding in findings]
    alone = {(r.suite, r.backend, r.verdict) for r in failures if r.node is not None}
    for finding, r in zip(findings, failures, strict=True):
        if r.id == EXIT:  # No test brings it about.
            continue
        if r.node is not None or r.scenario or (r.suite, r.backend, r.verdict) not in alone:
            yield finding


def _case_text(test: Test, failure: Result) -> str:
    if test.cases:
        return case_writer.render_graph(test.cases, failure.suite, failure.name)
    named = test.case and replace(test.case, suite=failure.suite, name=failure.name)
    return case_writer.render(named) if named else ""


def _folder_name(job: Job, failure: Result) -> str:
    if not (test := job.test()).private:
        return case_folder.folder_name(f"{failure.backend}/{failure.id}")
    # Not the id, which holds the name of the user's file.
    nodes = test.graph.nodes
    numbers = ranges((node.number for node in nodes), test.graph.number).replace(",", "").split()
    return case_folder.folder_name(
        "-".join([failure.backend, *numbers, nodes[-1].operator, *failure.scenario.split()])
    )


def _shareable(job: Job, failure: Result, runner_of: RunnerOf, real: bool) -> tuple[Job, Result]:
    """A piece of a user's model as it is to be saved, seen to fail in the same way."""
    test = replace(job.test(), remark=None, doubt=None, samples=(), parts=())
    if test.graph.file:
        raise Unsupported("it fails only as the whole file, which is its own reproducer")
    for seed, amplitude in enumerate([1.0] if real else _AMPLITUDES, 1):
        try:
            graph = test.graph if real else random_data.anonymous(test.graph, seed, amplitude)
        except Unsupported as why:
            raise Unsupported(f"{why}; {_USE_REAL_DATA}") from None
        candidate = job.of(replace(test, graph=graph))
        [result] = runner_of(failure.backend).judge([candidate])
        if (result.verdict, result.stage) == (failure.verdict, failure.stage):
            return candidate, result
    if real:
        raise Unsupported("it did not fail again")
    raise Unsupported(f"it does not fail with random weights and inputs; {_USE_REAL_DATA}")


def _no_control(job: Job, plain: BackendRunner) -> str:
    """Why plain TFLite is no control for a case, if it is none. Raises Unsupported if it fails."""
    result = plain.attempt(job)
    if result.verdict in FAILURES:
        raise Unsupported(f"TFLite's own kernels fail it too ({result.detail})")
    return "" if result.verdict is Verdict.PASS else "TFLite's own kernels do not take this model"


def _expected(
    test: Test, result: Result, runner_of: RunnerOf, scenario: Scenario | None
) -> Sequence[Expected]:
    """With the tolerance that it was held to. Raises Unsupported."""
    runner = runner_of(result.backend)
    if test.case and test.expected and runner.backend.precision == USUAL:
        return test.expected
    expected = runner.perform(
        functools.partial(_expectations, test, result.verdict is Verdict.WRONG and not scenario)
    )
    if isinstance(expected, Crash):
        raise Unsupported("TFLite itself gives no answer to expect")
    if isinstance(expected, Unsupported):
        raise expected
    return expected


def _expectations(test: Test, is_wrong: bool, bench: Bench) -> Sequence[Expected] | Unsupported:
    try:
        return expectations(test, bench, is_wrong=is_wrong)
    except Unsupported as why:
        return why
