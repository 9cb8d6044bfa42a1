import itertools
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import click

from delegate.backends import choice as backends
from delegate.cli import flags
from delegate.cli.options import started
from delegate.errors import InputError
from delegate.reports.console import say
from delegate.sources.selection import Filter


@click.command("sweep")
@click.option("--operator", multiple=True, metavar="OP", help="Repeated or with commas.")
@click.option("--quick", is_flag=True, help="Only every value of every axis, once.")
@click.option("--cases", type=click.IntRange(1, 2**31 - 1), metavar="N", help="Only the first N.")
@click.option(
    "--graphs", type=click.IntRange(1, 2**31 - 1), metavar="N", help="N graphs of several nodes."
)
@click.option("--seed", type=click.IntRange(0, 2**63), default=0, metavar="S", help="Other data.")
@flags.checking_flags
@flags.journal_flag
def command(
    operator: tuple[str, ...],
    quick: bool,
    cases: int | None,
    graphs: int | None,
    seed: int,
    **given: Any,
) -> int:
    """Run generated cases, and group and shrink what fails."""
    if graphs and (operator or quick or cases):
        raise InputError("--graphs goes with none of --operator, --quick and --cases")
    options = flags.options(given)
    with started(
        options,
        "delegate.sources.generated.graphs" if graphs else "delegate.sources.generated.sweep",
    ) as server:
        from delegate.cli import check
        from delegate.cli.failures import follow_up
        from delegate.engine.run import scenarios
        from delegate.engine.run.job import Job
        from delegate.reports import terminal
        from delegate.sources.generated import graphs as generated
        from delegate.sources.generated import sweep

        def job_for(case_id: str) -> Job:
            own, _, count = case_id.partition("/threads=")
            job = (generated.job_for if generated.is_id(own) else sweep.job_for)(own)
            counts = backends.parse_threads(count or None)
            return list(scenarios.on_each_count([job], [0, *counts]))[-1]

        entries = sweep.operators_named(operator)
        words = [word for group in given["id"] for word in group.split(",")]
        exact: dict[str, Job] = {}
        # An exact id makes its case directly, even one that the sweep itself would not reach.
        if words and not any(wildcard in word for word in words for wildcard in "*?"):
            exact = {job.id: job for job in map(job_for, words)}
            options = replace(options, selection=replace(options.selection, ids=Filter()))

        def cases_for(backend: str) -> Iterable[Job]:
            if graphs and not exact:
                return generated.jobs(graphs, seed)
            jobs = sweep.quick_jobs if quick else sweep.jobs
            return exact.values() if exact else itertools.islice(jobs(entries, seed), cases)

        has_counts = any(job.scenario for job in exact.values())
        source = cases_for if has_counts else check.on_each_count(options, cases_for)
        if server is None:
            return check.list_cases(options, source)
        with check.checking(options, server) as (runner, record):
            check.run_jobs(options, source, runner, record)
            follow_up(record, runner, lambda r: job_for(r.id), options.save_failures)

        def show() -> None:
            terminal.show(record, grouped=True)
            if cases and not exact and cases < (enough := sweep.covering_count(entries)):
                say()
                say(f"--quick would touch every value of every axis, in {enough:,} cases")

        return check.finish(
            options, record, show, whole_run=not (exact or operator or quick or cases or graphs)
        )
