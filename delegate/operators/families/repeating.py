"""Operators that repeat their input."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from delegate import limits
from delegate.case import Array, Case, Shape, Tensor
from delegate.errors import InvalidCase, require
from delegate.operators import rewrites
from delegate.operators.accuracy import BIT_EXACT
from delegate.operators.entry import Operator, by_type
from delegate.operators.onnx.lowering import Lowered, OnnxMapping, OnnxNode
from delegate.operators.shared import axes, movement, numerics
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.draw import Draw
from delegate.operators.shared.movement import Patterns

# For rank 6; a lower rank takes the last ones.
_MULTIPLES = {
    "mixed": (1, 2, 1, 2, 3, 2),
    "ones": (1, 1, 1, 1, 1, 1),
    "twos": (2, 2, 2, 2, 2, 2),
    "inner": (1, 1, 1, 1, 1, 3),
    "outer": (2, 1, 2, 1, 3, 1),
    "many": (1, 1, 1, 1, 1, 17),
    "zero": (1, 1, 1, 1, 2, 0),
}
# The input's shape, from the output's.
_SOURCES: Patterns[Shape] = Patterns(
    "source",
    {
        "last_is_1": lambda shape: (*shape[:-1], 1),
        "first_is_1": lambda shape: (1, *shape[1:]),
        "same": lambda shape: shape,
        "ones": lambda shape: (1,) * len(shape),
        "alternating": lambda shape: tuple(1 if axis % 2 else n for axis, n in enumerate(shape)),
        "scalar": lambda shape: (),
        "vector": lambda shape: shape[-1:],
        "lower": lambda shape: shape[1:],
    },
)


def _tile(case: Case) -> Array:
    source, operand = case.operands
    numerics.require_same_quantisation(source, *case.outputs)
    data, multiples = source.data, numerics.integers(operand, "multiples")
    if multiples.shape != (data.ndim,):
        raise InvalidCase(f"rank {data.ndim} needs {data.ndim} multiples, not {operand}")
    counts = multiples.tolist()
    if min(counts, default=0) < 0:
        raise InvalidCase(f"a multiple is negative: {counts}")
    shape = [extent * count for extent, count in zip(data.shape, counts, strict=True)]
    limits.check_tensor(shape, data.itemsize)
    # TFLite loops over the multiples even when the result is empty.
    limits.check_tensor(counts, 1)
    return np.tile(data, counts)


def _tile_draft(point: Point, draw: Draw) -> Case:
    data = draw.tensor(axes.shape(point), constant=point["constant"] == "data")
    multiples = _MULTIPLES[point["multiples"]][6 - point["rank"] :]
    return Case("TILE", [data, draw.parameter(multiples)], [data])


def _tile_from_onnx(node: OnnxNode) -> Lowered:
    data, multiples = node.operands(2)
    return [*node.moved(data), node.parameter(multiples, "multiples")], {}


def _broadcast_to(case: Case) -> Array:
    data, shape = movement.source(case), movement.extents(case.operands[1], "the shape")
    limits.check_tensor(shape, data.itemsize)
    pairs = zip(reversed(data.shape), reversed(shape), strict=False)
    if data.ndim > len(shape) or any(extent not in (1, wanted) for extent, wanted in pairs):
        raise InvalidCase(f"shape {list(data.shape)} does not broadcast to {shape}")
    return np.full(shape, data)


def _broadcast_to_draft(point: Point, draw: Draw) -> Case:
    data = movement.drawn(point, draw, _SOURCES[point])
    return Case("BROADCAST_TO", [data, draw.parameter(axes.shape(point))], [data])


def _smaller_targets(case: Case) -> Iterator[Case]:
    """An extent of the target shrinks together with the data's."""
    data, operand = case.operands
    shape = operand.data.tolist()
    for axis, extent in enumerate(shape, -len(shape)):
        is_shared = data.data.ndim >= -axis and data.data.shape[axis] == extent
        for length in movement.shorter(extent):
            target = list(shape)
            target[axis] = length
            kept = movement.part(data, axis, range(length)) if is_shared else data
            yield replace(case, inputs=[kept, movement.with_values(operand, target)])


