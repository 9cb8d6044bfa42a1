"""What the operators that only move data have in common."""

import functools
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

from delegate import limits
from delegate.case import Array, Case, Shape, Tensor
from delegate.errors import InvalidCase
from delegate.operators.onnx.lowering import OnnxNode
from delegate.operators.shared import axes, numerics
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.draw import Draw

Value = TypeVar("Value")
# How many elements come before and after, in each dimension.
Margins: TypeAlias = list[tuple[int, int]]

TYPES = ("float32", "int32", "int64", *axes.QUANTISED, "bool", "float16")
# For operators with so many other axes that every size would make too many cases.
FEW_SIZES = axes.sizes()._replace(values=(5, 0, 1, 4, 16, 17, 67))
CONSTANT = Axis("constant", ("none", "data"), lambda point: point["invokes"] == 1)


def data_axes(*, without: Iterable[str] = ()) -> tuple[Axis, ...]:
    """The axes that concern only the data. `without` names the types that TFLite's kernel lacks."""
    return (
        axes.types(*[name for name in TYPES if name not in without]),
        axes.quantisations("unit"),
        axes.values(),
        axes.INVOKES,
    )


def positions(*, added: int = 0) -> Axis:
    """The dimension that an operator works along, at a rank raised by `added`."""
    return Axis(
        "axis",
        (0, 1, 2, 3, -1, -2),
        lambda point: -point["rank"] - added <= point["axis"] < point["rank"] + added,
    )


class Patterns(Generic[Value]):
    """An axis whose values are rules that make an operator's parameters, usually from a shape.

    A rule gives no case where it returns None or what an earlier rule returns.
    """

    def __init__(
        self,
        name: str,
        rules: Mapping[str, Callable[[Any], Value | None]],
        given: Callable[[Point], Hashable] = axes.shape,
    ) -> None:
        self._rules, self._given = rules, given
        self._distinct = functools.cache(self._apply)
        self.axis = Axis(name, tuple(rules), lambda point: point[name] in self._all(point))

    def __getitem__(self, point: Point) -> Value:
        return self._all(point)[point[self.axis.name]]

    def get(self, point: Point) -> Value | None:
        return self._all(point).get(point[self.axis.name])

    def _all(self, point: Point) -> dict[str, Value]:
        return self._distinct(self._given(point))

    def _apply(self, given: Hashable) -> dict[str, Value]:
        made: dict[str, Value] = {}
        for name, rule in self._rules.items():
            value = rule(given)
            if value is not None and value not in made.values():
                made[name] = value
        return made


def drawn(point: Point, draw: Draw, shape: Shape) -> Tensor:
    """The data operand, as `CONSTANT` wants it."""
    return draw.tensor(shape, constant=point["constant"] == "data")


def source(case: Case, position: int = 0) -> Array:
    """The data to be moved."""
    tensor = case.operands[position]
    numerics.require_same_quantisation(tensor, *case.outputs)
    return tensor.data


def zero(tensor: Tensor) -> int:
    """The stored value that stands for zero."""
    return whole(tensor.quantisation.zero_point, "the zero point") if tensor.quantisation else 0


def whole(value: Any, name: str) -> int:
    if not isinstance(value, (int, np.integer)):
        raise InvalidCase(f"{name} must be an integer, not {value!r}")
    return int(value)


def wholes(values: Any, name: str) -> list[int]:
    if not isinstance(values, (list, tuple, np.ndarray)):
        raise InvalidCase(f"{name} must be a list of integers, not {values!r}")
    return [whole(value, f"each of {name}") for value in values]


def option(case: Case, name: str) -> int:
    """An integer option. The schema's default is 0 for all of these."""
    return whole(case.options.get(name, 0), name)


def vector(tensor: Tensor, name: str, length: int | None = None) -> list[int]:
    data = numerics.integers(tensor, name)
    if data.ndim != 1 or length not in (None, data.size):
        count = "" if length is None else f" of {length}"
        raise InvalidCase(f"{name} must be a vector{count}, not {tensor}")
    return list(data.tolist())


def scalar(tensor: Tensor, name: str) -> int:
    if tensor.data.size != 1:
        raise InvalidCase(f"{name} must be one integer, not {tensor}")
    return int(numerics.integers(tensor, name).item())


def extents(tensor: Tensor, name: str) -> list[int]:
    values = vector(tensor, name)
    if min(values, default=0) < 0:
        raise InvalidCase(f"{name} cannot be negative: {values}")
    return values


def dimension(axis: int, rank: int) -> int:
    """An axis, counted from the start."""
    if not -rank <= axis < rank:
        raise InvalidCase(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def dimensions(listed: Iterable[int], rank: int) -> list[int]:
    found = [dimension(axis, rank) for axis in listed]
    if len(set(found)) < len(found):
        raise InvalidCase(f"an axis is repeated: {found}")
    return found


def margins(tensor: Tensor, name: str, rank: int) -> Margins:
    pairs = numerics.integers(tensor, name)
    if pairs.shape != (rank, 2):
        raise InvalidCase(f"{name} must have the shape [{rank}, 2], not {list(pairs.shape)}")
    if min(pairs.ravel().tolist(), default=0) < 0:
        raise InvalidCase(f"{name} cannot be negative: {pairs.tolist()}")
    return [(before, after) for before, after in pairs.tolist()]


def padded_shape(data: Array, around: Margins) -> list[int]:
    shape = [extent + sum(pair) for extent, pair in zip(data.shape, around, strict=True)]
    limits.check_tensor(shape, data.itemsize)
    return shape


def padded(data: Array, around: Margins, value: Array | int) -> Array:
    result = np.full(padded_shape(data, around), value, data.dtype)
    starts = [before for before, _ in around]
    result[tuple(slice(at, at + n) for at, n in zip(starts, data.shape, strict=True))] = data
    return result


def constant(node: OnnxNode, values: Any, name: str) -> Tensor:
    """An operand made from numbers that ONNX holds in another form."""
    node.record(f"{name} stored as a constant")
    return Tensor(np.array(values, np.int32), constant=True)


def optional_operands(node: OnnxNode, required: int, most: int) -> list[Tensor | None]:
    """The inputs after the required ones, with None for those omitted."""
    inputs = node.inputs
    if not required <= len(inputs) <= most or None in inputs[:required]:
        raise InvalidCase(f"the operator takes {required} to {most} operands")
    node.inputs = inputs[:required]
    return [*inputs[required:], *[None] * (most - len(inputs))]


def listed(node: OnnxNode, name: str, operand: Tensor | None, since: int) -> list[int] | None:
    """Integers that were an attribute until the opset `since` made them an operand."""
    if node.opset >= since:
        if name in node.attributes:
            raise InvalidCase(f"{name} is an operand from opset {since} on, not an attribute")
        return None if operand is None else vector(operand, name)
    if operand is not None:
        raise InvalidCase(f"{name} is an attribute before opset {since}, not an operand")
    values = node.take(name, None)
    return None if values is None else wholes(values, name)


def with_values(tensor: Tensor, values: Any) -> Tensor:
    """For shrinking: a parameter with other numbers."""
    return replace(tensor, data=np.array(values, tensor.data.dtype), second=None)


def part(tensor: Tensor, axis: int, kept: int | range) -> Tensor:
    """For shrinking: a tensor without one dimension, or with a shorter one."""
    second = None if tensor.second is None else np.asarray(tensor.second.take(kept, axis))
    return replace(tensor, data=tensor.data.take(kept, axis), second=second)


def shorter(extent: int) -> list[int]:
    return sorted({length for length in (1, 2, extent // 2, extent - 1) if 0 < length < extent})
