"""Telling rounding that has added up over many nodes from a fault.

One step in an early layer can be fifty at the end, so no fixed tolerance will do. The backend runs
the nodes one at a time, each on what the last one gave. If each is right, then the distance of
that chain from the reference is all rounding.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from delegate.case import Array
from delegate.check import obstacles, tolerance
from delegate.check.compare import largest
from delegate.check.test import Expected, Test
from delegate.check.verdict import first_mismatch
from delegate.engine.runs import Runs
from delegate.errors import Unsupported
from delegate.graph.graph import cut

# By invoke, and then by output.
Outputs: TypeAlias = Sequence[Sequence[Array]]

_JITTERED_RUNS = 4


class _WrongAlone(Exception):
    pass


def allow_for(runs: Runs) -> tuple[Sequence[Expected], str]:
    """Wider tolerances, and what accounts for the difference. Raises Unsupported."""
    graph, actual = runs.test.graph, runs.actual.outputs
    for node in graph.nodes:
        if obstacles.of_node(graph, node):
            return _without_chain(runs, f"node {node.number} cannot be run alone"), ""
    try:
        expected = _widened(runs.expected, [_chain(runs, _checked)], 1)
    except _WrongAlone as node:
        return runs.expected, f"node {node} is wrong alone"
    if not first_mismatch(graph, expected, actual):
        return expected, "each node is right alone, and their rounding adds up to this"
    # A delegate that fuses nodes rounds otherwise than the chain did.
    random = np.random.default_rng(0)
    jittered = [_chain(runs, lambda alone: _jittered(alone, random)) for _ in range(_JITTERED_RUNS)]
    expected = _widened(expected, jittered, 2)
    if not first_mismatch(graph, expected, actual):
        return (
            expected,
            "within rounding, another answer together than one at a time",
        )
    return expected, "no node is wrong alone"


def _without_chain(runs: Runs, why: str) -> list[Expected]:
    if any(spec.scales or spec.element == "float16" for spec in runs.test.graph.tensors.values()):
        raise Unsupported(f"rounding cannot be told from a fault, since {why}")

    def spread(value: Array) -> float:
        return tolerance.MOST_FLOAT_SPREAD * largest(value) if value.dtype.kind in "fc" else 0.0

    return [each._replace(accumulated=list(map(spread, each.outputs))) for each in runs.expected]


def _widened(expected: Sequence[Expected], samples: list[Outputs], margin: int) -> list[Expected]:
    widened = []
    for each, *invokes in zip(expected, *samples, strict=True):
        gaps = (
            margin * max(tolerance.distance(wanted, value) for value in values)
            for wanted, *values in zip(each.outputs, *invokes, strict=True)
        )
        earlier = each.accumulated or [0.0] * len(each.outputs)
        widened.append(each._replace(accumulated=list(map(sum, zip(earlier, gaps, strict=True)))))
    return widened


def _chain(runs: Runs, step: Callable[[Runs], Outputs]) -> Outputs:
    graph = runs.test.graph
    tensors = dict(graph.tensors)
    for node in graph.nodes:
        alone = Runs(Test(cut(tensors, [node])), runs.session)
        if alone.plain.failed_at is not None:
            raise Unsupported(
                f"rounding cannot be told from a fault, since TFLite rejects node {node.number}"
            )
        for number, *values in zip(alone.test.graph.outputs, *step(alone), strict=True):
            tensors[number] = tensors[number].holding(*values)
    return [[tensors[n].value(invoke) for n in graph.outputs] for invoke in range(graph.invokes)]


def _checked(alone: Runs) -> Outputs:
    actual, graph = alone.actual, alone.test.graph
    if actual.failed_at is not None or not (actual.delegated or actual.in_tflite):
        return alone.plain.outputs
    if first_mismatch(graph, alone.expected, actual.outputs):
        raise _WrongAlone(graph.nodes[0].number)
    return actual.outputs


def _jittered(alone: Runs, random: np.random.Generator) -> Outputs:
    """The node's outputs, with each element moved at random by no more than rounding may."""
    graph = alone.test.graph

    def moved(number: int, value: Array) -> Array:
        if not (most := tolerance.rounding(graph, graph.tensors[number], value)):
            return value
        result = value + random.uniform(-most, most, value.shape)
        if value.dtype.kind in "iu":
            result = np.rint(result).clip(np.iinfo(value.dtype).min, np.iinfo(value.dtype).max)
        return np.asarray(result, value.dtype)

    return [list(map(moved, graph.outputs, outputs)) for outputs in alone.plain.outputs]
