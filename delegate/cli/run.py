from pathlib import Path
from typing import Any

import click

from delegate.cli import flags
from delegate.cli.options import started


@click.command("run")
@click.argument("paths", nargs=-1, type=flags.PATH)
@flags.checking_flags
@flags.journal_flag
def command(paths: tuple[Path, ...], **given: Any) -> int:
    """Run case files or folders; with none, the built-in suites."""
    options = flags.options(given)
    with started(options) as server:
        from delegate.cli import check
        from delegate.cli.failures import follow_up
        from delegate.reports import terminal
        from delegate.sources import suites

        source = check.on_each_count(options, suites.source(paths))
        if server is None:
            return check.list_cases(options, source)
        with check.checking(options, server) as (runner, record):
            check.run_jobs(options, source, runner, record, suites.files(paths))
            if options.save_failures:
                follow_up(
                    record,
                    runner,
                    lambda result: next(j for j in source(result.backend) if j.id == result.id),
                    options.save_failures,
                )
        return check.finish(options, record, lambda: terminal.show(record, grouped=False))
