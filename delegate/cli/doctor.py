from pathlib import Path
from typing import Any

import click

from delegate.backends import choice as backends
from delegate.cli import flags, values


@click.command("doctor")
@flags.backend_flags
@click.option(
    "--json",
    type=values.OUTPUT,
    is_flag=False,
    flag_value="-",
    metavar="[FILE]",
    help="Print JSON in place of the text, or write it to FILE.",
)
def command(json: Path | None, **given: Any) -> int:
    """Check the installation, and say how to mend it."""
    from delegate.doctor.examine import doctor

    choice = flags.choice(given)
    wants_library = given["delegate"] or any(backend.library for backend in choice.backends)
    library = backends.find_library(given["delegate"]) if wants_library else None
    return doctor(choice, library, given["runtime"], given["timeout"], json)
