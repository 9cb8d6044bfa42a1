from pathlib import Path
from typing import Any

import click

from delegate import files
from delegate.backends.spec import PLAIN
from delegate.cli import flags
from delegate.cli.values import OUTPUT_FOLDER
from delegate.errors import ExitCode, InputError, Unsupported
from delegate.reports.console import Styled, say
from delegate.reports.text import counted


@click.command("build")
@click.argument("paths", nargs=-1, type=flags.PATH)
@click.option("-o", "--output", required=True, type=OUTPUT_FOLDER, metavar="DIR", help="Where to.")
@flags.filter_flags
def command(paths: tuple[Path, ...], output: Path, **given: Any) -> int:
    """Write each case's .tflite, inputs and expected outputs."""
    from delegate.reports import case_folder
    from delegate.sources import suites

    jobs = list(flags.selection(given).filtered(suites.source(paths)(PLAIN.name)))
    if not jobs:
        raise InputError("the filters select no case")
    files.make_folder(output)
    written = 0
    for job in jobs:
        try:
            test = job.test()
            case_folder.write(output / case_folder.folder_name(job.id), test)
        except Unsupported as reason:
            say(f"unsupported: {job.id}: {reason}")
            continue
        if test.remark:
            say(Styled(f"{job.id}: {test.remark}", "yellow"))
        written += 1
    say(f"wrote {counted(written, 'model')} to {output}")
    return ExitCode.OK if written else ExitCode.FAILED
