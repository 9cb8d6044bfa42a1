from pathlib import Path
from typing import Any

import click

from delegate.cli import flags
from delegate.commands.options import started


@click.command("run")
@click.argument("paths", nargs=-1, type=flags.PATH)
@flags.checking_flags
def command(paths: tuple[Path, ...], **given: Any) -> int:
    """Run case files or folders; with none, the built-in suites."""
    options = flags.options(given)
    with started(options) as nursery:
        from delegate.commands.run import run

        return run(options, nursery, paths)
