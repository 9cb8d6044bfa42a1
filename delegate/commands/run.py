"""`run`: case files, or the built-in suites."""

from collections.abc import Sequence
from pathlib import Path

from delegate.commands import check
from delegate.commands.options import ExitCode, Options
from delegate.execution.nursery import Nursery
from delegate.judging.job import Job
from delegate.reports import terminal
from delegate.result import Result
from delegate.sources import suites


def run(options: Options, nursery: Nursery | None, paths: Sequence[Path]) -> ExitCode:
    source = suites.source(paths)
    if nursery is None:
        return check.list_cases(options, source)

    def job_of(result: Result) -> Job:
        return next(job for job in source(result.backend) if job.id == result.id)

    with check.checking(options, nursery) as (runner, record):
        check.run_jobs(options, source, runner, record)
        if options.save_failures:
            from delegate.commands.investigate import investigate

            investigate(record, runner, job_of, options.save_failures)
    return check.finish(options, record, lambda: terminal.show(record, grouped=False))
