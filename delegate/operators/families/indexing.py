"""Operators that pick elements by their indices."""

import itertools
import math

import numpy as np

from delegate import limits
from delegate.case import Array, Case, Tensor
from delegate.errors import InvalidCase, require
from delegate.graph.replacement import Replacement, has_fixed_shape, only_if
from delegate.operators import rewrites
from delegate.operators.accuracy import BIT_EXACT
from delegate.operators.entry import Operator, by_type
from delegate.operators.onnx.lowering import Lowered, OnnxMapping, OnnxNode
from delegate.operators.shared import axes, movement, numerics
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.draw import Draw

# The shape of the indices, without their last dimension.
_LOOKUPS = {"3": (3,), "single": (), "0": (0,), "1": (1,), "17": (17,), "2x3": (2, 3)}
_GATHER_VERSIONS = {"int16": 4, "bool": 3, "int8": 2}


def _index_depth(data: Array, indices: Array, batch_dims: int = 0) -> int:
    require(data.ndim and indices.ndim, "data and indices must have at least one dimension")
    depth = int(indices.shape[-1])
    if not 1 <= depth <= data.ndim - batch_dims:
        raise InvalidCase(f"an index of {depth} coordinates into data of shape {list(data.shape)}")
    return depth


def _gather_nd(case: Case) -> Array:
    source, index_operand = case.operands
    numerics.require_same_quantisation(source, *case.outputs)
    data, indices = source.data, numerics.integers(index_operand, "indices")
    depth = _index_depth(data, indices)
    limits.check_tensor(indices.shape[:-1] + data.shape[depth:], data.itemsize)
    outside = (indices < 0) | (indices >= data.shape[:depth])
    if outside.any():
        culprit = indices[outside.any(axis=-1)][0].tolist()
        raise InvalidCase(f"index {culprit} is out of range for shape {list(data.shape)}")
    return np.asarray(data[tuple(indices[..., axis] for axis in range(depth))])


def _gather_nd_draft(point: Point, draw: Draw) -> Case:
    shape, depth = axes.shape(point), point["depth"]
    data = draw.tensor(shape, constant=point["constant"] == "data")
    indices = draw.indices(
        (*_LOOKUPS[point["lookups"]], depth), shape[:depth], constant=point["constant"] == "indices"
    )
    return Case("GATHER_ND", [data, indices], [data])


def _gather_nd_from_onnx(node: OnnxNode) -> Lowered:
    source, index_operand = node.operands(2)
    data, indices = source.data, node.int32(index_operand, "indices").data
    batch_dims = node.take("batch_dims", 0)
    require(
        isinstance(batch_dims, int) and (batch_dims == 0 or 0 < batch_dims < indices.ndim),
        f"batch_dims cannot be {batch_dims!r} with indices of rank {indices.ndim}",
    )
    depth = _index_depth(data, indices, batch_dims)
    indices = node.from_end(indices, data.shape[batch_dims : batch_dims + depth])
    if batch_dims:
        require(
            data.shape[:batch_dims] == indices.shape[:batch_dims],
            "data and indices differ in their batch dimensions",
        )
        node.record("batch_dims folded into the indices")
        batches = np.moveaxis(np.indices(indices.shape[:-1], indices.dtype)[:batch_dims], 0, -1)
        indices = np.concatenate([batches, indices], axis=-1)
    return [*node.moved(source), Tensor(indices)], {}


def _gather_nd_version(case: Case) -> int:
    data, indices = (tensor.data.dtype for tensor in case.operands)
    return 5 if data.kind == "b" else 4 if indices == np.int16 else 3 if data == np.int16 else 1


def _as_gather(edit: Replacement) -> None:
    """The indexed dimensions become one, and each index a row number in it."""
    (data, indices), [output] = edit.node.inputs, edit.node.outputs
    source, lookups = edit.spec(data), edit.spec(indices)
    *outer, depth = lookups.shape
    count, rows = math.prod(outer), math.prod(source.shape[:depth])
    only_if(count and math.prod(source.shape) and has_fixed_shape(source))
    strides = [math.prod(source.shape[axis + 1 : depth]) for axis in range(depth)]
    if lookups.constant:
        numbers = edit.constant(edit.values(indices).reshape(count, depth) @ np.array(strides))
    elif depth == 1:
        numbers = edit.reshaped(indices, (count,))
    else:
        only_if(lookups.element == "int32")
        terms = edit.tensor(indices, (count, depth))
        factors = [edit.reshaped(indices, (count, depth)), edit.constant([strides])]
        edit.add("MUL", factors, terms, "MulOptions")
        numbers = edit.tensor(indices, (count,))
        edit.add("SUM", [terms, edit.constant([1])], numbers, "ReducerOptions")
    table = edit.reshaped(data, (rows, *source.shape[depth:]))
    shape = (count, *source.shape[depth:])
    picked = output if shape == edit.spec(output).shape else edit.tensor(output, shape)
    version = _GATHER_VERSIONS.get(source.element, 1)
    edit.add("GATHER", [table, numbers], picked, "GatherOptions", version=version)
    if picked != output:
        edit.reshape(picked, output)


