"""The JSON report, one result on a line."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import IO

from delegate.reports.text import LAVA_MARK
from delegate.results.record import Record
from delegate.results.result import FORMAT, Finding, Result, stored_fields

_encoder = json.JSONEncoder(default=stored_fields, allow_nan=False)


def encode(value: object) -> str:
    # The report may go to /dev/stdout, where LAVA is listening.
    return _encoder.encode(value).replace(LAVA_MARK, r"\u003cLAVA_")


def write(records: Sequence[Record], file: IO[str]) -> None:
    """There is a record for each board."""
    file.write(f'{{"format": {FORMAT},\n"environment": {encode(records[0].environment)},\n')
    if len(records) == 1 and records[0].repair:
        file.write(f'"repair": {encode(records[0].repair)},\n')
    if len(records) > 1:
        _write_list(file, "boards", [record.environment for record in records])
        file.write(",\n")
    _write_list(file, "findings", _findings(records))
    file.write(",\n")
    _write_list(file, "results", _results(records))
    file.write("}\n")


def _results(records: Sequence[Record]) -> Iterator[Result]:
    if len(records) == 1:
        return iter(records[0])
    return (replace(r, board=record.environment.board) for record in records for r in record)


def _findings(records: Sequence[Record]) -> Iterator[Finding]:
    for record in records:
        board = record.environment.board if len(records) > 1 else ""
        for finding in record.findings:
            yield replace(finding, smallest=replace(finding.smallest, board=board))


def _write_list(file: IO[str], name: str, items: Iterable[object]) -> None:
    file.write(f'"{name}": [')
    for position, item in enumerate(items):
        file.write(f"{',' if position else ''}\n{encode(item)}")
    file.write("\n]")
