"""Tensors that stay the same, or NaN, whatever the inputs. No fault shows in or behind them."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from delegate.case import Array
from delegate.check.defined import COUNTING
from delegate.graph.graph import Graph, Node
from delegate.operators import READ_ONLY_SHAPES
from delegate.results.reasons import Note, Reason

# Their answer may rightly be the same for operands that vary, such as one class everywhere.
_DECIDING = (
    *("ARG_MAX", "ARG_MIN", "EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "NOT_EQUAL"),
    *COUNTING,
)


class Spread(NamedTuple):
    """The ends of a tensor's finite values, over some invokes."""

    low: float = math.inf
    high: float = -math.inf

    def joined(self, other: "Spread") -> "Spread":
        return Spread(min(self.low, other.low), max(self.high, other.high))


def spread_of(value: Array) -> Spread:
    """Values that are mostly NaN count as none."""
    if not value.size:
        return Spread(-math.inf, math.inf)  # It is not expected to vary.
    values = np.abs(value) if value.dtype.kind == "c" else value
    low, high = float(values.min()), float(values.max())
    if math.isfinite(low) and math.isfinite(high):
        return Spread(low, high)
    finite = values[np.isfinite(values)]
    if not finite.size or 2 * np.isnan(values).sum() > values.size:
        return Spread()
    return Spread(float(finite.min()), float(finite.max()))


def flat(graph: Graph, spreads: Mapping[int, Spread]) -> frozenset[int]:
    """Of the real numbers that nodes compute from the inputs, those that do not vary."""
    fed = set(graph.inputs)
    found: set[int] = set()
    for node in graph.nodes:
        passes_values = node.label not in (*_DECIDING, *READ_ONLY_SHAPES, "ZEROS_LIKE")
        if passes_values and not fed.isdisjoint(node.operands):
            fed.update(node.results)
            found.update(n for n in node.results if n in spreads and _is_real(graph, n))
    return frozenset(n for n in found if spreads[n].low >= spreads[n].high)


def _is_real(graph: Graph, number: int) -> bool:
    spec = graph.tensors[number]
    return bool(spec.scales) or (spec.dtype is not None and spec.dtype.kind in "fc")


def _gets_only(graph: Graph, node: Node, flat: Collection[int]) -> bool:
    fed = [number for number in node.operands if not graph.tensors[number].constant]
    return bool(fed) and all(number in flat for number in fed)


def of_node(graph: Graph, node: Node, flat: Collection[int]) -> Note | None:
    return Reason.OPERANDS_NEVER_VARY.note() if _gets_only(graph, node, flat) else None


def of_model(graph: Graph, flat: Collection[int]) -> Note | None:
    """It names the first node whose result does not vary on the way to such an output."""
    deciding = (n for n in graph.nodes if n.label in _DECIDING and _gets_only(graph, n, flat))
    blind = {*graph.outputs, *(n for node in deciding for n in node.operands)}.intersection(flat)
    first = None
    for node in reversed(graph.nodes):
        if not blind.isdisjoint(node.results):
            first = node
            blind.update(number for number in node.operands if number in flat)
    if not first:
        return None
    return Reason.OUTPUT_NEVER_VARIES.note(node=first.number, label=first.label)