def _expand_from_onnx(node: OnnxNode) -> Lowered:
    data, operand = node.operands(2)
    given = movement.extents(operand, "the shape")
    limits.check_tensor(given, 1)
    shape = numerics.broadcast_shape(data, Tensor(np.broadcast_to(False, given)))
    if list(shape) != given:
        node.record("shape broadcast against the input's")
    return [*node.moved(data), movement.constant(node, shape, "shape")], {}


def _fill(case: Case) -> Array:
    shape, value = movement.extents(case.operands[0], "the shape"), movement.source(case, 1)
    require(value.ndim == 0, f"the value must be a scalar, not of shape {list(value.shape)}")
    limits.check_tensor(shape, value.itemsize)
    return np.full(shape, value)


def _fill_draft(point: Point, draw: Draw) -> Case:
    value = draw.tensor((), constant=point["value"] == "constant")
    return Case("FILL", [draw.parameter(axes.shape(point)), value], [value])


def _smaller_fills(case: Case) -> Iterator[Case]:
    operand, value = case.operands
    for most in movement.shorter(int(operand.data.max(initial=0))):
        yield replace(
            case, inputs=[movement.with_values(operand, operand.data.clip(0, most)), value]
        )


def _fill_from_onnx(node: OnnxNode) -> Lowered:
    [shape], value = node.operands(1), node.take("value", np.zeros(1, np.float32))
    require(
        isinstance(value, np.ndarray) and value.size == 1, "value must be a tensor of one element"
    )
    [moved] = node.moved(Tensor(value.reshape(())))
    node.record("value stored as a constant")
    return [node.parameter(shape, "shape"), replace(moved, constant=True)], {}


def _tile_merged(form: rewrites.Form, axis: int) -> rewrites.Form | None:
    multiples = list(form.parameters[0])
    return form.merged(axis, multiples) if multiples.pop(axis + 1) == 1 else None


TILE = Operator(
    name="TILE",
    operands=(2, 2),
    options_table="TileOptions",
    version=by_type(int8=3),
    reference=_tile,
    accuracy=BIT_EXACT,
    axes=(
        axes.types("float32", "int32", "int64", *axes.QUANTISED, "bool", "float16"),
        axes.ranks(first=2),
        axes.sizes(),
        Axis("multiples", tuple(_MULTIPLES), lambda point: point["rank"] > 0),
        axes.INDEX_TYPE,
        axes.PARAMETERS,
        Axis("constant", ("none", "data"), lambda point: point["invokes"] == 1),
        axes.quantisations("unit"),
        axes.values(),
        axes.INVOKES,
    ),
    draft=_tile_draft,
    onnx=[OnnxMapping("Tile", _tile_from_onnx)],
    rewrites=[rewrites.int32_parameters(1), rewrites.rank_4(_tile_merged)],
)

BROADCAST_TO = Operator(
    name="BROADCAST_TO",
    operands=(2, 2),
    options_table="BroadcastToOptions",
    version=by_type(2, int8=3, int16=3),
    reference=_broadcast_to,
    accuracy=BIT_EXACT,
    axes=(
        *movement.data_axes(),
        axes.ranks(1),
        axes.sizes(),
        _SOURCES.axis,
        axes.INDEX_TYPE,
        axes.PARAMETERS,
        movement.CONSTANT,
    ),
    draft=_broadcast_to_draft,
    shrink=_smaller_targets,
    onnx=[OnnxMapping("Expand", _expand_from_onnx)],
)

FILL = Operator(
    name="FILL",
    operands=(2, 2),
    data_operand=1,
    options_table="FillOptions",
    version=by_type(operand=1, float16=4, int16=3, int8=3, bool=2),
    reference=_fill,
    accuracy=BIT_EXACT,
    axes=(
        axes.types(*movement.TYPES),
        axes.ranks(),
        axes.sizes(),
        Axis("value", ("constant", "runtime")),
        axes.INDEX_TYPE,
        axes.PARAMETERS,
        axes.quantisations("unit"),
        axes.values(),
        axes.INVOKES._replace(when=lambda point: point["value"] == "runtime"),
    ),
    draft=_fill_draft,
    shrink=_smaller_fills,
    onnx=[OnnxMapping("ConstantOfShape", _fill_from_onnx)],
)

OPERATORS = (TILE, BROADCAST_TO, FILL)
