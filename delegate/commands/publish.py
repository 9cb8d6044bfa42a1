"""The end of a run: its files, its last lines and its exit status."""

from collections.abc import Sequence

from delegate import files
from delegate.commands.options import ExitCode, Outputs
from delegate.execution.environment import Environment
from delegate.judging import baseline
from delegate.reports import json_report, terminal
from delegate.reports.record import Record
from delegate.result import Verdict


def new_record(environment: Environment, outputs: Outputs) -> Record:
    """Also finds out now, and not after a long run, whether the outputs can be written."""
    known = baseline.Baseline(outputs.baseline) if outputs.baseline else None
    for path in (outputs.json, outputs.junit, outputs.html, outputs.write_baseline):
        if path:
            files.check_writable(path)
    if outputs.write_baseline and outputs.write_baseline.is_file():
        baseline.Baseline(outputs.write_baseline)  # Never replace a file that is no baseline.
    return Record(environment, baseline=known, require_delegation=outputs.require_delegation)


def write_files(record: Record, outputs: Outputs) -> None:
    if outputs.json:
        with files.replacing(outputs.json) as file:
            json_report.write(record, file)
    # Half a run would make a baseline that expects the other half to pass.
    if (path := outputs.write_baseline) and not record.environment.interrupted:
        previous = baseline.Baseline(path) if path.is_file() else None
        with files.replacing(path) as file:
            file.writelines(baseline.render(record.notable(), previous))


def conclude(record: Record, *, named: Sequence[str], whole_run: bool) -> ExitCode:
    """`named` are the backends that were asked for by name."""
    problems = []
    if record.baseline:
        terminal.baseline(record, whole_run=whole_run and not record.environment.interrupted)
        problems = [
            f"{name} is absent, and the baseline has results for it"
            for name in record.environment.absent
            if record.baseline.mentions(name)
        ]
        failed = bool(record.baseline.changes or problems)
    else:
        ran = {backend for _, backend, _ in record.tally}
        problems = [
            f"{name} was asked for by name and passed no case"
            for name in named
            if name in ran and not record.count(Verdict.PASS, name)
        ]
        failing = (verdict for verdict in Verdict if verdict.fails(record.require_delegation))
        failed = bool(problems) or any(map(record.count, failing))
    terminal.summary(record, problems, failed=failed)
    if record.environment.interrupted:
        return ExitCode.INTERRUPTED
    return ExitCode.FAILED if failed else ExitCode.OK
