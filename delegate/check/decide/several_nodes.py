"""Judging a graph of several nodes, in which rounding adds up: docs/contributing/rounding.md."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from delegate.backends.precision import Precision
from delegate.check import (
    coarse_tolerance,
    extremes,
    figures,
    tolerance,
    unsupported_reasons,
    verdict,
)
from delegate.check.decide.evidence import BadNode, Evidence, NodeChecks
from delegate.check.test import Expected
from delegate.check.verdict import Outcome, judge
from delegate.errors import Unsupported
from delegate.graph.graph import Graph, Node
from delegate.results.reasons import Note, Reason
from delegate.results.result import RIGHT, Verdict

# Any this many nodes in a row lie together in some stretch.
_SHORTEST_STRETCH = 3
_ALONE = {
    True: Reason.NODE_WRONG_ALONE,
    False: Reason.NODE_WRONG_BESIDE_OTHERS,
    None: Reason.NODE_WRONG_IN_PLACE,
}


def judged(evidence: Evidence, first: Outcome, precision: Precision) -> Outcome:
    """`first` is the outcome under the tolerance of one node's rounding."""
    is_right = first.verdict is not Verdict.WRONG
    is_gross = precision.float16 and not is_right and _is_gross(evidence)
    if is_gross and (bad := evidence.beyond_float16(precision)):
        return _blaming(evidence, first, bad)
    inside = evidence.node_checks(precision, outputs_are_right=is_right)
    # An overflow may do no harm, as in a mask before a SOFTMAX. So the outputs decide then.
    if inside.bad and inside.explains and not inside.bad.overflow:
        outcome = _blaming(evidence, first, inside.bad)
    elif is_right:
        outcome = first
    elif inside.explains and not (inside.doubt or inside.bad):
        outcome = _excused(evidence, Reason.ROUNDING_ADDS_UP)
        if node := inside.reference_off:
            off = Reason.REFERENCE_OFF_AT_NODE.note(node=node.number, label=node.label)
            notes = (off if n.reason is Reason.ROUNDING_ADDS_UP else n for n in outcome.notes)
            outcome = outcome._replace(notes=tuple(notes))
    else:
        outcome = _by_rounding(evidence, first, inside, precision)
    if outcome.verdict is Verdict.WRONG and not (inside.explains or inside.bad):
        return outcome  # Looking inside hid the fault, so the nodes' errors say nothing of it.
    return outcome._replace(growth=tuple(inside.growth))


def _is_gross(evidence: Evidence) -> bool:
    pairs = zip(evidence.expected, evidence.actual.outputs, strict=True)
    distances = (figures.distance(each.outputs, outputs) for each, outputs in pairs)
    return evidence.test.private and max(distances) > extremes.GROSS


def with_tolerances(evidence: Evidence, precision: Precision) -> Sequence[Expected]:
    """For a check that sees only the outputs."""
    graph = evidence.test.graph
    try:
        return evidence.accumulated(precision)
    except Unsupported:
        return [coarse_tolerance.widened(graph, each, precision) for each in evidence.expected]


def _blaming(evidence: Evidence, first: Outcome, bad: BadNode) -> Outcome:
    """The evidence is the node's own output. In the graph's outputs, rounding has a part."""
    blame = _ALONE[bad.wrong_alone].note(bad.overflow or bad.mismatch.note, node=bad.node.number)
    outcome = verdict.wrong(bad.mismatch._replace(note=blame))
    rest = judge(evidence.test, evidence.expected, evidence.actual, by_values=False)
    return outcome._replace(log=rest.log, deviation=rest.deviation, plan=rest.plan).noting(
        None if first.verdict is Verdict.WRONG else Reason.HIDDEN_FROM_OUTPUTS.note(), *rest.notes
    )


def _excused(evidence: Evidence, why: Reason) -> Outcome:
    """For an answer that is known to be right, so that all of its error is allowed."""
    outcome = judge(evidence.test, evidence.expected, evidence.actual, by_values=False)
    if seen := outcome.deviation:
        outcome = outcome._replace(deviation=replace(seen, allowed=max(seen.allowed, seen.error)))
    return outcome if evidence.test.cases else outcome.noting(why.note())


def _unjudged(outcome: Outcome, why: Note | None) -> Outcome:
    return outcome.unjudged(Reason.ROUNDING_OR_FAULT.note(why or Reason.ROUNDING_IS_GROSS.note()))


