"""Convolutions: for each place of a window, the sum of its pixels times their weights."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from delegate import limits
from delegate.case import Array, Case, Tolerance
from delegate.errors import require
from delegate.operators.accuracy import Accuracy
from delegate.operators.shared import movement, numerics, weighted, windows
from delegate.operators.shared.weighted import Operands, Sums
from delegate.operators.shared.windows import Window

# The integer sum's width, which does not change the real result.
SUM_TYPE = "quantized_bias_type"


class Convolution(NamedTuple):
    """A case, once it is known to be valid."""

    operands: Operands
    sums: Sums
    terms: int
    # Whether Winograd's method may compute it.
    tiled: bool = False


def _operands(case: Case, rank: int, channel_axis: int, source: int = 0) -> Operands:
    """The bias follows the data and the filter."""
    data, filter = case.operands[source], case.operands[1]
    windows.require_rank(data, rank, "an image")
    windows.require_rank(filter, rank, "a filter")
    require(filter.data.size, "the filter is empty")
    if filter.quantisation and np.size(filter.quantisation.scale) > 1:
        scales = (filter.quantisation.axis, np.size(filter.quantisation.scale))
        wanted = (channel_axis, filter.data.shape[channel_axis])
        require(scales == wanted, "a filter has one scale, or one for each output channel")
    return Operands(data, filter, case.input(max(source, 1) + 1))


def _grouped(data: Array, filter: Array, window: Window) -> Array:
    """The filter is [*kernel, groups, a group's channels in, a group's channels out]."""
    *kernel, groups, depth, width = filter.shape
    seen = window.over(data)
    places = seen.shape[: data.ndim - 1]
    windows.check_work((*places, groups * width), math.prod(kernel) * depth)
    sums = np.zeros((math.prod(places), groups, width))
    for tap in np.ndindex(*kernel):
        pixels = seen[(..., *tap)].reshape(len(sums), groups, depth)
        if depth == 1:
            sums += pixels * filter[tap][:, 0]
        else:
            sums += (pixels.swapaxes(0, 1) @ filter[tap]).swapaxes(0, 1)
    return sums.reshape(*places, groups * width)


def conv_2d(case: Case) -> Convolution:
    """The filter is [out, height, width, in]. With fewer `in` than the image, it is grouped."""
    operands = _operands(case, 4, 0)
    count, height, width, depth = operands.weights.data.shape
    window = windows.of(case, (height, width), SUM_TYPE)
    groups, rest = divmod(operands.source.data.shape[-1], depth)
    require(groups and not rest and not count % groups, "the channels make no equal groups")

    def sums(data: Array, filter: Array) -> Array:
        by_group = filter.reshape(groups, -1, height, width, depth)
        return _grouped(data, by_group.transpose(2, 3, 0, 4, 1), window)

    tiled = height * width > 1 == max(*window.strides, *window.dilations)
    return Convolution(operands, sums, height * width * depth, tiled)


def depthwise(case: Case) -> Convolution:
    """The filter is [1, height, width, out], and each input channel makes as many outputs."""
    operands = _operands(case, 4, 3)
    one, height, width, count = operands.weights.data.shape
    window = windows.of(case, (height, width), "depth_multiplier")
    channels = operands.source.data.shape[-1]
    require(one == 1 and channels and not count % channels, "the filter does not fit the channels")
    # Since TFLite 2.2 the option is redundant, and may be left at 0.
    stated = movement.option(case, "depth_multiplier")
    require(stated in (0, count // channels), f"the shapes contradict depth_multiplier={stated}")

    def sums(data: Array, filter: Array) -> Array:
        return _grouped(data, filter.reshape(height, width, channels, 1, -1), window)

    return Convolution(operands, sums, height * width)


def conv_3d(case: Case) -> Convolution:
    """The filter is [depth, height, width, in, out]."""
    operands = _operands(case, 5, 4)
    shape = operands.weights.data.shape
    window = windows.of(case, shape[:3])
    require(operands.source.data.shape[-1] == shape[3], "the filter does not fit the channels")

    def sums(data: Array, filter: Array) -> Array:
        return _grouped(data, filter[:, :, :, None], window)

    return Convolution(operands, sums, math.prod(shape[:4]))


def transposed(case: Case) -> Convolution:
    """Each pixel goes back to the window from which CONV_2D would have made it."""
    require(len(case.operands) > 2, "TRANSPOSE_CONV takes a shape, a filter and an image")
    operands = _operands(case, 4, 0, source=2)
    count, height, width, depth = operands.weights.data.shape
    window = windows.of(case, (height, width), SUM_TYPE, dilated=False)
    batch, rows, columns, channels = operands.source.data.shape
    shape = tuple(movement.vector(case.operands[0], "the output's shape", 4))
    require(channels == depth, "the filter does not fit the channels")
    require(
        (shape[0], *window.positions(shape[1:3]), shape[3]) == (batch, rows, columns, count)
        and min(rows, columns) > 0,
        f"no convolution of {list(shape)} by this filter gives the input's shape",
    )
    windows.check_work((batch, rows, columns, count), height * width * depth)
    (top, bottom), (left, right) = window.margins(shape[1:3])
    padded = (batch, top + shape[1] + bottom, left + shape[2] + right, count)
    limits.check_tensor(padded, 4)

    def sums(data: Array, filter: Array) -> Array:
        canvas, (down, across) = np.zeros(padded), window.strides
        for y, x in np.ndindex(height, width):
            canvas[:, y::down, x::across][:, :rows, :columns] += data @ filter[:, y, x].T
        return canvas[:, top : top + shape[1], left : left + shape[2]]

    return Convolution(operands, sums, transposed_terms(window, depth))


def transposed_terms(window: Window, channels: int) -> int:
    pairs = zip(window.kernel, window.strides, strict=True)
    return channels * math.prod(-(-taps // stride) for taps, stride in pairs)


def reference_for(read: Callable[[Case], Convolution]) -> Callable[[Case], Array]:
    def reference(case: Case) -> Array:
        found = read(case)
        return weighted.result(case, found.operands, found.sums)

    return reference


def accuracy_for(read: Callable[[Case], Convolution]) -> Accuracy:
    def tolerance(case: Case) -> Tolerance:
        found = read(case)
        return weighted.tolerance(found.operands, found.sums, found.terms, (1, 2) * found.tiled)

    def activated_nans(case: Case) -> Array | None:
        """A fused activation may keep a NaN or clamp it."""
        (source, filter, _), sums, *_ = read(case)
        if numerics.activation(case) == "NONE" or np.isfinite(source.data).all():
            return None
        with np.errstate(all="ignore"):
            return np.asarray(np.isnan(sums(numerics.real(source), numerics.real(filter))))

    return Accuracy(weighted.REASON, tolerance, activated_nans, lambda case: read(case).terms)
