from pathlib import Path
from typing import Any

import click

from delegate.cli import flags, values


@click.command("report")
@click.argument("reports", nargs=-1, required=True, type=values.INPUT, metavar="FILE.json...")
@flags.output_flags
@flags.agreement_flag
@click.option(
    "--max-slowdown",
    type=click.IntRange(0),
    metavar="PERCENT",
    help="Fail if a model is more than this much slower than in the first report.",
)
def command(reports: tuple[Path, ...], **given: Any) -> int:
    """Merge, compare and render saved reports."""
    from delegate.reports.saved_runs import report

    return report(reports, flags.outputs(given))
