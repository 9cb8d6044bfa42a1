"""The elements of a node's output on which correct kernels may differ, as after an overflow."""

from collections.abc import Sequence

import numpy as np

from delegate.case import Array, Case, Quantisation, Tensor
from delegate.check.compare import identical
from delegate.errors import Unsupported
from delegate.graph.graph import Edge, Graph
from delegate.operators import registry


def excused(graph: Graph, expected: Sequence[Array], actual: Sequence[Array]) -> list[Array]:
    """`actual`, with the expected value wherever the operator's entry leaves the answer open."""
    wanted, got = expected[0], actual[0]
    is_alike = (wanted.shape, wanted.dtype) == (got.shape, got.dtype)
    if len(graph.nodes) > 1 or not is_alike or identical(wanted, got):
        return list(actual)
    return [np.where(_open_elements(graph, expected), wanted, got), *actual[1:]]


def _open_elements(graph: Graph, expected: Sequence[Array]) -> Array:
    [node], nowhere = graph.nodes, np.array(False)
    entry = registry().get(node.operator)
    operands = [graph.tensors[number] for number in node.operands]
    if entry is None or any(edge.dtype is None or edge.data is None for edge in operands):
        return nowhere
    inputs = [_tensor(graph.tensors[n]) if n >= 0 else None for n in node.inputs]
    pairs = zip(graph.outputs, expected, strict=True)
    outputs = [_tensor(graph.tensors[number].holding(value)) for number, value in pairs]
    try:
        with np.errstate(all="ignore"):
            found = entry.accuracy.unspecified(Case(node.operator, inputs, outputs, node.options))
        return nowhere if found is None else np.broadcast_to(found, expected[0].shape)
    except (Unsupported, ValueError, LookupError, TypeError, ArithmeticError):
        return nowhere  # A form of the operator that its entry does not cover.


def _tensor(edge: Edge) -> Tensor:
    quantisation = None
    if edge.scales:
        scales, zero_points = edge.scales.scale.tolist(), edge.scales.zero_point.tolist()
        quantisation = Quantisation(tuple(scales), tuple(zero_points), edge.scales.axis)
        if len(scales) == 1:
            quantisation = Quantisation(scales[0], zero_points[0])
    return Tensor(edge.value(), quantisation, constant=edge.constant)
