"""Several `--board`s: the command runs for each in a process of its own, and `report` compares."""

import contextlib
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from delegate.backends.board import address
from delegate.cli import flags
from delegate.errors import ExitCode, InputError
from delegate.reports.console import say
from delegate.reports.outputs import Outputs
from delegate.sources.naming import Ids

_FOR_THE_WHOLE = ("junit", "html", "lava", "baseline", "write_baseline", "require_delegation")
# Each board gets its own.
_FOR_EACH = ("journal", "save_failures")


def side_by_side(command: Callable[..., int]) -> Callable[..., int]:
    def run(**given: Any) -> int:
        if len(urls := given.get("boards", ())) < 2 or flags.listing(given):
            return command(**given)
        name = click.get_current_context().command.name
        if name in ("repair", "doctor") or given.get("explorer"):
            raise click.UsageError(
                f"{'--explorer' if given.get('explorer') else name} takes one --board"
            )
        from delegate.backends.environment import Environment
        from delegate.reports import publish, saved_runs

        outputs, ids = flags.outputs(given), Ids()
        flags.options(given)
        publish.new_record(Environment(), outputs).close()  # Bad usage shows before a long run.
        with tempfile.TemporaryDirectory() as folder:
            runs = {}
            for url in urls:
                own = ids.next(address.Board(url).name)
                address.parse(url, None, None)
                changed = {key: getattr(Outputs(), key) for key in _FOR_THE_WHOLE if key in given}
                changed |= {k: Path(f"{given[k]}.{own}") for k in _FOR_EACH if given.get(k)}
                changed |= {"boards": (url,), "json": (report := Path(folder, own))}
                runs[report] = _FORK.Process(target=_alone, args=(command, given | changed))
            is_whole = _wait_for(list(runs.values()))
            reports = [report for report in runs if report.exists()]
            status = saved_runs.report(reports, outputs) if reports else ExitCode.BAD_INPUT
        if not is_whole:
            return ExitCode.INTERRUPTED
        if lacking := [
            url for url, run in zip(urls, runs.values(), strict=True) if run.exitcode not in (0, 1)
        ]:
            raise InputError(f"the run did not finish on {', '.join(lacking)}")
        return status

    return run


_FORK = multiprocessing.get_context("fork")


def _alone(command: Callable[..., int], given: dict[str, Any]) -> None:
    click.get_current_context().params.update(given)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    try:
        sys.exit(command(**given))
    except KeyboardInterrupt:
        sys.exit(ExitCode.INTERRUPTED)
    except (InputError, OSError, click.ClickException) as error:
        say(f"delegate-check: {given['boards'][0]}: {error}", error=True)
        sys.exit(ExitCode.BAD_INPUT)


def _wait_for(processes: list[Any]) -> bool:
    """False if it was interrupted. Each then writes what it has."""
    try:
        for process in processes:
            process.start()
        for process in processes:
            process.join()
    except KeyboardInterrupt:
        for end in ("terminate", "join"):
            for process in processes:
                with contextlib.suppress(AttributeError, AssertionError):  # It never started.
                    getattr(process, end)()
        return False
    return True
