"""Data for the sweep's cases.

Tensors are slices of fixed pools, at places that follow from the case's id. That is quicker than
a generator, and unlike NumPy's it gives the same numbers in every release and on every machine.
"""

import functools
import hashlib
import math
import zlib
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from delegate.case import Array, Quantisation, Shape, Tensor
from delegate.operators.shared.axes import Point

Span: TypeAlias = tuple[float, float]

# Lopsided, so that a zero point is neither zero nor the middle of its type.
SPAN: Span = (-3.0, 5.0)
_POOL_SIZE = 16411  # A prime, so that a long tensor's repeats line up with none of its rows.


class Draw:
    """Makes one case's tensors. It obeys the axes `type`, `values`, `quantisation`, `invokes`,
    `index_type` and `parameters`, where the operator has them."""

    def __init__(self, case_id: str, point: Point) -> None:
        self._state = zlib.crc32(case_id.encode())
        self._point = point
        self._twice = point.get("invokes") == 2
        self._scheme = point.get("quantisation", "fitted")
        self._drawn = 0

    def tensor(
        self,
        shape: Shape,
        span: Span = SPAN,
        *,
        whole: tuple[int, int] = (-100, 100),
        type: str | None = None,
        constant: bool = False,
    ) -> Tensor:
        """A data operand. Floats and quantised values lie in `span`; plain integers lie in
        `whole` and are never zero, so that a kernel that writes zeros is never right by luck."""
        type = type or self._point["type"]
        if self._scheme == "distinct" and self._drawn:
            span = (span[0] * 0.9 / self._drawn, span[1] * 0.3 / self._drawn)
        self._drawn += 1
        pool = _pool(type, self._point.get("values", "plain"), span, whole)
        data = self._slice(pool, shape)
        second = self._slice(pool, shape) if self._twice and not constant else None
        return Tensor(data, self._quantisation(type, span), constant=constant, second=second)

    def output(self, span: Span = SPAN, *, type: str | None = None) -> Tensor:
        """Stands for an output whose real values lie in `span`."""
        type = type or self._point["type"]
        if self._scheme == "narrow":
            span = (span[0] / 8, span[1] / 8)
        return Tensor(np.empty(0, dtype_of(type)), self._quantisation(type, span))

    def indices(self, shape: Shape, bounds: int | Sequence[int], *, constant: bool) -> Tensor:
        """Indices below `bounds`, which broadcasts against the last dimension."""

        def drawn() -> Array:
            scaled = self._slice(_uniform(), shape) * bounds
            return np.asarray(scaled).astype(self._point.get("index_type", "int32"))

        first = drawn()
        second = drawn() if self._twice and not constant else None
        return Tensor(first, constant=constant, second=second)

    def parameter(self, values: Any, *, type: str | None = None) -> Tensor:
        """An operand that shapes the result: multiples, axes, paddings and the like."""
        data = np.array(values, type or self._point.get("index_type", "int32"))
        return Tensor(data, constant=self._point.get("parameters") != "runtime")

    def _quantisation(self, type: str, span: Span) -> Quantisation | None:
        if not type.startswith("q"):
            return None
        return Quantisation(1.0, 0) if self._scheme == "unit" else fitted(type, span)

    def _slice(self, pool: Array, shape: Shape) -> Array:
        self._state = (self._state * 1664525 + 1013904223) % 2**32
        start, count = self._state % _POOL_SIZE, math.prod(shape)
        if count > _POOL_SIZE:
            return np.resize(pool[start : start + _POOL_SIZE], shape)
        return pool[start : start + count].reshape(shape)


@functools.cache
def dtype_of(type: str) -> np.dtype[Any]:
    return np.dtype(type.removeprefix("q"))


@functools.cache
def fitted(type: str, span: Span) -> Quantisation:
    """The quantisation that the converter would choose for values in `span`."""
    bounds = np.iinfo(dtype_of(type))
    low, high = min(span[0], 0.0), max(span[1], 0.0)
    if bounds.bits > 8:
        return Quantisation(float(np.float32(max(-low, high) / bounds.max)), 0)
    scale = float(np.float32((high - low) / (bounds.max - bounds.min)))
    return Quantisation(scale, bounds.min - round(low / scale))


@functools.cache
def _uniform(stream: bytes = b"values") -> Array:
    """Numbers in [0, 1), twice over, so that a slice may start anywhere in the first half."""
    bits = np.frombuffer(hashlib.shake_128(stream).digest(4 * _POOL_SIZE), "<u4")
    return np.tile(bits / 2.0**32, 2)


@functools.lru_cache(maxsize=64)
def _pool(type: str, kind: str, span: Span, whole: tuple[int, int]) -> Array:
    dtype, uniform = dtype_of(type), _uniform()
    if dtype.kind == "b":
        values = uniform < 0.5
    elif dtype.kind == "f":
        values = _floats(uniform, kind, span)
    elif type.startswith("q"):
        values = _quantised(uniform, kind, span, type)
    else:
        values = _integers(uniform, kind, whole, np.iinfo(dtype))
    pool = values.astype(dtype)
    pool.flags.writeable = False
    return pool


def _sprinkled(values: Array, hard: Sequence[float]) -> Array:
    """Half of the values give way to hard ones."""
    choice = (_uniform(b"choice") * 2 * len(hard)).astype(np.int32)
    return np.where(choice < len(hard), np.array(hard)[choice % len(hard)], values)


def _floats(uniform: Array, kind: str, span: Span) -> Array:
    values = span[0] + uniform * (span[1] - span[0])
    if kind == "large":
        # Far outside float16's range both ways, yet a product of two is still a normal float32.
        return np.asarray(np.ldexp(values, (_uniform(b"choice") * 80).astype(np.int32) - 40))
    if kind == "special":
        return _sprinkled(values, [-0.0, 0.0, math.nan, math.inf, -math.inf])
    return values


def _quantised(uniform: Array, kind: str, span: Span, type: str) -> Array:
    bounds = np.iinfo(dtype_of(type))
    scale, zero_point, _ = fitted(type, span)
    low, high = np.clip(np.rint(np.divide(span, scale)) + zero_point, bounds.min, bounds.max)
    values = np.floor(low + uniform * (high - low + 1))
    if kind == "limits":
        # A span without negative values marks a domain, which the limits must not leave.
        return _sprinkled(values, [bounds.min if span[0] < 0 else low, bounds.max])
    return np.asarray(values)


def _integers(uniform: Array, kind: str, whole: tuple[int, int], bounds: "np.iinfo[Any]") -> Array:
    low, high = max(whole[0], bounds.min), min(whole[1], bounds.max)
    values = low + (uniform * (high - low + 1)).astype(np.int64)
    values[values == 0] = high
    if kind == "large" and bounds.bits >= 32:
        # Odd, and above what a float of the same width holds exactly; a sum of two still fits.
        floor = 2**24 if bounds.bits == 32 else 2**53
        magnitudes = floor + (_uniform(b"choice") * 2**24).astype(np.int64) * 2 + 1
        return np.asarray(np.sign(values) * magnitudes)
    return values
