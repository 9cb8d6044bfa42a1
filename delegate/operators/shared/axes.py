"""The axes along which the sweep varies an operator's cases.

Names and values are part of case ids, and an axis's first value is left out of them. So new
axes and values may be added, but none renamed, and a first value never changes its meaning.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

from delegate.case import Shape

Point: TypeAlias = Mapping[str, Any]


class Axis(NamedTuple):
    name: str
    values: tuple[str, ...] | tuple[int, ...]
    # Whether the point makes sense, asked only when this axis is not at its first value.
    when: Callable[[Point], bool] | None = None


QUANTISED = ("qint8", "quint8", "qint16")
_OUTER_EXTENTS = (2, 2, 2, 2, 3)


def is_quantised(point: Point) -> bool:
    return point["type"] in QUANTISED


def types(*names: str) -> Axis:
    return Axis("type", names)


def ranks(lowest: int = 0, highest: int = 6, *, first: int = 3) -> Axis:
    return Axis("rank", (first, *(rank for rank in range(lowest, highest + 1) if rank != first)))


def sizes(*, empty: bool = True) -> Axis:
    """The innermost extent: odd, and around the 4, 8 and 16 lanes of a 128-bit vector."""
    extents = (5, *([0] if empty else []), 1, 3, 4, 8, 15, 16, 17, 33, 64, 67)
    return Axis("size", extents, lambda point: point.get("rank") != 0)


def shape(point: Point) -> Shape:
    """The shape that `ranks` and `sizes` describe, unless a graph has set one."""
    if "shape" in point:
        return tuple(point["shape"])
    rank = point["rank"]
    return (*_OUTER_EXTENTS, point["size"])[-rank:] if rank else ()


_TYPES_WITH_VALUES = {
    "large": ("int32", "int64", "float32"),
    "limits": QUANTISED,
    "special": ("float32", "float16"),
}


def values(*kinds: str) -> Axis:
    """Hard values, as `Draw` makes them. With no kinds named, all of them."""
    return Axis(
        "values",
        ("plain", *(kinds or _TYPES_WITH_VALUES)),
        lambda point: point["type"] in _TYPES_WITH_VALUES[point["values"]],
    )


def quantisations(*schemes: str) -> Axis:
    """`distinct` on each input, a `narrow` output that saturates, or `unit` scales."""
    return Axis("quantisation", ("fitted", *schemes), is_quantised)


ACTIVATION = Axis("activation", ("NONE", "RELU", "RELU6", "RELU_N1_TO_1"))
INVOKES = Axis("invokes", (1, 2))
INDEX_TYPE = Axis("index_type", ("int32", "int64"))
# Whether operands such as multiples, axes and paddings are in the model or fed at run time.
PARAMETERS = Axis("parameters", ("constant", "runtime"))
