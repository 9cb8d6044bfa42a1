"""How far a node of a user's model may be from TFLite's reference kernel, and why.

allowed = what rounding may do to one node + the spread of TFLite's own two kernels on this one.
docs/models.md gives the rule in full.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from delegate.case import Array, Tolerance
from delegate.check.compare import Mismatch, compare, identical
from delegate.graph.graph import Edge, Graph
from delegate.operators import registry
from delegate.operators.accuracy import ARM_FLOAT32, BIT_EXACT, HALF_PRECISION, ONE_STEP
from delegate.result import Deviation

_MOVE_DATA = {name for name, entry in registry().items() if entry.accuracy is BIT_EXACT}
# These take quantised weights with float data, and may quantise that data to 8 bits as they run.
_EIGHT_BITS_INSIDE = 4 / 127
# A wider spread than this is no rounding. Without a limit, `builtin` could never be wrong.
_MOST_SPREAD_OF_RANGE = 1 / 64
MOST_FLOAT_SPREAD = 2.0**-10


class Measure(NamedTuple):
    """One output against the reference. The distances are in the output's stored units."""

    unit: str
    # What one `unit` is.
    size: float
    error: float
    spread: float
    allowed: float

    @property
    def deviation(self) -> Deviation:
        largest = float(np.finfo(np.float32).max)
        distances = (self.error, self.spread, self.allowed)
        return Deviation(self.unit, *(min(value / self.size, largest) for value in distances))

    @property
    def tolerance(self) -> Tolerance:
        return Tolerance(absolute=self.allowed)


def largest(values: Array) -> float:
    """The largest magnitude that is finite."""
    magnitudes = np.abs(values)
    return float(magnitudes.max(initial=0, where=np.isfinite(magnitudes)))


def distance(expected: Array, actual: Array) -> float:
    """The largest difference. What has no size, such as a NaN for a number, counts as total."""
    if identical(expected, actual):
        return 0.0
    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    with np.errstate(all="ignore"):
        wanted = expected.astype(wide)
        if (expected.shape, expected.dtype) != (actual.shape, actual.dtype):
            return largest(wanted) or 1.0
        got = actual.astype(wide)
        if expected.dtype.kind == "f":
            bound = float(np.finfo(expected.dtype).max)
            wanted, got = wanted.clip(-bound, bound), got.clip(-bound, bound)
        lone_nan = (np.isnan(wanted) != np.isnan(got)).any()
        return max(largest(wanted - got), (largest(wanted) or 1.0) * bool(lone_nan))


def rounding(graph: Graph, output: Edge, expected: Array) -> float:
    """What one node's rounding may do to this output, in its stored units."""
    if _only_moves_data(graph, output):
        return 0.0
    if expected.dtype.kind not in "fc":
        return ONE_STEP.absolute if output.scales else 0.0
    size = largest(expected)
    if _has_eight_bits_inside(graph):
        return _EIGHT_BITS_INSIDE * size
    if expected.dtype == np.float16:
        return HALF_PRECISION.absolute + HALF_PRECISION.relative * size
    if all(node.operator in ("ADD", "SUB") for node in graph.nodes):
        return ARM_FLOAT32.absolute * min(size, 1.0)  # Never looser than Arm's, for any element.
    # Arm's rule adds 1 for terms that cancel. That would hide any fault on small values.
    floats = [largest(feed) for feed in graph.feeds() if feed.dtype.kind in "fc"]
    return ARM_FLOAT32.relative * (size + min(max(floats, default=0.0), 1.0))


def _only_moves_data(graph: Graph, output: Edge) -> bool:
    def scales(edge: Edge) -> object:
        return edge.scales and (edge.scales.scale.tolist(), edge.scales.zero_point.tolist())

    alike = (edge for edge in graph.tensors.values() if edge.element == output.element)
    return all(node.operator in _MOVE_DATA for node in graph.nodes) and all(
        scales(edge) == scales(output) for edge in alike
    )


def _has_eight_bits_inside(graph: Graph) -> bool:
    for node in graph.nodes:
        operands = [graph.tensors[number] for number in node.operands]
        has_float_data = any(edge.element == "float32" for edge in operands[:3])
        if has_float_data and any(e.scales and e.element != "float32" for e in operands):
            return True
    return False


def measure(
    graph: Graph, expected: Sequence[Array], optimised: Sequence[Array], actual: Sequence[Array]
) -> list[Measure]:
    measures = []
    for number, wanted, other, got in zip(graph.outputs, expected, optimised, actual, strict=True):
        output = graph.tensors[number]
        base, spread = rounding(graph, output, wanted), distance(wanted, other)
        if wanted.dtype.kind in "fc":
            unit, size = "relative", largest(wanted) or 1.0
            most_spread = MOST_FLOAT_SPREAD * size
        else:
            unit, size = "steps", 1.0
            most_spread = _MOST_SPREAD_OF_RANGE * 256**wanted.itemsize
        allowed = base and base + min(spread, max(base, most_spread))
        measures.append(Measure(unit, size, distance(wanted, got), spread, allowed))
    return measures


def worst(
    measures: Sequence[Measure], expected: Sequence[Array], actual: Sequence[Array]
) -> tuple[Measure, Mismatch | None]:
    """The first output that is beyond its allowance or, if none is, the one nearest to it."""
    for index, (each, wanted, got) in enumerate(zip(measures, expected, actual, strict=True)):
        # An error within the allowance may still be a wrong shape, a NaN or a 64-bit integer's.
        if not identical(wanted, got) and (
            mismatch := compare(wanted, got, each.tolerance, output=index)
        ):
            return each, mismatch
    return max(measures, key=lambda each: each.error / (each.allowed or 1.0)), None


def amount(value: float, unit: str) -> str:
    if unit == "steps":
        return f"{value:,.0f} step{'s' * (round(value) != 1)}"
    return f"{value:.2g}"


def described(deviation: Deviation) -> str:
    unit = deviation.unit
    return (
        f"{'error' if unit == 'steps' else 'relative error'} {amount(deviation.error, unit)} "
        f"(allowed {amount(deviation.allowed, unit)}, "
        f"TFLite's own spread {amount(deviation.spread, unit)})"
    )
