import contextlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from delegate.backends.spec import DEFAULT, PLAIN, THREADS_OPTION
from delegate.cli import flags
from delegate.cli.options import started

_DEFAULT_SECONDS = 10.0


@click.command("profile")
@click.argument("file", type=flags.PATH)
@click.option(
    "--seconds",
    type=float,
    default=_DEFAULT_SECONDS,
    callback=flags.positive_seconds,
    help=f"The longest to time for, in all. Default: {_DEFAULT_SECONDS:g}.",
)
@flags.feeding_flags
@flags.backend_flags
@flags.tolerance_flags
@flags.filter_flags
@flags.worker_flags
@flags.report_flags
@flags.explorer_flag
def command(file: Path, seconds: float, **given: Any) -> int:
    """Say on which backend a model is right and fastest."""
    options, feeding = flags.options(given), replace(flags.feeding(given), leaks=True)
    asked = [backend.name for backend in options.choice.backends if options.choice.named]
    own_threads = options.choice.options.get(THREADS_OPTION, "")
    threads = options.choice.threads or [
        int(own_threads) if own_threads.isdecimal() and int(own_threads) else 1
    ]
    # These two are the yardsticks, whichever backends were asked for.
    chosen = {each.name: replace(each, board=options.choice.board) for each in (PLAIN, DEFAULT)}
    chosen |= {backend.name: backend for backend in options.choice.backends}
    optional = frozenset(chosen) - {backend.name for backend in options.choice.backends}
    with_threads = tuple(backend.with_threads(threads[0]) for backend in chosen.values())
    options = replace(
        options, choice=replace(options.choice, backends=with_threads, optional=optional)
    )
    with (
        started(options, "delegate.sources.model.models", "delegate.engine.run.profile") as server,
        contextlib.ExitStack() as resources,
    ):
        from delegate.cli import check
        from delegate.doctor.machine import cpu_emulation
        from delegate.engine.run.profile import profile
        from delegate.reports import profile_view
        from delegate.results import speed
        from delegate.sources.model.models import Models

        assert server
        models = Models([file], feeding, resources)
        if len({model.file.source for model in models.models}) > 1:
            raise click.UsageError(f"profile takes one model, and {file} holds several")
        models.keep_largest()
        with check.checking(options, server) as (runner, record):
            record.environment.named, record.model = asked, models.models[0].graph
            if not options.choice.board and (emulation := cpu_emulation()):
                record.environment.emulated.setdefault("cpu", emulation)
            runner.load(chosen)
            jobs = models.jobs(runner, resources)
            chosen_ids = {job.id for job in options.selection.filtered(jobs)}
            profile([j for j in jobs if j.early or j.id in chosen_ids], runner, record, seconds)
            for result in runner.endings():
                record.add(result)
            record.group_findings()
            if not speed.timed(record):
                record.speed_problems.append("nothing could be timed")
        return check.finish(options, record, lambda: profile_view.show(record))
