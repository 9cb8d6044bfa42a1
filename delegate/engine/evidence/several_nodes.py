"""Judging a graph of several nodes, in which rounding adds up: docs/contributing/rounding.md."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from delegate.backends.precision import Precision
from delegate.check import coarse_tolerance, unsupported_reasons
from delegate.check.causes import NO_SINGLE_NODE
from delegate.check.test import Expected, Test
from delegate.check.verdict import Outcome, judge
from delegate.engine.evidence import accumulated_error, intermediates
from delegate.engine.evidence.intermediates import BadNode, NodeChecks
from delegate.engine.evidence.runs import Runs
from delegate.errors import Unsupported
from delegate.graph.graph import Graph, Node, ranges
from delegate.results.result import Verdict

# Any this many nodes in a row lie together in some stretch.
_SHORTEST_STRETCH = 3
_ROUNDING = "rounding may add up to this"
_ALONE = {
    True: "is wrong alone",
    False: "is right alone, but wrong beside its neighbours",
    None: "is wrong in its place",
}


def judged(runs: Runs, first: Outcome, precision: Precision) -> Outcome:
    """`first` is the outcome under the tolerance of one node's rounding."""
    is_right = first.verdict is not Verdict.WRONG
    inside = intermediates.check_intermediates(runs, precision, outputs_are_right=is_right)
    # An overflow may do no harm, as in a mask before a SOFTMAX. So the outputs decide then.
    if inside.bad and inside.explains and not inside.bad.overflow:
        outcome = _blaming(runs, first, inside.bad)
    elif is_right:
        outcome = first
    elif inside.explains and not (inside.doubt or inside.bad):
        outcome = _excused(runs, "each node is right in its place, and their rounding adds up")
    else:
        outcome = _by_rounding(runs, first, inside, precision)
    if outcome.verdict is Verdict.WRONG and not (inside.explains or inside.bad):
        return outcome  # Looking inside hid the fault, so the nodes' errors say nothing of it.
    return outcome._replace(growth=tuple(inside.growth))


def with_tolerances(runs: Runs, precision: Precision) -> Sequence[Expected]:
    """For a check that sees only the outputs."""
    graph = runs.test.graph
    try:
        return accumulated_error.allowed_for(graph, runs.expected, runs.session, precision)
    except Unsupported:
        return [coarse_tolerance.widened(graph, each, precision) for each in runs.expected]


def _blaming(runs: Runs, first: Outcome, bad: BadNode) -> Outcome:
    """The evidence is the node's own output. In the graph's outputs, rounding has a part."""
    node, (symptom, detail, difference), alone, overflow = bad
    blame = f"node {node.number} {_ALONE[alone]}: {overflow or detail}"
    outcome = Outcome(Verdict.WRONG, blame, symptom, difference=difference)
    rest = judge(runs.test, runs.expected, runs.actual, by_values=False)
    return outcome._replace(log=rest.log, deviation=rest.deviation, plan=rest.plan).remarking(
        "" if first.verdict is Verdict.WRONG else "these inputs hide the fault from the outputs",
        rest.detail,
    )


def _excused(runs: Runs, why: str) -> Outcome:
    """For an answer that is known to be right, so that all of its error is allowed."""
    outcome = judge(runs.test, runs.expected, runs.actual, by_values=False)
    if seen := outcome.deviation:
        outcome = outcome._replace(deviation=replace(seen, allowed=max(seen.allowed, seen.error)))
    return outcome if runs.test.cases else outcome.remarking(why)


def _unjudged(outcome: Outcome, why: str) -> Outcome:
    detail = f"rounding cannot be told from a fault, since {why}"
    return Outcome(Verdict.UNSUPPORTED, detail, deviation=outcome.deviation, plan=outcome.plan)


def _by_rounding(runs: Runs, first: Outcome, inside: NodeChecks, precision: Precision) -> Outcome:
    """For a backend that fuses nodes, and so computes otherwise once their tensors are outputs."""
    graph, doubt = runs.test.graph, ""
    try:
        expected = accumulated_error.allowed_for(graph, runs.expected, runs.session, precision)
    except Unsupported as why:
        doubt = inside.doubt or str(why)
        outcome = None if inside.explains else _roughly(runs, first, precision)
    else:
        outcome = judge(runs.test, expected, runs.actual)
        if outcome.verdict is not Verdict.WRONG:
            is_wide = accumulated_error.is_too_wide(graph, expected)
            outcome = None if is_wide else _excused(runs, _ROUNDING)
    if inside.bad and (not outcome or outcome.verdict is Verdict.WRONG):
        return _blaming(runs, first, inside.bad)
    if outcome and outcome.verdict is Verdict.WRONG:
        return outcome.remarking(NO_SINGLE_NODE)
    if outcome:
        return outcome
    if inside.explains:
        return _unjudged(first, inside.doubt)
    return _in_stretches(runs, first, precision, inside, doubt)


def _roughly(runs: Runs, first: Outcome, precision: Precision) -> Outcome | None:
    """In float32, rounding stays small over any number of nodes."""
    graph = runs.test.graph
    if any(spec.scales for spec in graph.tensors.values()):
        return None
    wanted, got = (
        {n: graph.tensors[n].holding(*v) for n, *v in zip(graph.outputs, *values, strict=True)}
        for values in ([each.outputs for each in runs.expected], runs.actual.outputs)
    )
    try:
        whole = Node(0, "", (), tuple(graph.outputs))
        is_wrong = coarse_tolerance.mismatch(graph, whole, wanted, got, precision, "")
    except Unsupported:
        return None
    return first if is_wrong else _excused(runs, _ROUNDING)


def _in_stretches(
    runs: Runs, first: Outcome, precision: Precision, inside: NodeChecks, doubt: str
) -> Outcome:
    """Each stretch starts from the reference's values, and is judged like any graph."""
    graph = runs.test.graph
    stretches = _stretches(graph := graph.updated(inside.wanted)) if inside.wanted else []
    for nodes in stretches:
        piece = Runs(Test(graph.piece(nodes)), runs.session)
        name = ranges(node.number for node in nodes)
        try:
            outcome = judge(piece.test, piece.expected, piece.actual)
        except Unsupported:
            outcome = Outcome(Verdict.UNSUPPORTED)
        if outcome.difference:
            within = intermediates.check_intermediates(piece, precision, outputs_are_right=False)
            if within.bad:  # It was right in its place, so the new border is what it minds.
                outcome = Outcome(Verdict.UNSUPPORTED)
            elif within.explains and not within.doubt:
                continue
            else:
                outcome = _by_rounding(piece, outcome, within, precision)
        if outcome.verdict is Verdict.WRONG:
            return first.remarking(f"the stretch of {name} is wrong by itself")
        if outcome.verdict not in (Verdict.PASS, Verdict.FALLBACK):
            doubt = doubt or f"the stretch of {name} cannot be judged"
    if doubt or not stretches:
        return _unjudged(first, doubt or "rounding alone may change its outputs grossly")
    return _excused(runs, "rounding may change its outputs grossly, so it was judged in stretches")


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
