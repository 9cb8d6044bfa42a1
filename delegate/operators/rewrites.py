"""Other ways to write a node that give the same bits, for `repair`. An entry lists its own."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from delegate.case import Shape
from delegate.graph.replacement import Replacement, only_if
from delegate.operators.onnx.lowering import fits

# Accelerators' libraries are written for tensors of up to this rank.
_COMMON_RANK = 4


class Form(NamedTuple):
    """The shapes of a node's data and output, and the values of its parameters as lists."""

    shape: Shape
    output: Shape
    parameters: list[Any]

    def merged(self, axis: int, *parameters: Any) -> "Form":
        """Where the output's dimensions are the data's."""
        return Form(merged(self.shape, axis), merged(self.output, axis), list(parameters))


# The form in which a dimension and the next are one, if any parameters then say the same.
Merge: TypeAlias = Callable[[Form, int], Form | None]


class Rewrite(NamedTuple):
    name: str
    # Fills in the replacement. Raises NotApplicable.
    apply: Callable[[Replacement], None]


def merged(shape: Shape, axis: int) -> Shape:
    return (*shape[:axis], shape[axis] * shape[axis + 1], *shape[axis + 2 :])


def _shapes(edit: Replacement) -> list[Shape]:
    return [edit.spec(number).shape for number in edit.node.inputs]


def _with_shapes(edit: Replacement, shapes: list[Shape]) -> None:
    """For a node whose operands broadcast."""
    only_if(shapes != _shapes(edit))
    operands = list(map(edit.reshaped, edit.node.inputs, shapes))
    edit.keep_reshaped(operands, np.broadcast_shapes(*shapes))


def _of_equal_rank(shapes: list[Shape]) -> list[Shape]:
    rank = max(map(len, shapes))
    return [(1,) * (rank - len(shape)) + shape for shape in shapes]


def _scalars_as_vectors(edit: Replacement) -> None:
    _with_shapes(edit, [shape or (1,) for shape in _shapes(edit)])


def _equal_ranks(edit: Replacement) -> None:
    only_if((shapes := _of_equal_rank(_shapes(edit))) != _shapes(edit))
    edit.keep(list(map(edit.reshaped, edit.node.inputs, shapes)), edit.node.outputs)


def _fewer_dimensions(edit: Replacement) -> None:
    shapes = _of_equal_rank(_shapes(edit))
    only_if(len(shapes[0]) > _COMMON_RANK)
    while len(whole := np.broadcast_shapes(*shapes)) > _COMMON_RANK:
        # An operand must have both dimensions in full, or be repeated along both.
        fitting = [
            axis
            for axis in range(len(whole) - 1)
            if all(s[axis : axis + 2] in (whole[axis : axis + 2], (1, 1)) for s in shapes)
        ]
        only_if(fitting)
        shapes = [merged(shape, fitting[0]) for shape in shapes]
    _with_shapes(edit, shapes)


_RANK_4 = "dimensions merged to rank 4"
EQUAL_RANKS = Rewrite("operands given equal ranks", _equal_ranks)
# For elementwise operators, by their number of operands.
UNARY = (Rewrite("scalars given rank 1", _scalars_as_vectors), Rewrite(_RANK_4, _fewer_dimensions))
BINARY = (*UNARY, EQUAL_RANKS)


def int32_parameters(*positions: int) -> Rewrite:
    """For the operands that are indices, counts or extents."""

    def apply(edit: Replacement) -> None:
        inputs = list(edit.node.inputs)
        for position in positions:
            only_if(edit.spec(inputs[position]).element == "int64")
            only_if(fits(values := edit.values(inputs[position]), np.int32))
            inputs[position] = edit.constant(values)
        edit.keep(inputs, edit.node.outputs)

    return Rewrite("int64 parameters stored as int32", apply)


def rank_4(merge: Merge, count: int = 1) -> Rewrite:
    """For a node whose data is followed by `count` constants that describe its dimensions."""

    def apply(edit: Replacement) -> None:
        data, *others = edit.node.inputs
        parameters = [edit.values(number).tolist() for number in others[:count]]
        form = Form(edit.spec(data).shape, edit.spec(edit.node.outputs[0]).shape, parameters)
        only_if(len(form.shape) > _COMMON_RANK and math.prod(form.shape))
        while len(form.shape) > _COMMON_RANK:
            fewer = [each for axis in range(len(form.shape) - 1) if (each := merge(form, axis))]
            only_if(fewer)
            form = fewer[0]
        operands = [edit.reshaped(data, form.shape), *map(edit.constant, form.parameters)]
        edit.keep_reshaped([*operands, *others[count:]], form.output)

    return Rewrite(_RANK_4, apply)
