from typing import Any

import click

from delegate.cli import flags
from delegate.commands.options import started


@click.command("sweep")
@click.option("--operator", multiple=True, metavar="OP", help="Repeated or with commas.")
@click.option("--cases", type=click.IntRange(1, 2**31 - 1), metavar="N", help="Only the first N.")
@click.option("--seed", type=click.IntRange(0, 2**63), default=0, metavar="S", help="Other data.")
@flags.checking_flags
def command(operator: tuple[str, ...], cases: int | None, seed: int, **given: Any) -> int:
    """Run generated cases, and group and shrink what fails."""
    options = flags.options(given)
    with started(options, "delegate.sources.sweep") as nursery:
        from delegate.commands.sweep import sweep

        return sweep(options, nursery, operators=operator, cases=cases, seed=seed, ids=given["id"])
