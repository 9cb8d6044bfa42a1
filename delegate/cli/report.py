from pathlib import Path
from typing import Any

import click

from delegate.cli import flags, values


@click.command("report")
@click.argument("reports", nargs=-1, required=True, type=values.INPUT, metavar="FILE.json...")
@flags.output_flags
def command(reports: tuple[Path, ...], **given: Any) -> int:
    """Merge, compare and render saved reports."""
    from delegate.reports.saved_runs import report

    return report(reports, flags.outputs(given))
