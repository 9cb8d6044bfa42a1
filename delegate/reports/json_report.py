"""The JSON report, one result on a line."""

import dataclasses
import json
from collections.abc import Iterable
from typing import IO, Any

from delegate.reports.record import Record
from delegate.result import Result

FORMAT = 1
_ALWAYS = {"id", "suite", "name", "operator", "backend", "verdict", "detail", "lowerings"}


def _fields(value: Any) -> dict[str, Any]:
    if isinstance(value, Result):
        return {
            k: v for k, v in vars(value).items() if v or k in _ALWAYS or (k == "node" and v == 0)
        }
    return dict(vars(value))


_encode = json.JSONEncoder(default=_fields, allow_nan=False).encode


def write(record: Record, file: IO[str]) -> None:
    environment = json.dumps(dataclasses.asdict(record.environment))
    file.write(f'{{"format": {FORMAT},\n"environment": {environment},\n')
    _write_list(file, "findings", record.findings)
    file.write(",\n")
    _write_list(file, "results", record)
    file.write("}\n")


def _write_list(file: IO[str], name: str, items: Iterable[object]) -> None:
    file.write(f'"{name}": [')
    for position, item in enumerate(items):
        file.write(f"{',' if position else ''}\n{_encode(item)}")
    file.write("\n]")
