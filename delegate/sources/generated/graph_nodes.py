"""A node for a tensor that is already there, drafted by its operator's own entry."""

import functools
import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from delegate.case import Array, Case, Quantisation, Shape, Tensor
from delegate.errors import Unsupported, require
from delegate.operators import registry
from delegate.operators.accuracy import BIT_EXACT
from delegate.operators.entry import Operator
from delegate.operators.shared import numerics
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.draw import SPAN, Draw, Span, fitted
from delegate.sources.generated import graph_choices

Item = TypeVar("Item")

_MOST_ELEMENTS, _USUAL_RANK = 4096, 4
# The largest real value of each result lies here.
_MAGNITUDES = (0.01, 1000.0)
# Floats are moved by this share of their largest value, and quantised values by one step.
_NUDGE = 2.0**-14
# How many times larger a node may make that error.
_MOST_GAIN = 16


class Dice:
    """Python promises the same numbers in every release only for `random()`."""

    def __init__(self, seed: str) -> None:
        self._random = random.Random(seed).random

    def chance(self, share: float) -> bool:
        return self._random() < share

    def pick(self, items: Sequence[Item]) -> Item:
        return items[int(self._random() * len(items))]

    def draw(self, type: str) -> Draw:
        return Draw(self.key(), {"type": type})

    def key(self) -> str:
        return str(int(self._random() * 2**32))


class _DrawFor(Draw):
    """Gives a draft the existing tensor as its first. What would have had that one's quantisation
    gets the existing one's."""

    def __init__(self, key: str, point: Point, source: Tensor) -> None:
        super().__init__(key, point)
        self._source = source
        self._replaced: Tensor | None = None
        self.output_is_free = False

    def tensor(self, shape: Shape, span: Span = SPAN, **form: Any) -> Tensor:
        drawn = super().tensor(shape, span, **form)
        if self._replaced:
            return self._following(drawn)
        self._replaced = drawn
        return self._source

    def output(self, span: Span = SPAN, *, type: str | None = None) -> Tensor:
        drawn = super().output(span, type=type)
        output = self._following(drawn)
        self.output_is_free = bool(output.quantisation) and output is drawn
        return output

    def _following(self, drawn: Tensor) -> Tensor:
        first = self._replaced
        if first and (drawn.type, drawn.quantisation) == (first.type, first.quantisation):
            return replace(drawn, quantisation=self._source.quantisation)
        return drawn


def takes(operator: str, type: str) -> bool:
    return any(axis.name == "type" and type in axis.values for axis in registry()[operator].axes)


def draft(operator: str, source: Tensor, dice: Dice) -> tuple[Case, bool]:
    """A case with `source` as its data, and whether its output's quantisation is ours to choose.

    It may well be invalid, which `answered` will say. Raises Unsupported.
    """
    entry = registry()[operator]
    try:
        point = _point(entry, source, dice)
        draw = _DrawFor(dice.key(), point, source)
        case = entry.draft(point, draw)
    except (LookupError, ValueError, ArithmeticError):  # No point of its own has such a shape.
        raise Unsupported(f"{operator} has no draft for {source}") from None
    has_state = any(tensor.variable for tensor in case.operands)
    require(not (has_state and source.quantisation), "its inner scales suit only its own data")
    inputs = list(case.inputs)
    inputs[entry.data_operand] = source
    return replace(case, operator=operator, inputs=inputs), draw.output_is_free


def _point(entry: Operator, source: Tensor, dice: Dice) -> Point:
    shape = source.data.shape
    point = entry.base | {"type": source.type, "shape": shape}
    extents = {"rank": len(shape), "size": shape[-1], "channels": shape[-1], "batch": shape[0]}
    if "size" not in point:
        extents["depth"] = shape[-1]
    point |= {name: value for name, value in extents.items() if isinstance(point.get(name), int)}
    if "image" in point:
        require(len(shape) == point["image"].count("x") + 3, "it is no image")
        point["image"] = "x".join(map(str, shape[1:-1]))
    for axis, values in _open_axes(entry.name):
        other = point | {axis.name: dice.pick(values)}
        point = other if axis.when is None or axis.when(other) else point
    if point.get("adjoint") in ("x", "both") and len(shape) > 1:
        point["depth"] = shape[-2]
    return point


