"""One self-contained page. Results are data in it, and assets/report.js draws what is in view."""

import base64
import hashlib
import html
import itertools
from collections.abc import Iterator, Sequence
from importlib import resources
from typing import IO

from delegate.reports import json_report
from delegate.reports.text import without_controls
from delegate.result import Result, Verdict
from delegate.results import status
from delegate.results.record import Record
from delegate.runtime import backends

_CHUNK = 500
# Read as the page opens. The rest of a result is parsed only when someone asks to see it.
_LISTED = ("id", "name", "backend", "verdict", "operator", "type", "detail", "node", "deviation")
_ON_DEMAND = ("suite", "signature", "lowerings", "difference", "command", "log")
_SCRIPTS = ("report-parts.js", "report-plot.js", "report.js")


def write(records: Sequence[Record], file: IO[str]) -> None:
    script = "\n".join(map(_asset, _SCRIPTS))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    file.write(
        '<!DOCTYPE html>\n<html lang="en-GB">\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>delegate-check report</title>\n<style>\n{_asset('report.css')}</style>\n"
        f"<main>\n{''.join(map(_without_scripts, records))}"
        "<p>The rest of this report needs JavaScript. If a server blocks that, "
        "save the file and open it.</p>\n</main>\n"
    )
    about = {
        "boards": [_board(record) for record in records],
        "backends": backends.NAMES,
        "listed": (*_LISTED, "fails", "remark"),
        "onDemand": _ON_DEMAND,
    }
    file.write(_data('id="about"', about))
    for board, record in enumerate(records):
        for chunk in _chunks(record):
            rows = [
                [
                    *(getattr(r, name) for name in _LISTED),
                    record.fails(r),
                    status.remark(record, r),
                ]
                for r in chunk
            ]
            more = [[getattr(r, name) for name in _ON_DEMAND] for r in chunk]
            file.write(_data(f'data-board="{board}"', _packed(rows)))
            file.write(_data("data-on-demand", _packed(more)))
    file.write(f"<script>{script}</script>\n</html>\n")


def _asset(name: str) -> str:
    return (resources.files("delegate.reports") / "assets" / name).read_text("utf-8")


def _status(record: Record) -> str:
    if record.environment.interrupted:
        return "interrupted"
    return "failed" if status.has_failed(record) else "ok"


def _without_scripts(record: Record) -> str:
    """Jenkins serves archived pages with scripts blocked."""
    facts = record.environment
    totals = [f"{count:,} {verdict}" for verdict in Verdict if (count := record.count(verdict))]
    notes = [f"emulated {part.upper()}: {how}" for part, how in facts.emulated.items()]
    line = "; ".join([f"{facts.board}: {_status(record).upper()}", ", ".join(totals), *notes])
    return f"<p>{html.escape(without_controls(line))}</p>\n"


def _board(record: Record) -> dict[str, object]:
    return {
        "environment": record.environment,
        "status": _status(record),
        "problems": status.problems(record),
        "partial": status.partial(record),
        "baseline": str(record.baseline.path) if record.baseline else "",
        "findings": record.findings,
    }


def _chunks(record: Record) -> Iterator[list[Result]]:
    results = iter(record)
    while chunk := list(itertools.islice(results, _CHUNK)):
        yield chunk


def _packed(rows: list[list[object]]) -> dict[str, object]:
    """Most values repeat, so each is stored once and the rows hold its position."""
    positions: dict[tuple[type, object], int] = {}  # With its type, since 1 == True.
    packed = [[positions.setdefault((type(v), v), len(positions)) for v in row] for row in rows]
    return {"values": [value for _, value in positions], "rows": packed}


def _data(attributes: str, value: object) -> str:
    # With no `<` in it, nothing in the data can end its element.
    text = json_report.encode(value).replace("<", r"\u003c")
    return f'<script type="application/json" {attributes}>{text}</script>\n'
