"""A case as a graph, and a graph of one node as a case."""

from collections.abc import Sequence

import numpy as np

from delegate.case import TYPE_NAMES, Array, Case, Quantisation, Tensor
from delegate.errors import Unsupported
from delegate.graph.graph import Graph, Node, Scales, TensorSpec
from delegate.graph.schema import enum


def graph_of(case: Case, *, options_table: str | None, version: int) -> Graph:
    """Its tensors are the operands that are present, and then the outputs."""
    if case.operator not in enum("BuiltinOperator"):
        raise Unsupported(f"TFLite has no operator {case.operator!r}")
    tensors: dict[int, TensorSpec] = {}

    def add(tensor: Tensor, *, is_operand: bool = False) -> int:
        tensors[len(tensors)] = _spec(tensor, is_operand)
        return len(tensors) - 1

    inputs = tuple([add(tensor, is_operand=True) if tensor else -1 for tensor in case.inputs])
    fed = [number for number, spec in tensors.items() if not (spec.constant or spec.variable)]
    outputs = tuple(map(add, case.outputs))
    node = Node(0, case.operator, inputs, outputs, options_table, case.options, version)
    return Graph(tensors, [node], fed, outputs)


def _spec(tensor: Tensor, is_operand: bool) -> TensorSpec:
    data, scales = tensor.data, None
    if data.dtype not in TYPE_NAMES:
        raise Unsupported(f"TFLite has no tensors of type {data.dtype}")
    if tensor.quantisation:
        scale = np.array(tensor.quantisation.scale, np.float32, ndmin=1)
        zero_point = np.full(scale.shape, tensor.quantisation.zero_point, np.int64)
        scales = Scales(scale, zero_point, tensor.quantisation.axis)
    return TensorSpec(
        TYPE_NAMES[data.dtype],
        data.shape,
        scales,
        (data,) if tensor.second is None else (data, tensor.second),
        constant=is_operand and tensor.constant,
        variable=is_operand and tensor.variable,
    )


def case_of(graph: Graph, invoke: int, outputs: Sequence[Array]) -> Case | None:
    """One invoke of the graph's only node, with these outputs. None if no case can say it."""
    node = graph.nodes[0]
    if len(graph.nodes) > 1 or node.obstacle or node.intermediates:
        return None
    specs = {number: graph.tensors[number] for number in (*node.operands, *node.results)}
    if not all(map(_fits_a_case, specs.values())) or list(node.outputs) != list(graph.outputs):
        return None
    if not all(specs[number].values for number in node.operands):
        return None
    inputs = [_tensor(specs[n], specs[n].value(invoke)) if n >= 0 else None for n in node.inputs]
    results = [_tensor(specs[n], value) for n, value in zip(node.outputs, outputs, strict=True)]
    return Case(node.operator, inputs, results, node.options)


def _fits_a_case(spec: TensorSpec) -> bool:
    if spec.dtype is None or spec.obstacle or spec.variable:
        return False
    return not spec.scales or bool(((spec.scales.scale > 0) & np.isfinite(spec.scales.scale)).all())


def _tensor(spec: TensorSpec, value: Array) -> Tensor:
    quantisation = None
    if spec.scales and value.dtype.kind in "iu":
        scales, zero_points = (a.tolist() for a in np.broadcast_arrays(*spec.scales[:2]))
        quantisation = Quantisation(tuple(scales), tuple(zero_points), spec.scales.axis)
        if len(scales) == 1:
            quantisation = Quantisation(scales[0], zero_points[0])
    return Tensor(value, quantisation, constant=spec.constant)
