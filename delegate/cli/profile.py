import contextlib
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from delegate.backends.spec import DEFAULT, PLAIN, THREADS_OPTION
from delegate.cli import flags
from delegate.cli.options import started

_DEFAULT_SECONDS = 10.0


def _counts(context: click.Context, flag: click.Parameter, text: str | None) -> list[int]:
    words = text.replace(" ", "").split(",") if text is not None else []
    if not all(re.fullmatch(r"\d{1,3}", word) and 0 < int(word) <= 64 for word in words):
        raise click.BadParameter(f"{text!r} is not a list of numbers from 1 to 64, such as 1,2,4")
    return list(dict.fromkeys(map(int, words)))


@click.command("profile")
@click.argument("file", type=flags.PATH)
@click.option("--threads", callback=_counts, metavar="N,N", help="For every backend. Default: 1.")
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
@flags.worker_flags
@flags.report_flags
@flags.explorer_flag
def command(file: Path, threads: list[int], seconds: float, **given: Any) -> int:
    """Say on which backend a .tflite model is right and fastest."""
    options, feeding = flags.options(given), flags.feeding(given)
    asked = [backend.name for backend in options.choice.backends if options.choice.named]
    own_threads = options.choice.options.get(THREADS_OPTION, "")
    threads = threads or [int(own_threads) if own_threads.isdecimal() and int(own_threads) else 1]
    # These two are the yardsticks, whichever backends were asked for.
    chosen = {backend.name: backend for backend in (PLAIN, DEFAULT)}
    chosen |= {backend.name: backend for backend in options.choice.backends}
    with_threads = tuple(backend.with_threads(threads[0]) for backend in chosen.values())
    options = replace(options, choice=replace(options.choice, backends=with_threads))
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
        if len(models.models) > 1:
            raise click.UsageError(f"profile takes one model, and {file} holds several")
        with check.checking(options, server) as (runner, record):
            record.environment.named, record.model = asked, models.models[0].graph
            if emulation := cpu_emulation():
                record.environment.emulated.setdefault("cpu", emulation)
            runner.load(chosen)
            profile(models.jobs(runner, resources), runner, record, threads, seconds)
            for result in runner.endings():
                record.add(result)
            record.group_findings()
            if not speed.timed(record):
                record.speed_problems.append("nothing could be timed")
        return check.finish(options, record, lambda: profile_view.show(record))
