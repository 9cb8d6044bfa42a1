"""Which integers a tensor may hold, where they become indices further on."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from delegate.case import Array, Shape
from delegate.graph.graph import Graph, Node, TensorSpec

# The operand that holds indices.
_INDICES = {
    **dict.fromkeys(("EMBEDDING_LOOKUP", "ONE_HOT", "SCATTER_ND", "SPARSE_TO_DENSE"), 0),
    **dict.fromkeys(("GATHER", "GATHER_ND", "REVERSE_SEQUENCE", "SLICE"), 1),
    **{f"UNSORTED_SEGMENT_{kind}": 1 for kind in ("MAX", "MIN", "PROD", "SUM")},
    "DYNAMIC_UPDATE_SLICE": 2,
}
# Their results hold only values of the operands at these positions.
MOVED_OPERANDS = {
    **dict.fromkeys(
        (
            *("BROADCAST_TO", "CAST", "EXPAND_DIMS", "GATHER", "GATHER_ND", "PAD", "REDUCE_MAX"),
            *("REDUCE_MIN", "RESHAPE", "RESIZE_NEAREST_NEIGHBOR", "REVERSE_V2", "SLICE", "SPLIT_V"),
            *("SQUEEZE", "STRIDED_SLICE", "TILE", "TRANSPOSE", "UNPACK"),
        ),
        slice(1),
    ),
    **dict.fromkeys(("CONCATENATION", "MAXIMUM", "MINIMUM", "PACK"), slice(None)),
    **dict.fromkeys(("SELECT", "SELECT_V2", "SPLIT"), slice(1, None)),
}
_COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")


class Range(NamedTuple):
    """Both ends are valid. They broadcast against the tensor."""

    low: Array
    high: Array

    def of_all(self) -> "Range":
        return Range(np.array(np.max(self.low)), np.array(np.min(self.high)))


# Any table has these rows.
_UNKNOWN = Range(np.array(0), np.array(1))


def is_plain_integer(spec: TensorSpec) -> bool:
    return spec.dtype is not None and spec.dtype.kind in "iu" and not spec.scales


def index_ranges(graph: Graph, depth: int = 0) -> dict[int, Range]:
    """For each tensor of plain integers that is an index, or from which one is computed."""
    found: dict[int, Range] = {}
    for node in reversed(graph.nodes):
        # A malformed node says nothing, and TFLite will reject it.
        with contextlib.suppress(IndexError, KeyError, ValueError):
            for number, own in _demands(graph, node, found, depth):
                spec = graph.tensors[number]
                if is_plain_integer(spec):
                    low, high = (np.broadcast_to(end, spec.shape) for end in own)
                    other = found.get(number, own)
                    found[number] = Range(np.maximum(low, other.low), np.minimum(high, other.high))
    return found


def _demands(
    graph: Graph, node: Node, found: dict[int, Range], depth: int
) -> Iterator[tuple[int, Range]]:
    """What the node asks of its operands, for its own sake and for that of its results."""
    if node.operator in _INDICES:
        yield node.inputs[_INDICES[node.operator]], Range(np.array(0), _extents(graph, node) - 1)
    for called in graph.called_by([node]) if depth < len(graph.subgraphs) else ():
        inside = index_ranges(replace(called, subgraphs=graph.subgraphs), depth + 1)
        # An IF's first operand is its own. A loop changes what it is given.
        for number, argument in zip(node.inputs[::-1], called.arguments[::-1], strict=False):
            if argument in inside:
                yield number, _UNKNOWN if "WHILE" in node.operator else inside[argument].of_all()
    if node.operator in _COMPARISONS:  # As a position is, with all positions, to make a mask.
        for number, other in (node.inputs, node.inputs[::-1]):
            spec = graph.tensors[other]
            if spec.constant and is_plain_integer(spec) and spec.value().size > 1:
                yield number, Range(np.array(spec.value().min()), np.array(spec.value().max()))
    for result in node.results:
        if result in found:
            yield from _before(graph, node, found[result])


def _before(graph: Graph, node: Node, wanted: Range) -> Iterator[tuple[int, Range]]:
    specs = [graph.tensors[number] for number in node.operands]
    constants = [spec.value() for spec in specs if spec.constant and is_plain_integer(spec)]
    if node.operator in ("CONCATENATION", "PACK"):
        axis = node.options.get("axis", 0)
        sizes = [1 if node.operator == "PACK" else spec.shape[axis] for spec in specs]
        parts = (np.split(end, np.cumsum(sizes)[:-1], axis) for end in wanted)
        for number, spec, low, high in zip(node.operands, specs, *parts, strict=True):
            yield number, Range(low.reshape(spec.shape), high.reshape(spec.shape))
        return
    own, operands = _UNKNOWN, node.operands
    if node.operator in MOVED_OPERANDS:
        own, operands = wanted.of_all(), operands[MOVED_OPERANDS[node.operator]]
    elif constants and (node.operator == "ADD" or (node.operator == "SUB" and specs[1].constant)):
        added = constants[0].astype(np.int64) * (1 if node.operator == "ADD" else -1)
        own = Range(wanted.low - added, wanted.high - added).of_all()
    elif constants and node.operator == "MUL" and constants[0].min() > 0:
        own = Range(-(-wanted.low // constants[0]), wanted.high // constants[0]).of_all()
    elif node.operator in ("FLOOR_MOD", "SHAPE"):
        return
    yield from ((number, own) for number in operands)


def _extents(graph: Graph, node: Node) -> Array:
    """What each index must stay below."""
    operands = [graph.tensors[number].shape for number in node.operands]
    output = graph.tensors[node.results[0]].shape
    depth = (operands[_INDICES[node.operator]] or (1,))[-1]
    extents: int | Shape | Array
    match node.operator:
        case "EMBEDDING_LOOKUP":
            extents = operands[1][0]
        case "GATHER":
            extents = operands[0][node.options.get("axis", 0)]
        case "GATHER_ND":
            extents = operands[0][:depth]
        case "REVERSE_SEQUENCE":
            extents = operands[0][node.options.get("seq_dim", 0)]
        case "ONE_HOT":
            extents = output[node.options.get("axis", 0)]
        case "SCATTER_ND":
            extents = output[:depth]
        case "SPARSE_TO_DENSE":
            extents = min(output)
        case "SLICE":
            extents = np.subtract(operands[0], output) + 1
        case "DYNAMIC_UPDATE_SLICE":
            extents = np.subtract(operands[0], operands[1]) + 1
        case _:
            extents = output[0]
    return np.asarray(np.maximum(extents, 1))
