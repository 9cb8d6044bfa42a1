"""`build`: write each case's model, inputs and expected outputs. It needs no runtime."""

from collections.abc import Sequence
from pathlib import Path

from delegate import files
from delegate.commands.options import ExitCode
from delegate.errors import InputError, Unsupported
from delegate.execution.backends import BUILTIN
from delegate.judging.plan import plan
from delegate.reports import case_folder
from delegate.reports.console import Styled, say
from delegate.reports.text import counted
from delegate.sources import suites
from delegate.sources.selection import Selection


def build(paths: Sequence[Path], output: Path, selection: Selection) -> ExitCode:
    jobs = list(selection.filtered(suites.source(paths)(BUILTIN)))
    if not jobs:
        raise InputError("the filters select no case")
    files.make_folder(output)
    written = 0
    for job in jobs:
        try:
            case = job.recipe()
            planned = plan(case)
        except Unsupported as reason:
            say(f"unsupported: {job.id}: {reason}")
            continue
        if planned.doubt:
            say(Styled(f"{job.id}: {planned.doubt}", "yellow"))
        case_folder.write(output / case_folder.folder_name(job.id), case, planned.model)
        written += 1
    say(f"wrote {counted(written, 'model')} to {output}")
    return ExitCode.OK if written else ExitCode.FAILED
