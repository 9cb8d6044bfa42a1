"""The end of a run: its files, its last lines and its exit status."""

import itertools
from collections.abc import Sequence

from delegate import files
from delegate.errors import ExitCode
from delegate.reports import terminal
from delegate.reports.console import say, verdict_piece
from delegate.reports.outputs import Outputs
from delegate.reports.text import counted
from delegate.result import Verdict
from delegate.results import baseline, baseline_writer, status
from delegate.results.record import Record
from delegate.runtime.environment import Environment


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
    write_boards([record], outputs)


def write_boards(records: Sequence[Record], outputs: Outputs) -> None:
    """Every report but the terminal's, from a record for each board."""
    if outputs.json:
        from delegate.reports import json_report

        with files.replacing(outputs.json) as file:
            json_report.write(records, file)
    if outputs.junit:
        from delegate.reports import junit

        with files.replacing(outputs.junit) as file:
            junit.write(records, file)
    if outputs.html:
        from delegate.reports import html_report

        with files.replacing(outputs.html) as file:
            html_report.write(records, file)
    path = outputs.write_baseline
    if path and any(record.environment.interrupted for record in records):
        # Half a run would make a baseline that expects the other half to pass.
        say(f"{path}: not written, as the run was interrupted", error=True)
    elif path:
        previous = baseline.Baseline(path) if path.is_file() else None
        with files.replacing(path) as file:
            kept = baseline_writer.write(file, itertools.chain(*records), previous)
        if kept:
            say(f"{path}: kept {counted(kept, 'line')} of cases that were not run", error=True)
    if outputs.lava:
        from delegate.reports import lava

        lava.send(lava.signals(records))


def conclude(record: Record, *, whole_run: bool) -> ExitCode:
    terminal.baseline(record, whole_run=whole_run and not record.environment.interrupted)
    _new_cases(record)
    failed = status.has_failed(record)
    terminal.summary(record, status.problems(record), failed=failed)
    if record.environment.interrupted:
        return ExitCode.INTERRUPTED
    return ExitCode.FAILED if failed else ExitCode.OK


def _new_cases(record: Record) -> None:
    if record.baseline and (new := record.baseline.new):
        totals = terminal.counts((verdict, new[verdict]) for verdict in Verdict)
        say("  new since it was written, so not judged: ", *totals)
        for line in record.baseline.new_failures:
            say(f"    {line.id} on {line.backend}: ", verdict_piece(line.verdict))
        say("  --write-baseline adds the new cases")
