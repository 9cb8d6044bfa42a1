"""The end of a run: its files, its last lines and its exit status."""

import contextlib
import importlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from delegate import files
from delegate.backends.environment import Environment
from delegate.errors import ExitCode, InputError
from delegate.reports import advice, explorer, profile_view, terminal
from delegate.reports.console import say
from delegate.reports.outputs import Outputs
from delegate.reports.text import counted
from delegate.results import speed, status
from delegate.results.baseline import baseline_writer
from delegate.results.baseline import reader as baseline
from delegate.results.record import Record

# Each field of Outputs that names a report, and the module whose `write` makes it.
_REPORTS = {"json": "json_report", "junit": "junit", "html": "html_report"}


def new_record(environment: Environment, outputs: Outputs) -> Record:
    """Also finds out now, and not after a long run, whether the outputs can be written."""
    known = baseline.Baseline(outputs.baseline) if outputs.baseline else None
    for name in (*_REPORTS, "explorer", "write_baseline"):
        if path := getattr(outputs, name):
            files.check_writable(path)
    if outputs.explorer:
        explorer.check_side_files(outputs.explorer)
    if outputs.write_baseline:
        _previous(outputs.write_baseline)  # Never replace a file that is no baseline.
    record = Record(environment, baseline=known, require_delegation=outputs.require_delegation)
    record.verbose, record.min_agreement = outputs.verbose, outputs.min_agreement
    return record


def write_files(record: Record, outputs: Outputs) -> None:
    write_boards([record], outputs)
    if outputs.explorer and record.model:
        with _noting_failure(outputs.explorer, [record]):
            record.written += explorer.write(record, record.model, outputs.explorer)


def write_boards(records: Sequence[Record], outputs: Outputs) -> None:
    """Every report but the terminal's, from a record for each board.

    One that cannot be written does not stop the others: `conclude` then gives status 2.
    """
    for name, module in _REPORTS.items():
        if path := getattr(outputs, name):
            with _noting_failure(path, records), files.replacing(path) as file:
                importlib.import_module(f"{__package__}.{module}").write(records, file)
    if outputs.write_baseline and any(record.environment.interrupted for record in records):
        # Half a run would make a baseline that expects the other half to pass.
        say(f"{outputs.write_baseline}: not written, as the run was interrupted", error=True)
    elif outputs.write_baseline:
        with _noting_failure(outputs.write_baseline, records):
            _write_baseline(records, outputs.write_baseline)
    if outputs.lava:
        from delegate.reports import lava

        lava.send(lava.signals(records))


@contextlib.contextmanager
def _noting_failure(path: Path, records: Sequence[Record]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        say(f"delegate-check: {error}", error=True)
        for record in records:
            record.unwritten.append(path)
    else:
        records[-1].written.append(path)


def _write_baseline(records: Sequence[Record], path: Path) -> None:
    previous = _previous(path)
    models = {name: each for r in records for name, each in r.environment.models.items()}
    with files.replacing(path) as file:
        kept = baseline_writer.write(file, itertools.chain(*records), previous, models)
    if kept:
        say(f"{path}: kept {counted(kept, 'line')} of cases that were not run", error=True)


def _previous(path: Path) -> baseline.Baseline | None:
    return baseline.Baseline(path) if path.is_file() and not files.is_stream(path) else None


def conclude(record: Record, *, whole_run: bool) -> ExitCode:
    terminal.baseline(record, whole_run=whole_run and not record.environment.interrupted)
    unwritten = [f"{path} could not be written" for path in record.unwritten]
    terminal.summary(record, status.problems(record) + unwritten)
    if speed.timed(record):
        profile_view.recommendation(record)
    else:
        advice.show(record)
    return status.exit_code(record)
