"""Telling rounding that has piled up over many nodes from a fault.

One step in an early layer can be fifty at the end, so no fixed allowance will do. The backend runs
the nodes one at a time, each on what the last one gave. If each is right, then the distance of
that chain from the reference is all rounding.
"""

from collections.abc import Callable, Sequence

import numpy as np

from delegate.case import Array
from delegate.check import allowance, obstacles
from delegate.check.allowance import Measure
from delegate.engine.graph_runs import Runs
from delegate.errors import Unsupported
from delegate.graph.graph import Graph, cut

_JITTERED_RUNS = 4


class _WrongAlone(Exception):
    pass


def allow_for(runs: Runs, measures: Sequence[Measure]) -> tuple[list[Measure], str]:
    """Wider allowances, and what accounts for the difference. Raises Unsupported."""
    graph, expected, actual = runs.graph, runs.reference.outputs[0], runs.actual.outputs[0]
    for node in graph.nodes:
        if obstacles.of_node(graph, node):
            return _without_chain(graph, measures, f"node {node.number} cannot be run alone"), ""
    try:
        chained = _chain(runs, _checked)
    except _WrongAlone as node:
        return list(measures), f"node {node} is wrong alone"
    piled = _widened(measures, expected, [chained], 1)
    if not allowance.worst(piled, expected, actual)[1]:
        return piled, "rounding piles up as far when the nodes run one at a time"
    # A delegate that fuses nodes rounds otherwise than the chain did.
    random = np.random.default_rng(0)
    jittered = [_chain(runs, lambda alone: _jittered(alone, random)) for _ in range(_JITTERED_RUNS)]
    piled = _widened(piled, expected, jittered, 2)
    if not allowance.worst(piled, expected, actual)[1]:
        return piled, "the nodes give another answer together than one at a time, within rounding"
    return piled, "no node is wrong alone"


def _without_chain(graph: Graph, measures: Sequence[Measure], why: str) -> list[Measure]:
    if any(edge.scales or edge.element == "float16" for edge in graph.tensors.values()):
        raise Unsupported(f"rounding cannot be told from a fault, since {why}")
    return [
        each._replace(allowed=max(each.allowed, allowance.MOST_FLOAT_SPREAD * each.size))
        if each.unit == "relative"
        else each
        for each in measures
    ]


def _widened(
    measures: Sequence[Measure], expected: list[Array], samples: list[list[Array]], margin: float
) -> list[Measure]:
    gaps = (
        max(allowance.distance(wanted, value) for value in values)
        for wanted, *values in zip(expected, *samples, strict=True)
    )
    return [
        each._replace(allowed=each.allowed + margin * gap)
        for each, gap in zip(measures, gaps, strict=True)
    ]


def _chain(runs: Runs, step: Callable[[Runs], list[Array]]) -> list[Array]:
    tensors = dict(runs.graph.tensors)
    for node in runs.graph.nodes:
        alone = Runs(cut(tensors, [node]), runs.session)
        if not alone.optimised.outputs:
            raise Unsupported(
                f"rounding cannot be told from a fault, since TFLite rejects node {node.number}"
            )
        for number, value in zip(alone.graph.outputs, step(alone), strict=True):
            tensors[number] = tensors[number].holding(value)
    return [tensors[number].value() for number in runs.graph.outputs]


def _checked(alone: Runs) -> list[Array]:
    if (
        not (alone.actual.outputs and alone.actual.delegated)
        and alone.actual is not alone.optimised
    ):
        return alone.optimised.outputs[0]
    measures, actual = alone.compared()
    if allowance.worst(measures, alone.reference.outputs[0], actual)[1]:
        raise _WrongAlone(alone.graph.nodes[0].number)
    return alone.actual.outputs[0]


def _jittered(alone: Runs, random: np.random.Generator) -> list[Array]:
    """The node's outputs, with each element moved at random by no more than rounding may."""
    outputs = []
    for number, value in zip(alone.graph.outputs, alone.optimised.outputs[0], strict=True):
        if most := allowance.rounding(alone.graph, alone.graph.tensors[number], value):
            moved = value + random.uniform(-most, most, value.shape)
            if value.dtype.kind in "iu":
                moved = np.rint(moved).clip(np.iinfo(value.dtype).min, np.iinfo(value.dtype).max)
            value = np.asarray(moved, value.dtype)
        outputs.append(value)
    return outputs
