"""Telling a state that was lost from one that is wrong."""

from collections.abc import Sequence
from dataclasses import replace

from delegate.case import Array
from delegate.check.compare import errors
from delegate.check.decide.evidence import Evidence
from delegate.check.test import Test
from delegate.results.reasons import Note, Reason


def explanation(evidence: Evidence) -> Note | None:
    """For a wrong answer: whether the later invokes each gave what a first one would."""
    graph, actual = evidence.test.graph, evidence.actual.outputs
    if not graph.has_state or len(actual) < 2:
        return None
    from_right = from_reset = 0.0
    for invoke, outputs in enumerate(actual[1:], 1):
        fed = {n: graph.tensors[n].holding(graph.tensors[n].value(invoke)) for n in graph.inputs}
        first = evidence.on(Test(replace(graph.updated(fed), answered=False))).plain
        if first.failed_at is not None:
            return None
        from_right += _distance(evidence.expected[invoke].outputs, outputs)
        from_reset += _distance(first.outputs[0], outputs)
    return Reason.STATE_RESET.note() if 4 * from_reset < from_right else None


def _distance(ours: Sequence[Array], theirs: Sequence[Array]) -> float:
    return sum(float(errors(one, other).sum()) for one, other in zip(ours, theirs, strict=False))
