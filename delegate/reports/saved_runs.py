"""`report`: saved reports, merged, compared and rendered."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

from delegate.backends import choice as backends
from delegate.backends.environment import Environment
from delegate.errors import ExitCode, InputError
from delegate.files import scratch_file
from delegate.reports import changes, model_view, profile_view, publish, repair_view, terminal
from delegate.reports.console import Styled, say
from delegate.reports.outputs import Outputs
from delegate.reports.text import printable
from delegate.results import speed, status
from delegate.results.record import Record
from delegate.results.result import EXIT, WHOLE
from delegate.results.stored import merge, saved

# Beyond this, findings say more than a list of failures does.
_MOST_FAILURES_LISTED = 20
_BASELINE_ID = re.compile(r'[^\s,"#][^\s,"]*')


def report(paths: Sequence[Path], outputs: Outputs) -> ExitCode:
    with contextlib.ExitStack() as stack:

        def new_record(environment: Environment) -> Record:
            return stack.enter_context(contextlib.closing(publish.new_record(environment, outputs)))

        with scratch_file() as spool:
            parts = [part for path in paths for part in saved.read(path, spool)]
            records = merge.records(parts, new_record)
        if outputs.write_baseline:
            _check_for_baseline(records)
        if outputs.max_slowdown is not None:
            speed.limit_slowdowns(records, outputs.max_slowdown)
        publish.write_boards(records, outputs)
        for record in records[1:]:
            changes.show(records[0], record)
            profile_view.slowdowns(records[0], record)
            say()
        if len(records) == 1:
            _show(records[0])
            return _conclude(records[0])
        statuses = [_board(record) for record in records]
        for record, code in zip(records, statuses, strict=True):
            colour = "green" if code is ExitCode.OK else "red"
            say(Styled(f"{code.name}: ", colour, bold=True), record.environment.board)
        return status.exit_code(*records)


def _board(record: Record) -> ExitCode:
    """One of several. Without -v, the comparison has said what matters."""
    say(Styled(f"== {record.environment.board} ==", bold=True))
    if record.verbose:
        _show(record)
    else:
        terminal.emulation(record.environment)
    code = _conclude(record)
    say()
    return code


def _show(record: Record) -> None:
    failures = sum(finding.count for finding in record.findings)
    was_shrunk = any(finding.shrunk for finding in record.findings)
    if record.repair:
        repair_view.show(record.repair, record.environment)
    elif speed.timed(record):
        profile_view.show(record)
    elif (
        record.tally
        and all(r.node is not None or r.operator in (WHOLE, EXIT) for r in record)
        and any(r.id != EXIT for r in record)
    ):
        model_view.show(record)
    else:
        terminal.show(record, grouped=was_shrunk or failures > _MOST_FAILURES_LISTED)


def _conclude(record: Record) -> ExitCode:
    if partial := status.partial(record):
        say()
        say(Styled(f"warning: {partial}", "yellow"))
    return publish.conclude(record, whole_run=not partial)


def _check_for_baseline(records: list[Record]) -> None:
    if len(records) > 1 and (change := changes.first_disagreement(records)):
        raise InputError(
            f"one baseline cannot hold runs that disagree ({change}); write one for each"
        )
    for record in records:
        for result in record.notable():
            is_plain = _BASELINE_ID.fullmatch(result.id) and printable(result.id) == result.id
            if not is_plain or not backends.is_name(result.backend):
                raise InputError(f"a baseline cannot name {result.id!r} on {result.backend!r}")