@functools.cache
def _open_axes(operator: str) -> list[tuple[Axis, list[Any]]]:
    found = []
    for axis in sorted(registry()[operator].axes, key=lambda axis: axis.name):
        own = {str(value): value for value in axis.values}
        listed = graph_choices.AXES.get(f"{axis.name} of {operator}")
        words = (listed or graph_choices.AXES.get(axis.name, "")).split()
        if values := [own[word] for word in words if word in own]:
            found.append((axis, values))
    return found


def answered(case: Case, *, fit_output: bool) -> Case:
    """With its outputs, if they are worth a test. Raises Unsupported."""
    entry = registry()[case.operator]
    require(all(tensor.data.size for tensor in case.operands), "an operand is empty")
    highest_rank = max(_USUAL_RANK, *(tensor.data.ndim for tensor in case.operands))
    if fit_output:
        case = replace(case, outputs=[replace(case.outputs[0], quantisation=_fitting(case))])
    case = replace(case, outputs=entry.answers(case))
    for output in case.outputs:
        require(0 < output.data.size <= _MOST_ELEMENTS, "it is empty or large")
        require(output.data.ndim <= highest_rank, "few delegates take its rank")
        require(is_telling(output), "a fault could hide in its values")
    return case


def _fitting(case: Case) -> Quantisation:
    """As a converter calibrates: from what the node gives in floats."""
    values = numerics.real(case.operands[0])
    if case.operator != "QUANTIZE":
        inputs = [t and (_as_float(t) if t.quantisation else t) for t in case.inputs]
        floats = replace(case, inputs=inputs, outputs=[Tensor(np.empty(0, np.float32))])
        [values] = registry()[case.operator].evaluate(floats)
    require(values.size and is_telling(Tensor(values)), "no scale fits it")
    # Rounded, so that the last bits of a machine's libm do not reach the model.
    low, high = (float(f"{value:.2g}") for value in (values.min(), values.max()))
    return fitted.__wrapped__(case.outputs[0].type, (low, high))


def _as_float(tensor: Tensor) -> Tensor:
    return Tensor(numerics.real(tensor).astype(np.float32))


def is_telling(tensor: Tensor) -> bool:
    """Finite, of an ordinary size, and not much the same all over."""
    data = tensor.data
    lowest, highest = _MAGNITUDES
    if not lowest <= _largest(numerics.real(tensor)) <= highest:
        return False
    ends = np.count_nonzero(data == data.min()), np.count_nonzero(data == data.max())
    return bool(data.size < 4 or max(ends) <= 0.9 * data.size)


def _largest(values: Array) -> float:
    return float(np.abs(values.astype(np.float64)).max())


def is_steady(case: Case, computed: Sequence[int]) -> bool:
    """Whether rounding in the `computed` operands leaves the answer about as it is. That rules out
    ties in comparisons and FLOOR, and poles as in DIV and LOG."""
    entry = registry()[case.operator]
    if not computed or entry.accuracy is BIT_EXACT or case.operator == "DEQUANTIZE":
        return True
    for direction in (1, -1):
        inputs = [
            _nudged(tensor, position, direction) if tensor and position in computed else tensor
            for position, tensor in enumerate(case.inputs)
        ]
        try:
            moved = entry.evaluate(replace(case, inputs=inputs))
        except Unsupported:
            return False
        for output, data in zip(case.outputs, moved, strict=True):
            gap = _largest(data.astype(np.float64) - output.data)
            if not gap <= _MOST_GAIN * _rounding(output):
                return False
    return True


def _rounding(tensor: Tensor) -> float:
    if tensor.data.dtype.kind == "f":
        return _NUDGE * _largest(tensor.data)
    return 1 if tensor.quantisation else 0


def _nudged(tensor: Tensor, position: int, direction: int) -> Tensor:
    if not (step := _rounding(tensor)):
        return tensor
    data = tensor.data
    upwards = Draw(str(position), {}).tensor(data.shape, type="bool").data
    moved = data + np.where(upwards, step, -step) * direction
    if tensor.quantisation:
        moved = moved.clip(np.iinfo(data.dtype).min, np.iinfo(data.dtype).max)
    return replace(tensor, data=np.asarray(moved, data.dtype))
