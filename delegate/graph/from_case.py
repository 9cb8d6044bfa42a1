"""A case as a graph, and a graph of one node as a case."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from delegate.case import TYPE_NAMES, Array, Case, Quantisation, Tensor
from delegate.errors import Unsupported, require
from delegate.graph import packing
from delegate.graph.graph import Graph, Node, Scales, TensorSpec
from delegate.graph.schema import enum
from delegate.spelling import suggestion

_PACKINGS = {"int4": packing.as_int4, "float16": packing.as_float16, "sparse": packing.as_sparse}


def graph_of(case: Case, *, options_table: str | None, version: int) -> Graph:
    """Its tensors are the operands that are present, and then the outputs.

    As in a converted model, a node before the case's own unpacks a constant that it cannot read.
    """
    if case.operator not in enum("BuiltinOperator"):
        hint = suggestion(case.operator, enum("BuiltinOperator"))
        raise Unsupported(f"TFLite has no operator {case.operator!r}{hint}")
    tensors: dict[int, TensorSpec] = {}
    nodes: list[Node] = []
    inputs: list[int] = []
    fed: list[int] = []

    def add(spec: TensorSpec) -> int:
        tensors[len(tensors)] = spec
        return len(tensors) - 1

    def add_packed(tensor: Tensor) -> int:
        require(tensor.constant, f"only a constant is stored as {tensor.storage}")
        packed = add(_PACKINGS[tensor.storage](_spec(tensor, True)))
        if tensor.storage == "float16":
            operator, table, version = "DEQUANTIZE", "DequantizeOptions", 3
        elif tensor.storage == "sparse" and (case.operator, len(inputs)) != ("FULLY_CONNECTED", 1):
            operator, table, version = "DENSIFY", "DensifyOptions", 1
        else:
            return packed
        plain = add(_spec(tensor, False))
        nodes.append(Node(len(nodes), operator, (packed,), (plain,), table, {}, version))
        return plain

    for position, tensor in enumerate(case.inputs):
        if tensor is None:
            inputs.append(-1)
        elif tensor.same_as is not None:
            original = case.inputs[tensor.same_as] if 0 <= tensor.same_as < position else None
            problem = f"input {position} is not the same as an earlier input {tensor.same_as}"
            require(original and _identity(original) == _identity(tensor), problem)
            inputs.append(inputs[tensor.same_as])
        elif tensor.storage != "dense":
            inputs.append(add_packed(tensor))
        else:
            inputs.append(add(_spec(tensor, True)))
            fed += [] if tensor.constant or tensor.variable else inputs[-1:]
    outputs, inner = (
        tuple([add(_spec(tensor, False)) for tensor in group])
        for group in (case.outputs, case.intermediates)
    )
    form = options_table, case.options, version
    node = Node(len(nodes), case.operator, tuple(inputs), outputs, *form, inner)
    return Graph(tensors, [*nodes, node], fed, outputs)


def _identity(tensor: Tensor) -> object:
    values = [data.tobytes() for data in (tensor.data, tensor.second) if data is not None]
    return str(replace(tensor, same_as=None)), tensor.quantisation, values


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
    if len(graph.nodes) > 1 or node.unsupported_reason or node.intermediates:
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
    if (
        spec.dtype is None
        or spec.unsupported_reason
        or spec.variable
        or spec.sparsity
        or spec.blocks
    ):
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
