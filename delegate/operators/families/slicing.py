"""Operators that cut a box out of a tensor."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from delegate.case import Array, Case, Shape, Tensor
from delegate.errors import InvalidCase, Unsupported, require
from delegate.operators import rewrites
from delegate.operators.accuracy import BIT_EXACT
from delegate.operators.entry import Operator, by_type
from delegate.operators.onnx.lowering import Lowered, OnnxMapping, OnnxNode
from delegate.operators.shared import axes, movement
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.draw import Draw
from delegate.operators.shared.movement import Patterns

# What NumPy takes between square brackets.
Index: TypeAlias = tuple[Any, ...]
# The start and the size in each dimension.
Box: TypeAlias = list[tuple[int, int]]

_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def _inner(extent: int) -> tuple[int, int]:
    """Without the first element and, if two are still left, without the last."""
    start = int(extent > 1)
    return start, extent - start - (extent > 3)


def _whole(shape: Shape) -> Box:
    return [(0, extent) for extent in shape]


_BOXES: Patterns[Box] = Patterns(
    "box",
    {
        "inner": lambda shape: [*map(_inner, shape)],
        "whole": _whole,
        "first_axis": lambda shape: [_inner(shape[0]), *_whole(shape[1:])],
        "last_axis": lambda shape: [*_whole(shape[:-1]), _inner(shape[-1])],
        "to_end": lambda shape: [(extent // 2, -1) for extent in shape],
        "first_element": lambda shape: [(0, 1)] * len(shape) if all(shape) else None,
        "last_element": lambda shape: [(n - 1, 1) for n in shape] if all(shape) else None,
        "empty": lambda shape: [*_whole(shape[:-1]), (shape[-1] // 2, 0)],
    },
)


def _slice(case: Case) -> Array:
    data = movement.source(case)
    starts = movement.vector(case.operands[1], "begin", data.ndim)
    sizes = movement.vector(case.operands[2], "size", data.ndim)
    index = []
    for start, size, extent in zip(starts, sizes, data.shape, strict=True):
        stop = extent if size == -1 else start + size
        if not 0 <= start <= stop <= extent:
            raise InvalidCase(f"{sizes} elements from {starts} leave shape {list(data.shape)}")
        index.append(slice(start, stop))
    return np.array(data[tuple(index)], order="C")


def _slice_draft(point: Point, draw: Draw) -> Case:
    data = movement.drawn(point, draw, axes.shape(point))
    starts, sizes = zip(*_BOXES[point], strict=True)
    return Case("SLICE", [data, draw.parameter(starts), draw.parameter(sizes)], [data])


def _slice_version(case: Case) -> int:
    by_rank = 5 if case.operands[0].data.ndim > 4 else 1
    return max(by_rank, by_type(uint32=6, int16=4, int8=2)(case))


def _slice_merged(form: rewrites.Form, axis: int) -> rewrites.Form | None:
    """Two dimensions can be one if all of the inner one is taken."""
    if form.output[axis + 1] != form.shape[axis + 1]:
        return None
    begin = form.parameters[0]
    fewer = [*begin[:axis], begin[axis] * form.shape[axis + 1], *begin[axis + 2 :]]
    return form.merged(axis, fewer, rewrites.merged(form.output, axis))


def _halved_parameters(case: Case) -> Iterator[Case]:
    """A box must move and narrow before the data around it can go."""
    for position, tensor in enumerate(case.operands[1:3], 1):
        inputs = list(case.inputs)
        for values in (np.sign(tensor.data), np.fix(tensor.data / 2)):
            inputs[position] = movement.with_values(tensor, values)
            yield replace(case, inputs=list(inputs))


def _span(start: int, size: int, extent: int, stride: int) -> slice:
    """These elements, from either end."""
    if stride > 0:
        return slice(start, start + size, stride)
    return slice(start + size - 1, start - 1 if start else -extent - 1, stride)


def _spans(shape: Shape, stride: int) -> Index:
    return tuple(_span(*_inner(extent), extent, stride) for extent in shape)


def _strided(rule: Callable[[Shape, int], Index | None]) -> Callable[[Any], Index | None]:
    def index_for(given: tuple[Shape, int]) -> Index | None:
        index = rule(*given)
        has_stride = any(isinstance(entry, slice) for entry in index or ())
        return index if has_stride or given[1] == 1 else None

    return index_for


_INDEX_RULES: dict[str, Callable[[Shape, int], Index | None]] = {
    "inner": _spans,
    "whole": lambda shape, step: tuple(_span(0, n, n, step) for n in shape),
    "negative": lambda shape, step: tuple(
        slice(-n, -1, step) if step > 0 else slice(-1, -n, step) for n in shape
    ),
    "beyond": lambda shape, step: (
        (slice(-99, 99, step) if step > 0 else slice(99, -99, step),) * len(shape)
    ),
    "empty": lambda shape, step: (*_spans(shape[:-1], step), slice(1, 1, step)),
    "open": lambda shape, step: (slice(None, None, step),) * len(shape),
    "open_begin": lambda shape, step: tuple(slice(None, s.stop, step) for s in _spans(shape, step)),
    "open_end": lambda shape, step: tuple(slice(s.start, None, step) for s in _spans(shape, step)),
    "first_axis_only": lambda shape, step: _spans(shape[:1], step),
    "shrink_first": lambda shape, step: (
        (shape[0] // 2, *_spans(shape[1:], step)) if shape[0] else None
    ),
    "shrink_last": lambda shape, step: (*_spans(shape[:-1], step), -1) if shape[-1] else None,
    "shrink_all": lambda shape, step: tuple(n // 2 for n in shape) if all(shape) else None,
    "ellipsis": lambda shape, step: (..., *_spans(shape[-1:], step)),
    "new_axis": lambda shape, step: (None, *_spans(shape, step)) if len(shape) < 5 else None,
}
_INDICES: Patterns[Index] = Patterns(
    "index",
    {name: _strided(rule) for name, rule in _INDEX_RULES.items()},
    lambda point: (axes.shape(point), point["stride"]),
)


def _strided_slice(case: Case) -> Array:
    data = movement.source(case)
    begins = movement.vector(case.operands[1], "begin")
    ends = movement.vector(case.operands[2], "end", len(begins))
    strides = movement.vector(case.operands[3], "strides", len(begins))
    masks = [movement.option(case, name) for name in _MASKS]
    is_offset = movement.option(case, "offset")
    if is_offset and (any(masks) or len(begins) < data.ndim):
        raise Unsupported("TFLite defines offset only with an entry for each axis and no masks")
    index: list[Any] = []
    for bit, (begin, end, stride) in enumerate(zip(begins, ends, strides, strict=True)):
        open_begin, open_end, ellipsis, new_axis, shrink = (mask >> bit & 1 for mask in masks)
        require(stride, "a stride cannot be 0")
        if ellipsis or new_axis:
            index.append(... if ellipsis else None)
        elif shrink:
            require(stride > 0, "an axis that shrinks needs a positive stride")
            index.append(0 if open_begin else begin)
        else:
            end = begin + end if is_offset else end
            index.append(slice(None if open_begin else begin, None if open_end else end, stride))
    return np.array(data[tuple(index)], order="C")


def _encoded(entry: Any) -> tuple[tuple[int, int, int], tuple[bool, ...]]:
    """An entry's begin, end and stride, and its bit in each mask."""
    if isinstance(entry, slice):
        # A masked bound is 1, so a kernel that reads it is not right by luck.
        begin, end = (1 if bound is None else bound for bound in (entry.start, entry.stop))
        return (begin, end, entry.step), (entry.start is None, entry.stop is None, *[False] * 3)
    if isinstance(entry, int):
        return (entry, entry + 1, 1), (*[False] * 4, True)
    return (0, 0, 1), (False, False, entry is ..., entry is None, False)


