"""Telling the values that copy a user's weights or inputs, which no report may quote."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from delegate.case import Array
from delegate.graph.graph import Graph, Node
from delegate.graph.index_ranges import MOVED_OPERANDS
from delegate.graph.random_data import SHAPE_OPERANDS
from delegate.operators import registry
from delegate.operators.accuracy import BIT_EXACT

# Besides those that only move data: they convert, clamp or pick their operands' values.
_REVEALING = (
    *("ABS", "DENSIFY", "DEQUANTIZE", "DYNAMIC_UPDATE_SLICE", "EMBEDDING_LOOKUP", "LEAKY_RELU"),
    *("MAX_POOL_2D", "NEG", "QUANTIZE", "RELU", "RELU6", "RELU_N1_TO_1", "SCATTER_ND", "TOPK_V2"),
)
_MOST_COMPARED = 4096


def marked(graph: Graph, given: Collection[int]) -> Graph:
    """With `private` set on its weights, on the `given` inputs, and on all that copies them."""
    private = {number for number, spec in graph.tensors.items() if spec.constant}.union(given)
    for node in graph.nodes:
        if not private.isdisjoint(_revealed(node)):
            private.update(node.results)
    return graph.updated({n: replace(graph.tensors[n], private=True) for n in private})


def _revealed(node: Node) -> list[int]:
    """The operands whose values its results may hold."""
    if node.operator in MOVED_OPERANDS:
        data = node.inputs[MOVED_OPERANDS[node.operator]]
        return [n for n in data if node.inputs.index(n) not in _shaping(node)]
    entry = registry().get(node.operator)
    if node.calls or node.operator in _REVEALING or (entry and entry.accuracy is BIT_EXACT):
        return [n for place, n in enumerate(node.inputs) if place not in _shaping(node)]
    return []


def _shaping(node: Node) -> tuple[int, ...]:
    return SHAPE_OPERANDS.get(node.operator, ())


def copies(graph: Graph, output: int, expected: Array, actual: Array) -> bool:
    """By the graph or, for floats, by value: a fault, or a sum with zeros, may copy them too."""
    if graph.tensors[graph.outputs[output]].private:
        return True
    specs = [s for s in graph.tensors.values() if s.private and s.dtype == expected.dtype]
    if not specs or expected.dtype.kind != "f" or expected.shape != actual.shape:
        return False
    places = np.flatnonzero(expected != actual)[:_MOST_COMPARED]
    shown = np.concatenate([expected.ravel()[places], actual.ravel()[places]])
    shown = shown[np.isfinite(shown) & (shown != np.rint(shown))]
    # Among millions of weights, a few of any values are there by chance.
    held = (spec.value(invoke) for spec in specs for invoke in range(len(spec.values)))
    return any(4 * np.isin(shown, values).sum() > shown.size for values in held)
