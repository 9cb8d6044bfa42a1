"""`sweep`: generated cases, with their failures grouped and shrunk."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace

from delegate.commands import check
from delegate.commands.investigate import investigate
from delegate.commands.options import ExitCode, Options
from delegate.execution.nursery import Nursery
from delegate.judging.job import Job
from delegate.reports import terminal
from delegate.reports.console import say
from delegate.sources import sweep as generator
from delegate.sources.selection import Filter


def sweep(
    options: Options,
    nursery: Nursery | None,
    *,
    operators: Sequence[str],
    cases: int | None,
    seed: int,
    ids: Sequence[str],
) -> ExitCode:
    entries = generator.operators_named(operators)
    words = [word for group in ids for word in group.split(",")]
    exact: dict[str, Job] = {}
    # An exact id makes its case directly, even one that the sweep itself would not reach.
    if words and not any(wildcard in word for word in words for wildcard in "*?"):
        exact = {job.id: job for job in map(generator.job_for, words)}
        options = replace(options, selection=replace(options.selection, ids=Filter()))

    def source(backend: str) -> Iterable[Job]:
        return exact.values() if exact else itertools.islice(generator.jobs(entries, seed), cases)

    if nursery is None:
        return check.list_cases(options, source)
    with check.checking(options, nursery) as (runner, record):
        check.run_jobs(options, source, runner, record)
        investigate(record, runner, lambda r: generator.job_for(r.id), options.save_failures)

    def show() -> None:
        terminal.show(record, grouped=True)
        if cases and not exact and cases < (enough := generator.covering_count(entries)):
            say()
            say(f"--cases {enough} would touch every value of every axis of these operators")

    return check.finish(options, record, show, whole_run=not exact)