def _strided_slice_draft(point: Point, draw: Draw) -> Case:
    data = movement.drawn(point, draw, axes.shape(point))
    numbers, flags = zip(*map(_encoded, _INDICES[point]), strict=True)
    begins, ends, strides = np.array(numbers).T.tolist()
    options: dict[str, int] = {
        name: sum(flag << bit for bit, flag in enumerate(column))
        for name, column in zip(_MASKS, zip(*flags, strict=True), strict=True)
        if any(column)
    }
    if point["end"] == "offset":
        ends, options["offset"] = np.subtract(ends, begins), True
    inputs = [data, *map(draw.parameter, (begins, ends, strides))]
    return Case("STRIDED_SLICE", inputs, [data], options)


def _strided_slice_version(case: Case) -> int:
    if case.options.get("offset"):
        return 8
    by_masks = 6 if case.options.get("ellipsis_mask") or case.options.get("new_axis_mask") else 1
    by_rank = 4 if case.operands[0].data.ndim > 4 else 1
    return max(by_masks, by_rank, by_type(uint32=7, bool=3, int8=2)(case))


def _clamped(start: int, end: int, step: int, extent: int) -> range:
    """The positions that ONNX takes along one axis."""
    require(step, "a step cannot be 0")
    start, end = (bound + extent if bound < 0 else bound for bound in (start, end))
    if step > 0:
        taken = range(min(max(start, 0), extent), min(max(end, 0), extent), step)
    else:
        taken = range(min(max(start, 0), extent - 1), min(max(end, -1), extent - 1), step)
    # Where a step is never taken it says nothing, and it may be too large for int32.
    first = taken[0] if taken else 0
    return taken if len(taken) > 1 else range(first, first + len(taken))


