"""Operators that change or report a shape and leave the elements in their order."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from delegate import limits
from delegate.case import Array, Case, Shape, Tensor
from delegate.errors import InvalidCase, Unsupported, require
from delegate.operators.accuracy import BIT_EXACT, EXACT, Accuracy
from delegate.operators.entry import Operator
from delegate.operators.onnx.lowering import Lowered, OnnxMapping, OnnxNode
from delegate.operators.shared import axes, movement
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.draw import Draw
from delegate.operators.shared.movement import Patterns

_TARGETS: Patterns[Shape] = Patterns(
    "target",
    {
        "matrix": lambda shape: (math.prod(shape[-1:]), math.prod(shape[:-1])),
        "flat": lambda shape: (math.prod(shape),),
        "same": lambda shape: shape,
        "reversed": lambda shape: shape[::-1],
        "higher": lambda shape: (1, *shape) if len(shape) < 6 else None,
        "inferred": lambda shape: (-1,),
        "inferred_first": lambda shape: (-1, math.prod(shape[:-1])),
        "inferred_last": lambda shape: (math.prod(shape[:-1]), -1),
        "scalar": lambda shape: () if math.prod(shape) == 1 else None,
    },
)
# The input's shape and the dimensions to remove. With none listed, every 1 goes.
_SQUEEZES: Patterns[tuple[Shape, Shape]] = Patterns(
    "squeeze",
    {
        "first": lambda shape: ((1, *shape), (0,)),
        "last": lambda shape: ((*shape, 1), (len(shape),)),
        "second": lambda shape: ((shape[0], 1, *shape[1:]), (1,)) if shape else None,
        "negative": lambda shape: ((*shape, 1), (-1,)),
        "both": lambda shape: ((1, *shape, 1), (len(shape) + 1, 0)),
        "one_of_two": lambda shape: ((1, *shape, 1), (0,)) if shape else None,
        "unlisted": lambda shape: ((1, *shape, 1), ()),
        "unchanged": lambda shape: None if 1 in shape else (shape, ()),
    },
)
_SHAPE_TYPES = {"INT32": np.int32, "INT64": np.int64}


def _resolved(target: Sequence[int], size: int) -> list[int]:
    known = math.prod(extent for extent in target if extent != -1)
    shape = [size // known if extent == -1 and known else extent for extent in target]
    if target.count(-1) > 1 or min(shape, default=0) < 0 or math.prod(shape) != size:
        raise InvalidCase(f"{size} elements cannot take the shape {list(target)}")
    limits.check_tensor(shape, 1)
    return shape


def _target(case: Case) -> list[int]:
    """TFLite reads the option unless there is an operand that is a vector of int32."""
    for operand in case.operands[1:]:
        if operand.data.ndim == 1 and operand.type == "int32":
            return movement.vector(operand, "the shape")
        require("new_shape" in case.options, f"the shape must be a vector of int32, not {operand}")
    target = movement.wholes(case.options.get("new_shape", ()), "new_shape")
    return [] if target == [0] else target  # How old models spell a scalar.


def _reshape(case: Case) -> Array:
    data = movement.source(case)
    return data.reshape(_resolved(_target(case), data.size))


def _reshape_draft(point: Point, draw: Draw) -> Case:
    data, target = movement.drawn(point, draw, axes.shape(point)), _TARGETS[point]
    inputs = [data] if point["form"] == "option" else [data, draw.parameter(target)]
    options = {} if point["form"] == "operand" else {"new_shape": target}
    return Case("RESHAPE", inputs, [data], options)


def _form_fits(point: Point) -> bool:
    is_constant = point["parameters"] == "constant"
    return point["form"] == "both" or (is_constant and _TARGETS.get(point) != (0,))


def _inferred_targets(case: Case) -> Iterator[Case]:
    """With an inferred extent and no other above 1, the data can shrink on its own."""
    data, *operands = case.operands
    target = _target(case)
    for rank in range(1, len(target) + 1):
        simpler = (*[1] * (rank - 1), -1)
        inputs = [data, *[movement.with_values(operand, simpler) for operand in operands]]
        yield replace(case, inputs=inputs, options=dict.fromkeys(case.options, simpler))


def _as_reshape(node: OnnxNode, data: Tensor, target: Sequence[int]) -> Lowered:
    _resolved(target, data.data.size)
    return [*node.moved(data), movement.constant(node, target, "shape")], {}


def _reshape_from_onnx(node: OnnxNode) -> Lowered:
    [operand] = movement.optional_operands(node, 1, 2)
    [data], target = node.operands(1), movement.listed(node, "shape", operand, since=5)
    node.take("consumed_inputs", None)  # A hint about memory in opset 1.
    if target is None:
        raise InvalidCase("the shape is missing")
    if not node.take("allowzero", 0) and 0 in target:
        shape = data.data.shape
        require(0 not in target[len(shape) :], "a 0 in the shape has no extent to copy")
        node.record("zeros in the shape replaced by the input's extents")
        target = [extent or shape[axis] for axis, extent in enumerate(target)]
    return _as_reshape(node, data, target)


def _flatten_from_onnx(node: OnnxNode) -> Lowered:
    [data], axis = node.operands(1), movement.whole(node.take("axis", 1), "axis")
    shape = data.data.shape
    require(abs(axis) <= len(shape), f"axis {axis} is out of range for rank {len(shape)}")
    node.record("Flatten written as a reshape")
    return _as_reshape(node, data, [math.prod(shape[:axis]), math.prod(shape[axis:])])


def _identity_from_onnx(node: OnnxNode) -> Lowered:
    [data] = node.operands(1)
    node.record("Identity written as a reshape")
    return _as_reshape(node, data, data.data.shape)


def _onnx_axes(node: OnnxNode) -> tuple[Tensor, list[int] | None]:
    [operand] = movement.optional_operands(node, 1, 2)
    return node.operands(1)[0], movement.listed(node, "axes", operand, since=13)


def _onnx_new_axes(node: OnnxNode) -> tuple[Tensor, list[int]]:
    data, listed = _onnx_axes(node)
    if listed is None:
        raise InvalidCase("the axes are missing")
    movement.dimensions(listed, data.data.ndim + len(listed))
    return data, listed


def _unsqueeze_as_reshape(node: OnnxNode) -> Lowered:
    data, listed = _onnx_new_axes(node)
    node.record("Unsqueeze written as a reshape")
    return _as_reshape(node, data, np.expand_dims(data.data, tuple(listed)).shape)


def _unsqueeze_from_onnx(node: OnnxNode) -> Lowered:
    data, listed = _onnx_new_axes(node)
    if len(listed) != 1:
        raise Unsupported("EXPAND_DIMS adds exactly one dimension")
    return [*node.moved(data), movement.constant(node, listed[0], "axis")], {}


def _squeeze(case: Case) -> Array:
    data = movement.source(case)
    listed = movement.wholes(case.options.get("squeeze_dims", ()), "squeeze_dims")
    removed = {movement.dimension(axis, data.ndim) for axis in listed}
    if any(data.shape[axis] != 1 for axis in removed):
        raise InvalidCase(f"axes {listed} of shape {list(data.shape)} are not all of extent 1")
    return data.squeeze(tuple(removed) or None)


def _squeeze_draft(point: Point, draw: Draw) -> Case:
    shape, removed = _SQUEEZES[point]
    data = movement.drawn(point, draw, shape)
    return Case("SQUEEZE", [data], [data], {"squeeze_dims": removed})


def _squeeze_from_onnx(node: OnnxNode) -> Lowered:
    data, listed = _onnx_axes(node)
    if listed == [] and 1 in data.data.shape:
        raise Unsupported("with an empty list of axes, TFLite removes every dimension of extent 1")
    if listed is None:
        return node.moved(data), {}
    node.record("axes stored as an option")
    return node.moved(data), {"squeeze_dims": tuple(listed)}


def _expand_dims(case: Case) -> Array:
    data, axis = movement.source(case), movement.scalar(case.operands[1], "the axis")
    axis = movement.dimension(axis, data.ndim + 1)
    return data.reshape(*data.shape[:axis], 1, *data.shape[axis:])


def _expand_dims_draft(point: Point, draw: Draw) -> Case:
    data = movement.drawn(point, draw, axes.shape(point))
    axis = point["axis"] if point["form"] == "scalar" else [point["axis"]]
    return Case("EXPAND_DIMS", [data, draw.parameter(axis)], [data])


def _shape(case: Case) -> Array:
    out_type = case.options.get("out_type")
    require(out_type in _SHAPE_TYPES, "out_type must be INT32 or INT64")
    return np.array(case.operands[0].data.shape, _SHAPE_TYPES[str(out_type)])


def _shape_draft(point: Point, draw: Draw) -> Case:
    data, out_type = movement.drawn(point, draw, axes.shape(point)), point["out_type"]
    return Case("SHAPE", [data], [draw.output(type=out_type)], {"out_type": out_type.upper()})


def _shape_from_onnx(node: OnnxNode) -> Lowered:
    [data] = node.operands(1)
    shape = data.data.shape
    if shape[node.take("start", 0) : node.take("end", None)] != shape:
        raise Unsupported("TFLite's SHAPE gives the whole shape, never a part of it")
    # ONNX demands int64, but ONNX Runtime Web's files expect int32.
    is_narrow = any(output.type == "int32" for output in node.outputs)
    return [data], {"out_type": node.take("out_type", "INT32" if is_narrow else "INT64")}


OPERATORS = (
    Operator(
        name="RESHAPE",
        operands=(1, 2),
        options_table="ReshapeOptions",
        reference=_reshape,
        accuracy=BIT_EXACT,
        axes=(
            *movement.data_axes(),
            axes.ranks(),
            axes.sizes(),
            _TARGETS.axis,
            Axis("form", ("operand", "option", "both"), _form_fits),
            axes.PARAMETERS,
            movement.CONSTANT,
        ),
        draft=_reshape_draft,
        shrink=_inferred_targets,
        onnx=[
            OnnxMapping("Reshape", _reshape_from_onnx, clashes=True),
            OnnxMapping("Flatten", _flatten_from_onnx),
            OnnxMapping("Identity", _identity_from_onnx),
            OnnxMapping("Unsqueeze", _unsqueeze_as_reshape),
        ],
    ),
    Operator(
        name="SQUEEZE",
        operands=(1, 1),
        options_table="SqueezeOptions",
        reference=_squeeze,
        accuracy=BIT_EXACT,
        axes=(
            *movement.data_axes(),
            axes.ranks(0, 4, first=2),
            axes.sizes(),
            _SQUEEZES.axis,
            movement.CONSTANT,
        ),
        draft=_squeeze_draft,
        onnx=[OnnxMapping("Squeeze", _squeeze_from_onnx)],
    ),
    Operator(
        name="EXPAND_DIMS",
        operands=(2, 2),
        options_table="ExpandDimsOptions",
        reference=_expand_dims,
        accuracy=BIT_EXACT,
        axes=(
            *movement.data_axes(),
            axes.ranks(0, 5, first=2),
            axes.sizes(),
            movement.positions(added=1),
            Axis("form", ("scalar", "vector")),
            axes.INDEX_TYPE,
            axes.PARAMETERS,
            movement.CONSTANT,
        ),
        draft=_expand_dims_draft,
        onnx=[OnnxMapping("Unsqueeze", _unsqueeze_from_onnx)],
    ),
    Operator(
        name="SHAPE",
        operands=(1, 1),
        options_table="ShapeOptions",
        reference=_shape,
        accuracy=Accuracy("exact: extents are integers", lambda case: EXACT),
        axes=(
            axes.types(*movement.TYPES),
            axes.ranks(),
            axes.sizes(),
            Axis("out_type", ("int32", "int64")),
            movement.CONSTANT,
            axes.INVOKES,
        ),
        draft=_shape_draft,
        onnx=[OnnxMapping("Shape", _shape_from_onnx)],
    ),
    Operator(
        name="RANK",
        operands=(1, 1),
        options_table="RankOptions",
        reference=lambda case: np.array(case.operands[0].data.ndim, np.int32),
        accuracy=Accuracy("exact: a rank is an integer", lambda case: EXACT),
        axes=(axes.types(*movement.TYPES), axes.ranks(), movement.CONSTANT, axes.INVOKES),
        draft=lambda point, draw: Case(
            "RANK", [movement.drawn(point, draw, (2,) * point["rank"])], [draw.output(type="int32")]
        ),
    ),
)
