"""The window that convolutions and pools slide over an image, whose channels come last."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from delegate import limits
from delegate.case import Array, Case, Shape, Tensor
from delegate.errors import Unsupported, require
from delegate.operators.shared import movement
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.movement import Margins

_STRIDES = ("stride_d", "stride_h", "stride_w")
_DILATIONS = ("dilation_d_factor", "dilation_h_factor", "dilation_w_factor")
# The options that a smaller case may lower.
_COUNTS = (*_STRIDES, *_DILATIONS, "filter_height", "filter_width")
# A reference's work is the output's size times the window's. This many take some seconds.
_MOST_TERMS = 2**34


class Window(NamedTuple):
    """Each shape has an extent for the depth, if the image has one, the height and the width."""

    kernel: Shape
    strides: Shape
    dilations: Shape
    padding: str

    @property
    def spans(self) -> Shape:
        """From the first tap to the last."""
        pairs = zip(self.kernel, self.dilations, strict=True)
        return tuple((taps - 1) * dilation + 1 for taps, dilation in pairs)

    def positions(self, image: Shape) -> Shape:
        """How many places the window takes. SAME has one for each stride, whatever the kernel."""
        spans = self.spans if self.padding == "VALID" else (1,) * len(image)
        sides = zip(image, spans, self.strides, strict=True)
        return tuple((extent - span) // stride + 1 for extent, span, stride in sides)

    def margins(self, image: Shape) -> Margins:
        """The padding that those places need. An odd element goes after the image."""
        sides = zip(image, self.positions(image), self.strides, self.spans, strict=True)
        totals = [max((n - 1) * stride + span - extent, 0) for extent, n, stride, span in sides]
        return [(total // 2, total - total // 2) for total in totals]

    def over(self, data: Array, fill: float = 0) -> Array:
        """A view of what the window sees: [batch, *positions, channels, *kernel]."""
        image, rank = data.shape[1:-1], len(self.kernel)
        positions = self.positions(image)
        require(min(positions) > 0, f"a window of {list(self.spans)} exceeds the image")
        margins = [(0, 0), *self.margins(image), (0, 0)]
        seen: Array = sliding_window_view(
            movement.padded(data, margins, np.array(fill)), self.spans, tuple(range(1, rank + 1))
        )
        steps = (1, *self.strides, 1, *self.dilations)
        return seen[tuple(slice(None, None, step) for step in steps)]

    def options(self, *, dilated: bool = True) -> dict[str, Any]:
        rank = len(self.kernel)
        options = {
            "padding": self.padding,
            **dict(zip(_STRIDES[-rank:], self.strides, strict=True)),
        }
        if dilated:
            options.update(zip(_DILATIONS[-rank:], self.dilations, strict=True))
        return options


def of(case: Case, kernel: Shape, *others: str, dilated: bool = True) -> Window:
    """The case's window. `others` names the operator's options that are not about it."""
    rank = len(kernel)
    window = Window(
        kernel,
        tuple(movement.option(case, name) for name in _STRIDES[-rank:]),
        tuple(movement.whole(case.options.get(name, 1), name) for name in _DILATIONS[-rank:]),
        case.options.get("padding", "SAME"),
    )
    require_known(case, {*window.options(dilated=dilated), "fused_activation_function", *others})
    require(window.padding in ("SAME", "VALID"), f"padding cannot be {window.padding!r}")
    require(
        min(*kernel, *window.strides, *window.dilations) > 0,
        "a window's extents, strides and dilations must be positive; "
        "a stride or filter size that is left out is 0",
    )
    return window


def require_known(case: Case, names: Collection[str]) -> None:
    """An option that the reference ignored would make it judge another operator."""
    for name in case.options:
        if name not in names:
            raise Unsupported(f"unknown attribute {name!r}; {case.operator} has {sorted(names)}")


def require_rank(tensor: Tensor, rank: int, name: str) -> None:
    require(tensor.data.ndim == rank, f"{name} must have rank {rank}, not {tensor}")


def check_work(output: Shape, terms: int) -> None:
    """Refuse what would exhaust memory or time, before it starts."""
    limits.check_tensor(output, 4)
    if math.prod(output) * terms > _MOST_TERMS:
        raise Unsupported(f"{list(output)} results of {terms:,} terms each are too many to check")


# The sweep's axes. Extents are written as `3x5`, and `2` stands for `2x2`.


def extents(text: str, rank: int = 2) -> Shape:
    parts = tuple(map(int, text.split("x")))
    return parts * rank if len(parts) == 1 else parts


def at(point: Point, rank: int = 2) -> Window:
    kernel, strides = extents(point["kernel"], rank), extents(point["stride"], rank)
    return Window(kernel, strides, extents(point.get("dilation", "1"), rank), point["padding"])


def padding(rank: int = 2) -> Axis:
    def fits(point: Point) -> bool:
        return min(at(point, rank).positions(extents(point["image"], rank))) > 0

    return Axis("padding", ("SAME", "VALID"), fits)


BATCH = Axis("batch", (1, 3))
# One side is odd and one even, so that a stride of 2 pads them differently.
IMAGE = Axis("image", ("7x8", "1x1", "2x3", "18x13"))
STRIDE = Axis("stride", ("1", "2", "2x1", "1x3", "4"))
# Around the 4, 8 and 16 lanes of a 128-bit vector.
CHANNELS = Axis("channels", (5, 1, 3, 4, 8, 16, 17, 33))
# The only axes that vary a layer of a real network, each of whose cases is slow.
_FREE_IN_LAYERS = ("type", "weights", "activation")


class Layers:
    """The axis `layer`: sizes from real networks, as Compute Library picks its method by size."""

    def __init__(self, **layers: Mapping[str, Any]) -> None:
        self._layers = {"small": {}, **layers}

    def beside(self, *others: Axis) -> tuple[Axis, ...]:
        fixed = [axis for axis in others if axis.name not in _FREE_IN_LAYERS]

        def when(point: Point) -> bool:
            return all(point[axis.name] == axis.values[0] for axis in fixed)

        return (*others, Axis("layer", tuple(self._layers), when))

    def applied(self, point: Point) -> Point:
        return {**point, **self._layers[point["layer"]]}


def smaller_options(case: Case) -> Iterator[Case]:
    """For shrinking: lower strides, dilations and pool sizes."""
    for name in _COUNTS:
        for value in movement.shorter(case.options.get(name, 1)):
            yield replace(case, options={**case.options, name: value})
