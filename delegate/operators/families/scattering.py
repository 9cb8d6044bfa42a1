"""SCATTER_ND, which adds updates into a tensor of zeros."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from delegate import limits
from delegate.case import Array, Case, Quantisation, Tensor, Tolerance
from delegate.errors import InvalidCase, Unsupported, require
from delegate.operators.accuracy import EXACT, Accuracy, by_output
from delegate.operators.entry import Operator
from delegate.operators.onnx.lowering import Lowered, OnnxMapping, OnnxNode
from delegate.operators.shared import axes, movement, numerics
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.draw import Draw
from delegate.operators.shared.movement import Patterns

# The places that are written, out of so many, in the shape of the indices.
_PLACES: Patterns[list[int] | list[list[int]]] = Patterns(
    "places",
    {
        "alternate": lambda count: [*range(count - 1, -1, -2)],
        "all": lambda count: [*range(count)],
        "one": lambda count: [count // 2] if count else None,
        "none": lambda count: [],
        "twice": lambda count: [*range(0, count, 2)] * 2,
        "matrix": lambda count: [[n + 1, n] for n in range(0, count - 1, 2)],
    },
    lambda point: math.prod(axes.shape(point)[: point["depth"]]),
)


def _coordinates(indices: Array, shape: list[int]) -> tuple[Array, ...]:
    if not indices.ndim or not 1 <= indices.shape[-1] <= len(shape):
        raise InvalidCase(f"indices of shape {list(indices.shape)} into shape {shape}")
    outside = (indices < 0) | (indices >= shape[: indices.shape[-1]])
    if outside.any():
        culprit = indices[outside.any(axis=-1)][0].tolist()
        raise InvalidCase(f"index {culprit} is out of range for shape {shape}")
    return tuple(indices[..., axis] for axis in range(indices.shape[-1]))


def _scatter_nd(case: Case) -> Array:
    indices, updates = numerics.integers(case.operands[0], "indices"), movement.source(case, 1)
    shape = movement.extents(case.operands[2], "the shape")
    limits.check_tensor(shape, updates.itemsize)
    if movement.zero(case.operands[1]):
        raise Unsupported("TFLite's SCATTER_ND adds stored values, so the zero point must be 0")
    coordinates = _coordinates(indices, shape)
    wanted = [*indices.shape[:-1], *shape[len(coordinates) :]]
    if list(updates.shape) != wanted:
        raise InvalidCase(f"updates must have the shape {wanted}, not {list(updates.shape)}")
    result = np.zeros(shape, updates.dtype)
    np.add.at(result, coordinates, updates)
    return result


def _has_repeats(indices: Array) -> bool:
    rows = indices.reshape(-1, indices.shape[-1])
    return len(np.unique(rows, axis=0)) < len(rows)


def _tolerance(case: Case) -> Tolerance:
    return by_output(quantised=EXACT)(case) if _has_repeats(case.operands[0].data) else EXACT


def _draft(point: Point, draw: Draw) -> Case:
    shape, depth, places = axes.shape(point), point["depth"], np.array(_PLACES[point], np.int32)

    def located(flat: Array) -> Array:
        steps = [max(math.prod(shape[axis + 1 : depth]), 1) for axis in range(depth)]
        return np.asarray(flat[..., None] // steps % shape[:depth], np.int32)

    is_constant = point["constant"] == "indices"
    moves = point["invokes"] == 2 and not is_constant
    second = located(places + 1) if moves else None
    indices = Tensor(located(places), constant=is_constant, second=second)
    # Two of these add up without overflow.
    updates = draw.tensor(
        (*places.shape, *shape[depth:]),
        whole=(-60, 60),
        type=point["type"].removeprefix("q"),
        constant=point["constant"] == "updates",
    )
    if axes.is_quantised(point):
        updates = replace(updates, quantisation=Quantisation(0.5))
    return Case("SCATTER_ND", [indices, updates, draw.parameter(shape)], [updates])


def _smaller_targets(case: Case) -> Iterator[Case]:
    """An extent of the target takes the indices or the updates with it."""
    indices, updates, operand = case.operands
    shape, depth = operand.data.tolist(), indices.data.shape[-1]
    for axis, extent in enumerate(shape):
        for length in movement.shorter(extent):
            target = [*shape[:axis], length, *shape[axis + 1 :]]
            inputs = [indices, updates, movement.with_values(operand, target)]
            if axis < depth:
                inputs[0] = movement.with_values(indices, indices.data % target[:depth])
            else:
                inputs[1] = movement.part(updates, axis - len(shape), range(length))
            yield replace(case, inputs=inputs)
    for axis, extent in enumerate(indices.data.shape[:-1]):
        for length in movement.shorter(extent):
            fewer = [movement.part(tensor, axis, range(length)) for tensor in (indices, updates)]
            yield replace(case, inputs=[*fewer, operand])


def _from_onnx(node: OnnxNode) -> Lowered:
    base, operand, updates = node.operands(3)
    reduction, shape = node.take("reduction", "none"), list(base.data.shape)
    if any(base.data.tobytes()):
        raise Unsupported("ONNX scatters into a given tensor, and TFLite only into zeros")
    if reduction not in ("none", "add"):
        raise Unsupported(f"TFLite adds its updates, and has no reduction {reduction!r}")
    numerics.require_same_type(base, updates)
    indices = node.int32(operand, "indices").data
    require(indices.ndim and indices.shape[-1] <= len(shape), "the indices do not fit the data")
    indices = node.from_end(indices, shape[: indices.shape[-1]])
    _coordinates(indices, shape)
    if _has_repeats(indices):
        require(reduction == "add", "without a reduction, an index cannot be repeated")
        if updates.type == "float16":
            raise Unsupported("TFLite cannot add updates in float16")
    node.record("a base tensor of zeros replaced by its shape")
    return [Tensor(indices), *node.moved(updates), movement.constant(node, shape, "shape")], {}


OPERATORS = (
    Operator(
        name="SCATTER_ND",
        operands=(3, 3),
        data_operand=1,
        options_table="ScatterNdOptions",
        reference=_scatter_nd,
        accuracy=Accuracy(
            "exact; Arm's float32 rule where an index repeats, as the order of a sum is free",
            _tolerance,
        ),
        axes=(
            axes.types("float32", "int32", "int64", "qint8", "quint8", "bool"),
            axes.ranks(1, first=2),
            axes.sizes(),
            Axis("depth", (1, 2, 3, 4), lambda point: point["depth"] <= point["rank"]),
            _PLACES.axis,
            axes.PARAMETERS,
            Axis("constant", ("none", "indices", "updates")),
            axes.values("large", "special"),
            axes.INVOKES,
        ),
        draft=_draft,
        shrink=_smaller_targets,
        onnx=[OnnxMapping("ScatterND", _from_onnx)],
    ),
)