def _has_something_to_index(point: Point) -> bool:
    return bool(
        point["depth"] < point["rank"] or (point["depth"] == point["rank"] and point["size"])
    )


def _gather(case: Case) -> Array:
    data, indices = movement.source(case), numerics.integers(case.operands[1], "indices")
    axis = movement.dimension(movement.option(case, "axis"), data.ndim)
    given = movement.option(case, "batch_dims")
    batch_dims = given + indices.ndim if given < 0 else given
    require(0 <= batch_dims <= min(axis, indices.ndim), f"batch_dims cannot be {given} here")
    batches = data.shape[:batch_dims]
    require(indices.shape[:batch_dims] == batches, "data and indices differ in their batches")
    shape = data.shape[:axis] + indices.shape[batch_dims:] + data.shape[axis + 1 :]
    limits.check_tensor(shape, data.itemsize)
    outside = indices[(indices < 0) | (indices >= data.shape[axis])]
    if outside.size:
        raise InvalidCase(f"index {outside[0]} is out of range for an extent of {data.shape[axis]}")
    result = np.empty(shape, data.dtype)
    for batch in itertools.product(*map(range, batches)) if result.size else ():
        result[batch] = data[batch].take(indices[batch], axis - batch_dims)
    return result


def _gather_draft(point: Point, draw: Draw) -> Case:
    shape, axis, batch_dims = axes.shape(point), point["axis"], point["batch_dims"]
    data = draw.tensor(shape, constant=point["constant"] == "data")
    indices = draw.indices(
        (*shape[:batch_dims], *_LOOKUPS[point["lookups"]]),
        shape[axis],
        constant=point["constant"] == "indices",
    )
    return Case("GATHER", [data, indices], [data], {"axis": axis, "batch_dims": batch_dims})


def _gather_from_onnx(node: OnnxNode) -> Lowered:
    source, operand = node.operands(2)
    axis = movement.whole(node.take("axis", 0), "axis")
    extent = source.data.shape[movement.dimension(axis, source.data.ndim)]
    indices = node.from_end(node.int32(operand, "indices").data, extent)
    return [*node.moved(source), Tensor(indices)], {"axis": axis}


def _gather_version(case: Case) -> int:
    if case.operands[1].data.dtype == np.int16:
        return 6
    return 5 if case.options.get("batch_dims") else by_type(**_GATHER_VERSIONS)(case)


def _has_something_to_gather(point: Point) -> bool:
    rank, axis = point["rank"], point["axis"]
    return bool(-rank <= axis < rank and axes.shape(point)[axis])


GATHER = Operator(
    name="GATHER",
    operands=(2, 2),
    options_table="GatherOptions",
    version=_gather_version,
    reference=_gather,
    accuracy=BIT_EXACT,
    axes=(
        *movement.data_axes(),
        axes.ranks(1)._replace(when=_has_something_to_gather),
        movement.FEW_SIZES,
        movement.positions()._replace(when=_has_something_to_gather),
        Axis(
            "batch_dims",
            (0, 1, 2),
            lambda point: point["batch_dims"] <= point["axis"] % point["rank"],
        ),
        Axis("lookups", tuple(_LOOKUPS)),
        Axis("index_type", ("int32", "int64", "int16")),
        Axis("constant", ("none", "data", "indices")),
    ),
    draft=_gather_draft,
    onnx=[OnnxMapping("Gather", _gather_from_onnx)],
    rewrites=[rewrites.int32_parameters(1)],
)

GATHER_ND = Operator(
    name="GATHER_ND",
    operands=(2, 2),
    options_table="GatherNdOptions",
    version=_gather_nd_version,
    reference=_gather_nd,
    accuracy=BIT_EXACT,
    axes=(
        axes.types("float32", "int32", "int64", *axes.QUANTISED, "bool", "float16"),
        axes.ranks(1, first=2)._replace(when=_has_something_to_index),
        axes.sizes(),
        Axis("depth", (1, 2, 3, 4), _has_something_to_index),
        Axis("lookups", tuple(_LOOKUPS)),
        axes.INDEX_TYPE,
        Axis("constant", ("none", "data", "indices")),
        axes.quantisations("unit"),
        axes.values(),
        axes.INVOKES,
    ),
    draft=_gather_nd_draft,
    onnx=[OnnxMapping("GatherND", _gather_nd_from_onnx)],
    rewrites=[
        rewrites.Rewrite("written as RESHAPE and GATHER", _as_gather),
        rewrites.int32_parameters(1),
    ],
)

OPERATORS = (GATHER, GATHER_ND)
