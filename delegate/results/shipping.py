"""Whether each model can ship on each backend, by all of its results there."""

import enum
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from delegate.results import status
from delegate.results.reasons import Reason
from delegate.results.record import Record
from delegate.results.result import EXIT, FAILURES, RIGHT, WHOLE, Result, Verdict


class Answer(enum.Enum):
    SHIPS = enum.auto()
    FAILS = enum.auto()
    DISAGREES = enum.auto()
    # It is right, but none of it is the backend's work.
    DECLINED = enum.auto()
    # The backend leaves a node to a kernel of TFLite's that is wrong.
    MISLEADS = enum.auto()
    ONLY_COMPILED = enum.auto()
    NOT_JUDGED = enum.auto()
    # Filters or a shard left some of its checks out.
    PARTLY_CHECKED = enum.auto()


class Outlook(NamedTuple):
    model: str
    backend: str
    answer: Answer
    # The result that decides it. For a whole model that fails, the nodes that it was narrowed to.
    cause: Result
    wholes: Sequence[Result]
    nodes: Sequence[Result]


def outlooks(record: Record) -> list[Outlook]:
    first = next(iter(record), None)
    if not (record.wholes or (first and first.node is not None)):
        return []  # A sweep is too long to read for nothing.
    found: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in record:
        if result.node is not None or result.operator == WHOLE:
            found[result.suite, result.backend].append(result)
    endings = [result for result in record.notable() if result.id == EXIT]
    return [
        _outlook(record, [*own, *(each for each in endings if each.backend == backend)])
        for (_, backend), own in found.items()
    ]


def _outlook(record: Record, results: Sequence[Result]) -> Outlook:
    model, backend = results[0].suite, results[0].backend
    wholes = [result for result in results if result.is_whole]
    nodes = [result for result in results if result.node is not None]
    pieces = {f.smallest.id: f.shrunk for f in record.findings if f.smallest.backend == backend}
    # A node says more than a whole model, and that more than what an application does with it.
    failures = [r for r in (*nodes, *wholes, *results) if r.verdict in FAILURES]
    unjudged = [result for result in wholes if result.verdict not in RIGHT]
    misleading = [result for result in results if result.misleads]
    outline = record.environment.models.get(results[0].id.partition("/")[0])
    has_all = len(nodes) >= len(outline) if outline else bool(nodes)
    answer, cause = Answer.SHIPS, (wholes or results)[0]
    if failures:
        answer, cause = Answer.FAILS, failures[0]
        cause = pieces.get(cause.id) or cause if cause.is_whole else cause
    elif unjudged:
        is_compiled = (cause := unjudged[0]).reason is Reason.ONLY_COMPILED
        answer = Answer.ONLY_COMPILED if is_compiled else Answer.NOT_JUDGED
    elif wholes and status.disagreement(record, model, backend):
        answer = Answer.DISAGREES
    elif misleading:
        answer, cause = Answer.MISLEADS, misleading[0]
    elif not (wholes and has_all) or record.environment.interrupted or record.environment.shard:
        answer = Answer.PARTLY_CHECKED
    elif not any(r.is_own_work for r in wholes) and Verdict.PASS not in (r.verdict for r in nodes):
        answer = Answer.DECLINED
    return Outlook(model, backend, answer, cause, wholes, nodes)
