"""The sweep's axes and operands for operators that broadcast two inputs."""

from collections.abc import Iterable

from delegate.case import Case, Shape, Tensor
from delegate.operators.shared import axes
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.draw import SPAN, Draw, Span

# A letter for the outer dimensions, the one before last, and the last: `a` or `b` is the operand
# that has 1 there, `n` neither. With `order`, these are all 26 ways to broadcast such groups.
_PATTERNS = (
    *("nnb", "nbn", "nbb", "nba", "bnn", "bnb", "bna"),
    *("bbn", "bbb", "bba", "ban", "bab", "baa"),
)
# The second operand's rank, from the first's.
_LOWER_RANKS = {"scalar": slice(0), "vector": slice(-1, None), "lower": slice(1, None)}
_FEWEST_DIMENSIONS = {"scalar": 1, "vector": 2, "lower": 3, "alternating": 4}
# Shapes that broke elementwise operators of other delegates, by their users' public reports.
_SLOW = "20x128x128+1x1x128x128"
REPORTED: dict[str, tuple[Shape, Shape]] = {
    _SLOW: ((20, 128, 128), (1, 1, 128, 128)),
    "1x10x1+1x10x3": ((1, 10, 1), (1, 10, 3)),
    "1x10x1+3": ((1, 10, 1), (3,)),
    "2x2x1+1x2x2x1": ((2, 2, 1), (1, 2, 2, 1)),
}


def _fits(point: Point) -> bool:
    pattern, rank = point["broadcast"], point["rank"]
    if pattern in REPORTED:
        return (rank, point["size"]) == (3, 5)
    if pattern in _FEWEST_DIMENSIONS:
        return bool(rank >= _FEWEST_DIMENSIONS[pattern])
    # At a low rank the letters that fall off must say nothing new, or cases would repeat.
    return bool(rank > 0 and len(set(pattern[: max(1, 4 - rank)])) == 1)


def _broadcast(patterns: Iterable[str]) -> Axis:
    return Axis("broadcast", ("none", *patterns), _fits)


_EVERY = (*_PATTERNS, *_FEWEST_DIMENSIONS, *REPORTED)
_ORDER = Axis("order", ("ab", "ba"), lambda point: point["broadcast"] != "none")
_CONSTANT = Axis("constant", ("none", "first", "second"))
# Each size multiplies the cases by the number of patterns, so most operators get only these.
# A size of 1 is itself a pattern.
_FEW_SIZES = Axis(
    "size",
    (5, 0, 1, 16, 67),
    lambda point: point["rank"] > 0 and (point["size"] != 1 or point["broadcast"] == "none"),
)

EXHAUSTIVE_AXES = (axes.ranks(), axes.sizes(), _broadcast(_EVERY), _ORDER, _CONSTANT)
AXES = (axes.ranks(), _FEW_SIZES, _broadcast(p for p in _EVERY if p != _SLOW), _ORDER, _CONSTANT)
# The second operand is broadcast to the shape of the first, never the other way.
ONE_WAY_AXES = (
    axes.ranks(),
    _FEW_SIZES,
    _broadcast([*(pattern for pattern in _PATTERNS if "a" not in pattern), *_LOWER_RANKS]),
)


def shapes(point: Point) -> tuple[Shape, Shape]:
    full, pattern = axes.shape(point), point["broadcast"]
    if pattern == "none":
        return full, full
    if pattern in REPORTED:
        first, second = REPORTED[pattern]
    elif pattern in _LOWER_RANKS:
        first, second = full, full[_LOWER_RANKS[pattern]]
    else:
        letters = "ababab" if pattern == "alternating" else pattern[0] * 3 + pattern
        dimensions = list(zip(letters[-len(full) :], full, strict=True))
        first = tuple([1 if letter == "a" else extent for letter, extent in dimensions])
        second = tuple([1 if letter == "b" else extent for letter, extent in dimensions])
    return (first, second) if point.get("order") != "ba" else (second, first)


def operands(
    point: Point, draw: Draw, spans: tuple[Span, Span] = (SPAN, SPAN)
) -> tuple[Tensor, Tensor]:
    first, second = shapes(point)
    return (
        draw.tensor(first, spans[0], constant=point["constant"] == "first"),
        draw.tensor(second, spans[1], constant=point["constant"] == "second"),
    )


def above_rank_4(case: Case) -> bool:
    """Whether the case broadcasts more dimensions than the first versions of the kernels did."""
    first, second = (tensor.data for tensor in case.operands)
    return first.shape != second.shape and max(first.ndim, second.ndim) > 4
