from pathlib import Path
from typing import Any

import click

from delegate.cli import flags


@click.command("report")
@click.argument("paths", nargs=-1, required=True, type=flags.PATH, metavar="FILE.json...")
@flags.output_flags
def command(paths: tuple[Path, ...], **given: Any) -> int:
    """Merge, compare and render saved reports."""
    from delegate.reports.saved_runs import report

    return report(paths, flags.outputs(given))