def _by_rounding(
    evidence: Evidence, first: Outcome, inside: NodeChecks, precision: Precision
) -> Outcome:
    """For a backend that fuses nodes, and so computes otherwise once their tensors are outputs."""
    graph, doubt = evidence.test.graph, None
    try:
        expected = evidence.accumulated(precision)
    except Unsupported as why:
        doubt = inside.doubt or Note.of(why)
        outcome = None if inside.explains else _roughly(evidence, first, precision)
    else:
        outcome = judge(evidence.test, expected, evidence.actual)
        if outcome.verdict is not Verdict.WRONG:
            is_wide = tolerance.is_too_wide(graph, expected)
            outcome = None if is_wide else _excused(evidence, Reason.WITHIN_ROUNDING)
    if inside.bad and (not outcome or outcome.verdict is Verdict.WRONG):
        return _blaming(evidence, first, inside.bad)
    if outcome and outcome.verdict is Verdict.WRONG:
        return outcome.noting(Reason.NO_SINGLE_NODE.note())
    if outcome:
        return outcome
    if inside.explains:
        return _unjudged(first, inside.doubt)
    return _in_stretches(evidence, first, precision, inside, doubt)


def _roughly(evidence: Evidence, first: Outcome, precision: Precision) -> Outcome | None:
    """In float32, rounding stays small over any number of nodes."""
    graph = evidence.test.graph
    if any(spec.scales for spec in graph.tensors.values()):
        return None
    wanted, got = (
        {n: graph.tensors[n].holding(*v) for n, *v in zip(graph.outputs, *values, strict=True)}
        for values in ([each.outputs for each in evidence.expected], evidence.actual.outputs)
    )
    try:
        whole = Node(0, "", (), tuple(graph.outputs))
        is_wrong = coarse_tolerance.mismatch(
            graph, whole, wanted, got, precision, Reason.OTHER.note()
        )
    except Unsupported:
        return None
    return first if is_wrong else _excused(evidence, Reason.WITHIN_ROUNDING)


def _in_stretches(
    evidence: Evidence, first: Outcome, precision: Precision, inside: NodeChecks, doubt: Note | None
) -> Outcome:
    """Each stretch starts from the reference's values, and is judged like any graph."""
    graph = evidence.test.graph
    stretches = _stretches(graph := graph.updated(inside.wanted)) if inside.wanted else []
    for nodes in stretches:
        piece = evidence.on(replace(evidence.test.of(graph.piece(nodes)), private=False))
        numbers = [node.number for node in nodes]
        try:
            outcome = judge(piece.test, piece.expected, piece.actual)
        except Unsupported:
            outcome = Outcome(Verdict.UNSUPPORTED)
        if outcome.difference:
            within = piece.node_checks(precision, outputs_are_right=False)
            if within.bad:  # It was right in its place, so the new border is what it minds.
                outcome = Outcome(Verdict.UNSUPPORTED)
            elif within.explains and not within.doubt:
                continue
            else:
                outcome = _by_rounding(piece, outcome, within, precision)
        if outcome.verdict is Verdict.WRONG:
            return first.noting(Reason.STRETCH_WRONG.note(nodes=numbers))
        if outcome.verdict not in RIGHT:
            doubt = doubt or Reason.STRETCH_UNJUDGED.note(nodes=numbers)
    if doubt or not stretches:
        return _unjudged(first, doubt or inside.doubt)
    return _excused(evidence, Reason.RIGHT_IN_STRETCHES)


def _stretches(graph: Graph) -> list[Sequence[Node]]:
    """The runs of nodes that can be cut out or, if that is all of them, two overlapping halves."""
    nodes = graph.nodes
    groups = itertools.groupby(nodes, lambda node: bool(unsupported_reasons.of_node(graph, node)))
    usable: list[Sequence[Node]] = [list(run) for is_stuck, run in groups if not is_stuck]
    if sum(map(len, usable)) < len(nodes):
        return [run for run in usable if len(run) > 1]
    if len(nodes) <= _SHORTEST_STRETCH:
        return []
    middle = (len(nodes) - _SHORTEST_STRETCH) // 2 + 1
    return [nodes[: middle + _SHORTEST_STRETCH - 1], nodes[middle:]]
