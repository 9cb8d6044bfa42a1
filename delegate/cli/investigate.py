"""Shrinking each finding's smallest case, and saving it for a vendor."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from delegate.engine.job import Job
from delegate.engine.runner import LaneOf, Runner
from delegate.engine.shrink import shrink
from delegate.reports import case_folder, reproducer
from delegate.reports.progress import Progress
from delegate.result import Finding, Result
from delegate.results.record import Record
from delegate.runtime.backends import BUILTIN
from delegate.sources import case_writer

# For each finding. A reproducer is worth waiting for; a line in the terminal is not.
_SECONDS_WHEN_SAVING = 60.0
_SECONDS_WHEN_SHOWING = 2.0


def investigate(
    record: Record, runner: Runner, job_of: Callable[[Result], Job], save_in: Path | None
) -> None:
    findings = [f for f in record.findings if save_in or record.fails(f.smallest)]
    seconds = _SECONDS_WHEN_SAVING if save_in else _SECONDS_WHEN_SHOWING

    def follow_up(finding: Finding, lane_of: LaneOf) -> None:
        failure = finding.smallest
        control = None if failure.backend == BUILTIN else lane_of(BUILTIN)
        case, result = shrink(job_of(failure), failure, lane_of(failure.backend), control, seconds)
        if result is not failure:
            finding.shrunk = result
        if save_in:
            folder = save_in / case_folder.folder_name(f"{failure.backend}/{failure.id}")
            text = case_writer.render(replace(case, suite=failure.suite, name=failure.name))
            backend = runner.backend(failure.backend)
            reproducer.write(folder, case, text, result, backend, record.environment)
            finding.saved_in = str(folder)

    with Progress(lambda: len(findings)) as progress:
        progress.label = "findings shrunk"
        for _ in runner.spread(follow_up, findings):
            progress.done += 1