def _onnx_slice(node: OnnxNode) -> tuple[Tensor, list[range]]:
    names = ("starts", "ends", "axes", "steps")
    operands = movement.optional_operands(node, 1, 5)
    starts, ends, listed, steps = (
        movement.listed(node, name, operand, since=10)
        for name, operand in zip(names, operands, strict=True)
    )
    if starts is None or ends is None:
        raise InvalidCase("starts or ends is missing")
    [data] = node.operands(1)
    shape = data.data.shape
    listed = movement.dimensions(range(len(starts)) if listed is None else listed, len(shape))
    steps = [1] * len(starts) if steps is None else steps
    require(len(starts) == len(ends) == len(listed) == len(steps), "the lists differ in length")
    taken = [range(extent) for extent in shape]
    for axis, start, end, step in zip(listed, starts, ends, steps, strict=True):
        taken[axis] = _clamped(start, end, step, shape[axis])
    node.record("bounds clamped and stated for every axis")
    return node.moved(data)[0], taken


def _slice_from_onnx(node: OnnxNode) -> Lowered:
    data, taken = _onnx_slice(node)
    if any(span.step != 1 for span in taken):
        raise Unsupported("SLICE has no steps")
    begin = movement.constant(node, [span.start for span in taken], "bounds")
    return [data, begin, movement.constant(node, [*map(len, taken)], "bounds")], {}


def _strided_slice_from_onnx(node: OnnxNode) -> Lowered:
    data, taken = _onnx_slice(node)
    begins, strides = [span.start for span in taken], [span.step for span in taken]
    # An end of -1 would count from the far end.
    ends = [s.stop if s.stop >= 0 else -n - 1 for s, n in zip(taken, data.data.shape, strict=True)]
    return [data, *[movement.constant(node, row, "bounds") for row in (begins, ends, strides)]], {}


OPERATORS = (
    Operator(
        name="SLICE",
        operands=(3, 3),
        options_table="SliceOptions",
        version=_slice_version,
        reference=_slice,
        accuracy=BIT_EXACT,
        axes=(
            *movement.data_axes(),
            axes.ranks(1, 5),
            axes.sizes(),
            _BOXES.axis,
            axes.INDEX_TYPE,
            axes.PARAMETERS,
            movement.CONSTANT,
        ),
        draft=_slice_draft,
        shrink=_halved_parameters,
        onnx=[OnnxMapping("Slice", _slice_from_onnx, clashes=True)],
        rewrites=[rewrites.int32_parameters(1, 2), rewrites.rank_4(_slice_merged, 2)],
    ),
    Operator(
        name="STRIDED_SLICE",
        operands=(4, 4),
        options_table="StridedSliceOptions",
        version=_strided_slice_version,
        reference=_strided_slice,
        accuracy=BIT_EXACT,
        axes=(
            *movement.data_axes(),
            axes.ranks(1, 5),
            movement.FEW_SIZES,
            _INDICES.axis,
            Axis("stride", (1, 2, -1, -3)),
            Axis(
                "end",
                ("position", "offset"),
                lambda point: point["index"] == "inner" and point["stride"] > 0,
            ),
            axes.PARAMETERS,
            movement.CONSTANT,
        ),
        draft=_strided_slice_draft,
        shrink=_halved_parameters,
        onnx=[OnnxMapping("Slice", _strided_slice_from_onnx)],
    ),
)
