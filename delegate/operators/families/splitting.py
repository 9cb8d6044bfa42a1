"""Operators that cut one tensor into several."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from delegate.case import Array, Case, Shape, Tensor
from delegate.errors import InvalidCase, Unsupported, require
from delegate.operators.accuracy import BIT_EXACT
from delegate.operators.entry import Operator, by_type
from delegate.operators.onnx.lowering import Lowered, OnnxMapping, OnnxNode
from delegate.operators.shared import axes, movement
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.draw import Draw
from delegate.operators.shared.movement import Patterns


def _extent(point: Point) -> int:
    shape = axes.shape(point)
    return int(shape[point["axis"] % len(shape)])


# A size of -1 stands for the extent given.
_SIZES: Patterns[Shape] = Patterns(
    "parts",
    {
        "unequal": lambda extent: (extent, extent + 1),
        "equal": lambda extent: (extent, extent),
        "single": lambda extent: (extent,),
        "three": lambda extent: (2, extent, 1),
        "inferred_first": lambda extent: (-1, 3),
        "inferred_last": lambda extent: (1, -1),
        "one_empty": lambda extent: (extent, 0, 1),
    },
    _extent,
)


def _count(case: Case, name: str) -> int:
    """How many outputs there are. A case that is being shrunk still lists those it once had."""
    count = movement.option(case, name)
    require(0 < count <= len(case.outputs), f"{name} is {count}, for {len(case.outputs)} outputs")
    return count


def _pieces(data: Array, sizes: Sequence[int], axis: int) -> list[Array]:
    if min(sizes, default=-1) < 0 or sum(sizes) != data.shape[axis]:
        raise InvalidCase(f"an extent of {data.shape[axis]} does not split into {list(sizes)}")
    bounds = itertools.pairwise([0, *itertools.accumulate(sizes)])
    return [data[(*[slice(None)] * axis, slice(*pair))].copy() for pair in bounds]


def _axis(operand: Tensor, data: Array) -> int:
    return movement.dimension(movement.scalar(operand, "the axis"), data.ndim)


def _stretched(point: Point, draw: Draw, extent: int) -> Tensor:
    shape = list(axes.shape(point))
    shape[point["axis"]] = extent
    return movement.drawn(point, draw, tuple(shape))


def _split(case: Case) -> list[Array]:
    data, count = movement.source(case, 1), _count(case, "num_splits")
    axis = _axis(case.operands[0], data)
    return _pieces(data, [data.shape[axis] // count] * count, axis)


def _split_draft(point: Point, draw: Draw) -> Case:
    count = point["parts"]
    data = _stretched(point, draw, _extent(point) * count)
    inputs = [draw.parameter(point["axis"]), data]
    return Case("SPLIT", inputs, [data] * count, {"num_splits": count})


def _smaller_splits(case: Case) -> Iterator[Case]:
    operand, data = case.operands
    axis, count = _axis(operand, data.data), movement.option(case, "num_splits")
    size = data.data.shape[axis] // count
    fewer = [(parts, size) for parts in movement.shorter(count)]
    for parts, length in fewer + [(count, length) for length in movement.shorter(size)]:
        inputs = [operand, movement.part(data, axis, range(parts * length))]
        yield replace(case, inputs=inputs, options={"num_splits": parts})


def _sizes_and_axis(case: Case) -> tuple[list[int], int]:
    data, operand, axis_operand = case.operands
    axis = _axis(axis_operand, data.data)
    sizes = movement.vector(operand, "the sizes", _count(case, "num_splits"))
    if sizes.count(-1) == 1:
        sizes[sizes.index(-1)] = data.data.shape[axis] - sum(sizes) - 1
    return sizes, axis


def _split_v(case: Case) -> list[Array]:
    return _pieces(movement.source(case), *_sizes_and_axis(case))


def _split_v_draft(point: Point, draw: Draw) -> Case:
    sizes = _SIZES[point]
    data = _stretched(point, draw, sum(_extent(point) if size < 0 else size for size in sizes))
    inputs = [data, draw.parameter(sizes), draw.parameter(point["axis"], type="int32")]
    return Case("SPLIT_V", inputs, [data] * len(sizes), {"num_splits": len(sizes)})


def _smaller_sizes(case: Case) -> Iterator[Case]:
    data, operand, axis_operand = case.operands
    sizes, axis = _sizes_and_axis(case)
    fewer = [sizes[:count] for count in movement.shorter(len(sizes))]
    capped = [[min(size, most) for size in sizes] for most in movement.shorter(max(sizes))]
    for smaller in fewer + capped:
        kept = movement.part(data, axis, range(sum(smaller)))
        inputs = [kept, movement.with_values(operand, smaller), axis_operand]
        yield replace(case, inputs=inputs, options={"num_splits": len(smaller)})


def _onnx_split(node: OnnxNode) -> tuple[Tensor, list[int], Tensor]:
    """The data, the sizes and the axis."""
    [operand] = movement.optional_operands(node, 1, 2)
    [data], sizes = node.operands(1), movement.listed(node, "split", operand, since=13)
    axis = movement.whole(node.take("axis", 0), "axis")
    position = movement.dimension(axis, data.data.ndim)
    extent, count = data.data.shape[position], len(node.outputs)
    stated = node.take("num_outputs", None)
    require(count and stated in (None, count), f"num_outputs is {stated}, for {count} outputs")
    if sizes is None:
        # Only `num_outputs` allows a shorter last part.
        size = -(-extent // count)
        sizes = [size] * (count - 1) + [extent - size * (count - 1) if stated else size]
    require(len(sizes) == count, f"{len(sizes)} sizes for {count} outputs")
    _pieces(data.data, sizes, position)
    return node.moved(data)[0], sizes, movement.constant(node, axis, "axis")


def _split_from_onnx(node: OnnxNode) -> Lowered:
    data, sizes, axis = _onnx_split(node)
    if len(set(sizes)) > 1:
        raise Unsupported("SPLIT makes equal parts")
    return [axis, data], {"num_splits": len(sizes)}


def _split_v_from_onnx(node: OnnxNode) -> Lowered:
    data, sizes, axis = _onnx_split(node)
    return [data, movement.constant(node, sizes, "sizes"), axis], {"num_splits": len(sizes)}


def _unpack(case: Case) -> list[Array]:
    data, count = movement.source(case), _count(case, "num")
    axis = movement.dimension(movement.option(case, "axis"), data.ndim)
    require(count == data.shape[axis], f"num is {count}, for an extent of {data.shape[axis]}")
    return [data.take(index, axis) for index in range(count)]


def _unpack_draft(point: Point, draw: Draw) -> Case:
    data, count = movement.drawn(point, draw, axes.shape(point)), _extent(point)
    return Case("UNPACK", [data], [data] * count, {"num": count, "axis": point["axis"]})


def _fewer_unpacked(case: Case) -> Iterator[Case]:
    [data], axis = case.operands, movement.option(case, "axis")
    for count in movement.shorter(data.data.shape[axis]):
        inputs = [movement.part(data, axis, range(count))]
        yield replace(case, inputs=inputs, options={**case.options, "num": count})


OPERATORS = (
    Operator(
        name="SPLIT",
        operands=(2, 2),
        data_operand=1,
        options_table="SplitOptions",
        version=by_type(operand=1, int16=4, int32=3, int8=2),
        reference=_split,
        accuracy=BIT_EXACT,
        axes=(
            *movement.data_axes(without=("bool", "float16")),
            axes.ranks(1),
            axes.sizes(),
            movement.positions(),
            Axis("parts", (2, 1, 3, 7)),
            axes.PARAMETERS,
            movement.CONSTANT,
        ),
        draft=_split_draft,
        shrink=_smaller_splits,
        onnx=[OnnxMapping("Split", _split_from_onnx, clashes=True)],
    ),
    Operator(
        name="SPLIT_V",
        operands=(3, 3),
        options_table="SplitVOptions",
        version=by_type(int8=2),
        reference=_split_v,
        accuracy=BIT_EXACT,
        axes=(
            *movement.data_axes(without=("bool", "float16")),
            axes.ranks(1),
            movement.FEW_SIZES,
            movement.positions(),
            _SIZES.axis,
            axes.INDEX_TYPE,
            axes.PARAMETERS,
            movement.CONSTANT,
        ),
        draft=_split_v_draft,
        shrink=_smaller_sizes,
        onnx=[OnnxMapping("Split", _split_v_from_onnx)],
    ),
    Operator(
        name="UNPACK",
        operands=(1, 1),
        options_table="UnpackOptions",
        version=by_type(float16=5, int16=4, bool=3, int8=2, uint8=2),
        reference=_unpack,
        accuracy=BIT_EXACT,
        axes=(
            *movement.data_axes(without=("int64",)),
            axes.ranks(1),
            axes.sizes(empty=False),
            movement.positions(),
            movement.CONSTANT,
        ),
        draft=_unpack_draft,
        shrink=_fewer_unpacked,
    ),
)
