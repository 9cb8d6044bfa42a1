from pathlib import Path
from typing import Any

import click

from delegate.cli import flags


@click.command("build")
@click.argument("paths", nargs=-1, type=flags.PATH)
@click.option("-o", "--output", required=True, type=flags.PATH, metavar="DIR", help="Where to.")
@flags.filter_flags
def command(paths: tuple[Path, ...], output: Path, **given: Any) -> int:
    """Write each case's .tflite, inputs and expected outputs."""
    from delegate.commands.build import build

    return build(paths, output, flags.selection(given))
