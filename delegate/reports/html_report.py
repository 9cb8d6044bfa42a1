"""One self-contained page. Results are data in it, and assets/page.js draws what is in view."""

import base64
import dataclasses
import hashlib
import html
import itertools
from collections.abc import Iterator, Sequence
from importlib import resources
from typing import IO

from delegate.backends import choice as backends
from delegate.backends.spec import BackendSpec
from delegate.reports import accuracy_view, advice, json_report, profile_view
from delegate.reports.text import without_controls
from delegate.results import shipping, speed, status
from delegate.results.findings.grouping import Findings, group_key
from delegate.results.reasons import Reason
from delegate.results.record import Record
from delegate.results.result import FAILURES, Result, Verdict

_CHUNK = 500
# Read as the page opens. The rest of a result is parsed only when someone asks to see it.
_LISTED = ("id", "name", "backend", "verdict", "operator", "type", "detail", "node")
_LEFT_OUT = ("board", "symptom", "stage", "signal", "elements", "traits", "reason", "notes")
_ON_DEMAND = [f.name for f in dataclasses.fields(Result) if f.name not in _LISTED + _LEFT_OUT]
_ASSETS = resources.files("delegate.reports") / "assets"

# The number of the finding that each group of failures belongs to.
_Numbers = dict[tuple[str, ...], int]


def write(records: Sequence[Record], file: IO[str]) -> None:
    script = _parts(".js") + (_ASSETS / "page.js").read_text("utf-8")
    style = (_ASSETS / "page.css").read_text("utf-8") + _parts(".css")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
    policy += f"script-src 'sha256-{digest}'"
    file.write(
        '<!DOCTYPE html>\n<html lang="en-GB">\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{_title(records)}</title>\n<style>\n{style}</style>\n"
        f"<main>\n{''.join(map(_without_scripts, records))}"
        "<p>The rest of this report needs JavaScript. If a server blocks that, "
        "save the file and open it.</p>\n</main>\n"
    )
    numbers = _finding_numbers(records)
    about = {
        "boards": list(map(_board, records, numbers)),
        "backends": _backend_order(records),
        "listed": (*_LISTED, "fails", "remark", "finding", "misleads", "size"),
        "onDemand": _ON_DEMAND,
    }
    file.write(_data('id="about"', about))
    for board, record in enumerate(records):
        for chunk in _chunks(record):
            rows = [_listed(record, result, numbers[board]) for result in chunk]
            more = [[getattr(result, name) for name in _ON_DEMAND] for result in chunk]
            file.write(_data(f'data-board="{board}"', _packed(rows)))
            file.write(_data("data-on-demand", _packed(more)))
    # In a module, a name that two files define is an error.
    file.write(f'<script type="module">{script}</script>\n</html>\n')


def _parts(suffix: str) -> str:
    files = [file for folder in ("parts", "sections") for file in (_ASSETS / folder).iterdir()]
    return "".join(f.read_text("utf-8") for f in sorted(files, key=str) if f.name.endswith(suffix))


def _backend_order(records: Sequence[Record]) -> list[str]:
    """What was asked for comes first, and TFLite's own backends last."""
    named = {name for record in records for name in record.environment.named}
    return sorted(
        dict.fromkeys([*backends.NAMES, *sorted(named)]),
        key=lambda name: (
            name not in named,
            (spec := BackendSpec(name)).is_plain,
            spec.is_embedded,
        ),
    )


def _finding_numbers(records: Sequence[Record]) -> list[_Numbers]:
    """For each board. Findings of one cause have one number on all of them."""
    of_head: _Numbers = {}
    numbers = []
    for record in records:
        grouping = Findings()
        for result in record.notable():
            grouping.add(result)
        heads = grouping.heads()
        for finding in record.findings:
            of_head.setdefault(heads[group_key(finding.smallest)], len(of_head) + 1)
        numbers.append({key: of_head.get(head, 0) for key, head in heads.items()})
    return numbers


def _listed(record: Record, result: Result, numbers: _Numbers) -> list[object]:
    if result.is_whole and result.plan and result.notes:  # The page draws the plan.
        result = result.saying(n for n in result.notes if n.reason is not Reason.PLAN)
    return [
        *(getattr(result, name) for name in _LISTED),
        record.fails(result),
        status.remark(record, result),
        numbers[group_key(result)] if result.verdict in FAILURES else 0,
        result.misleads,
        result.difference.size if result.difference else None,
    ]


def _title(records: Sequence[Record]) -> str:
    """What tells one tab from another."""
    first = next(iter(records[0]), None)
    subjects = [whole.suite for whole in records[0].wholes] or [
        first.id.split("/")[0] if first else ""
    ]
    backends = [backend for record in records for _, backend, _ in record.tally]
    parts = (subjects, backends, [record.environment.board for record in records])
    listed = (", ".join(list(dict.fromkeys(part))[:3]) for part in parts)
    outcome = next((s for s in map(status.word, records) if s != "OK"), "OK")
    return html.escape(without_controls(f"{outcome}: {' · '.join(filter(None, listed))}"))


def _outlooks(record: Record) -> Iterator[dict[str, object]]:
    for each in shipping.outlooks(record):
        agreeing = ((whole.id, whole.agreement) for whole in each.wholes)
        yield {
            "model": each.model,
            "backend": each.backend,
            "tone": advice.tone(each),
            "title": advice.title(each),
            "why": advice.why(each, record),
            "agreement": {key: accuracy_view.sentences(own) for key, own in agreeing if own},
        }


def _without_scripts(record: Record) -> str:
    """Jenkins serves archived pages with scripts blocked."""
    facts = record.environment
    totals = [f"{count:,} {verdict}" for verdict in Verdict if (count := record.count(verdict))]
    notes = [f"emulated {part.upper()}: {how}" for part, how in facts.emulated.items()]
    line = "; ".join([f"{facts.board}: {status.word(record)}", ", ".join(totals), *notes])
    return f"<p>{html.escape(without_controls(line))}</p>\n"


def _board(record: Record, numbers: _Numbers) -> dict[str, object]:
    return {
        "environment": dataclasses.replace(record.environment, models={}),
        "status": status.word(record).lower(),
        "problems": status.problems(record),
        "partial": status.partial(record),
        "baseline": str(record.baseline.path) if record.baseline else "",
        "recommendation": speed.recommendation(record) if speed.timed(record) else "",
        "repair": record.repair,
        "outlooks": list(_outlooks(record)),
        "untimed": [
            (result.id, result.backend, profile_view.why_no_nodes(result.backend, timing))
            for result, timing in speed.timed(record)
        ],
        "findings": [(numbers[group_key(f.smallest)], f) for f in record.findings],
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
