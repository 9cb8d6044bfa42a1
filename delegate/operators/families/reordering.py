"""Operators that put the same elements in another order."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from delegate.case import Array, Case, Shape
from delegate.operators import rewrites
from delegate.operators.accuracy import BIT_EXACT
from delegate.operators.entry import Operator, by_type
from delegate.operators.onnx.lowering import Lowered, OnnxMapping, OnnxNode
from delegate.operators.shared import axes, movement
from delegate.operators.shared.axes import Point
from delegate.operators.shared.draw import Draw
from delegate.operators.shared.movement import Patterns


def _in_order(point: Point) -> Shape:
    return tuple(range(point["rank"]))


_PERMUTATIONS: Patterns[Shape] = Patterns(
    "permutation",
    {
        "reversed": lambda order: order[::-1],
        "identity": lambda order: order,
        "swap_inner": lambda order: order[:-2] + order[-2:][::-1],
        "swap_outer": lambda order: order[:2][::-1] + order[2:],
        "first_to_last": lambda order: order[1:] + order[:1],
        "last_to_first": lambda order: order[-1:] + order[:-1],
        "channels_first": lambda order: order[:1] + order[1:][-1:] + order[1:-1],
        "channels_last": lambda order: order[:1] + order[2:] + order[1:2],
        "interleaved": lambda order: order[::2] + order[1::2],
        "negative": lambda order: tuple(-1 - axis for axis in order),
    },
    _in_order,
)
_REVERSALS: Patterns[Shape] = Patterns(
    "axes",
    {
        "last": lambda order: order[-1:],
        "first": lambda order: order[:1],
        "second": lambda order: order[1:2] or None,
        "negative": lambda order: (-1,),
        "inner": lambda order: order[-2:],
        "all": lambda order: order,
        "descending": lambda order: order[:2][::-1],
    },
    _in_order,
)


def _permutation(case: Case) -> list[int]:
    data, operand = case.operands
    rank = data.data.ndim
    return movement.dimensions(movement.vector(operand, "the permutation", rank), rank)


def _transpose(case: Case) -> Array:
    return movement.source(case).transpose(_permutation(case)).copy()


def _transpose_draft(point: Point, draw: Draw) -> Case:
    data = movement.drawn(point, draw, axes.shape(point))
    return Case("TRANSPOSE", [data, draw.parameter(_PERMUTATIONS[point])], [data])


def _rank_fits(point: Point) -> bool:
    """On a scalar TFLite's kernel leaves its arrays and may hang. One case is enough to show it."""
    return bool(point["rank"] or point == TRANSPOSE.base | {"rank": 0})


def _transpose_version(case: Case) -> int:
    data = case.operands[0].data
    if data.ndim > 5:
        return 8 if data.ndim > 6 else 6
    return max(4 if data.ndim > 4 else 1, by_type(int16=5, bool=3, int8=2)(case))


def _transpose_from_onnx(node: OnnxNode) -> Lowered:
    [data] = node.operands(1)
    rank = data.data.ndim
    order = movement.wholes(node.take("perm", [*reversed(range(rank))]), "perm")
    movement.dimensions(order, rank)
    return [*node.moved(data), movement.constant(node, order, "perm")], {}


def _fewer_dimensions(case: Case) -> Iterator[Case]:
    """The axes that remain are numbered anew."""
    data, operand = case.operands
    listed = movement.dimensions(operand.data.tolist(), data.data.ndim)
    for gone in np.flatnonzero(data.data.shape).tolist():
        rest = [axis - (axis > gone) for axis in listed if axis != gone]
        inputs = [movement.part(data, gone, 0), movement.with_values(operand, rest)]
        if rest:
            yield replace(case, inputs=inputs)


def _reverse(case: Case) -> Array:
    data = movement.source(case)
    listed = movement.dimensions(movement.vector(case.operands[1], "the axes"), data.ndim)
    return np.array(np.flip(data, tuple(listed)), order="C")


def _reverse_draft(point: Point, draw: Draw) -> Case:
    data = movement.drawn(point, draw, axes.shape(point))
    return Case("REVERSE_V2", [data, draw.parameter(_REVERSALS[point])], [data])


def _transpose_merged(form: rewrites.Form, axis: int) -> rewrites.Form | None:
    """Two dimensions can be one if they stay together."""
    order = [each % len(form.shape) for each in form.parameters[0]]
    if order.index(axis + 1) != order.index(axis) + 1:
        return None
    shape = rewrites.merged(form.shape, axis)
    fewer = [each - (each > axis) for each in order if each != axis + 1]
    return rewrites.Form(shape, tuple(shape[each] for each in fewer), [fewer])


def _reverse_merged(form: rewrites.Form, axis: int) -> rewrites.Form | None:
    chosen = {each % len(form.shape) for each in np.ravel(form.parameters[0]).tolist()}
    fewer = sorted({each - (each > axis) for each in chosen})
    return form.merged(axis, fewer) if (axis in chosen) == (axis + 1 in chosen) else None


TRANSPOSE: Operator = Operator(
    name="TRANSPOSE",
    operands=(2, 2),
    options_table="TransposeOptions",
    version=_transpose_version,
    reference=_transpose,
    accuracy=BIT_EXACT,
    axes=(
        *movement.data_axes(),
        axes.ranks()._replace(when=_rank_fits),
        axes.sizes(),
        _PERMUTATIONS.axis,
        axes.PARAMETERS,
        movement.CONSTANT,
    ),
    draft=_transpose_draft,
    shrink=_fewer_dimensions,
    onnx=[OnnxMapping("Transpose", _transpose_from_onnx, clashes=True)],
    rewrites=[rewrites.rank_4(_transpose_merged)],
)

REVERSE_V2 = Operator(
    name="REVERSE_V2",
    operands=(2, 2),
    options_table="ReverseV2Options",
    version=by_type(int8=3, bool=2),
    reference=_reverse,
    accuracy=BIT_EXACT,
    axes=(
        *movement.data_axes(),
        axes.ranks(1),
        axes.sizes(),
        _REVERSALS.axis,
        axes.PARAMETERS,
        movement.CONSTANT,
    ),
    draft=_reverse_draft,
    shrink=_fewer_dimensions,
    rewrites=[rewrites.rank_4(_reverse_merged)],
)

OPERATORS = (TRANSPOSE, REVERSE_V2)
