"""How far each element of an answer may be from the expected one. docs/verdicts.md has the rules.

One operator that has an entry gets the entry's rule, whether it is a case or a node of a model.
Any other graph gets what rounding may do, plus the distance between TFLite's own two kernels.
"""

from typing import NamedTuple

import numpy as np

from delegate.case import Array, Case, Tolerance
from delegate.check.compare import allowed_error, errors, largest
from delegate.check.test import Expected
from delegate.graph.graph import Graph, TensorSpec
from delegate.operators import registry
from delegate.operators.accuracy import (
    ARM_FLOAT32,
    BIT_EXACT,
    HALF_PRECISION,
    ONE_STEP,
    Accuracy,
    by_output,
)
from delegate.result import Deviation

_WITHOUT_ENTRY = Accuracy("the usual rule for arithmetic", by_output())
# These take quantised weights with float data, and may quantise that data to 8 bits as they run.
_EIGHT_BITS_INSIDE = 4 / 127
# A wider spread than this is no rounding. Without a limit, `builtin` could never be wrong.
_MOST_SPREAD_OF_RANGE = 1 / 64
MOST_FLOAT_SPREAD = 2.0**-10


class Bound(NamedTuple):
    """For one output. No tolerance demands the same bits."""

    tolerance: Tolerance | None
    # The elements on which correct kernels may differ.
    unspecified: Array | None = None


def bound_of(graph: Graph, expected: Expected, output: int) -> Bound:
    if expected.case:
        return bound_of_case(expected.case, output)
    wanted = expected.outputs[output]
    allowed = rounding(graph, graph.tensors[graph.outputs[output]], wanted)
    if allowed and expected.optimised:
        most_spread = _MOST_SPREAD_OF_RANGE * 256**wanted.itemsize
        if wanted.dtype.kind in "fc":
            most_spread = MOST_FLOAT_SPREAD * (largest(wanted) or 1.0)
        allowed += min(distance(wanted, expected.optimised[output]), max(allowed, most_spread))
    if expected.accumulated:
        allowed += expected.accumulated[output]
    return Bound(Tolerance(absolute=allowed))


def bound_of_case(case: Case, output: int = 0) -> Bound:
    entry = registry().get(case.operator)
    accuracy = entry.accuracy if entry else _WITHOUT_ENTRY
    tolerance = accuracy.tolerance(case) if case.tolerance is None else case.tolerance
    return Bound(tolerance, None if output else accuracy.unspecified(case))


def distance(expected: Array, actual: Array) -> float:
    return float(errors(expected, actual).max(initial=0))


def rounding(graph: Graph, output: TensorSpec, expected: Array) -> float:
    """What one node's rounding may do to this output, in its stored units."""
    if _only_moves_data(graph, output):
        return 0.0
    if expected.dtype.kind not in "fc":
        return float(ONE_STEP.absolute) if output.scales else 0.0
    size = largest(expected)
    if _has_eight_bits_inside(graph):
        return _EIGHT_BITS_INSIDE * size
    if expected.dtype == np.float16:
        return float(HALF_PRECISION.absolute + HALF_PRECISION.relative * size)
    # Arm's rule adds 1 for terms that cancel. That would hide any fault on small values.
    floats = [largest(feed) for feed in graph.feeds() if feed.dtype.kind in "fc"]
    return ARM_FLOAT32.relative * (size + min(max(floats, default=0.0), 1.0))


def _only_moves_data(graph: Graph, output: TensorSpec) -> bool:
    def scales(spec: TensorSpec) -> object:
        return spec.scales and (spec.scales.scale.tolist(), spec.scales.zero_point.tolist())

    entries = (registry().get(node.operator) for node in graph.nodes)
    alike = (spec for spec in graph.tensors.values() if spec.element == output.element)
    return all(entry and entry.accuracy is BIT_EXACT for entry in entries) and all(
        scales(spec) == scales(output) for spec in alike
    )


def _has_eight_bits_inside(graph: Graph) -> bool:
    for node in graph.nodes:
        operands = [graph.tensors[number] for number in node.operands]
        has_float_data = any(spec.element == "float32" for spec in operands[:3])
        if has_float_data and any(e.scales and e.element != "float32" for e in operands):
            return True
    return False


def deviation(graph: Graph, expected: Expected, output: int, actual: Array) -> Deviation:
    """Taken at the element that is furthest beyond its tolerance or, if none is, furthest off."""
    wanted = expected.outputs[output]
    tolerance, unspecified = bound_of(graph, expected, output)
    judged = True if unspecified is None else ~unspecified
    error = (errors(wanted, actual) * judged).ravel()
    allowed = allowed_error(wanted, tolerance).ravel()
    figures = [0.0, 0.0, 0.0]
    if error.size:
        at = (error - allowed if (error > allowed).any() else error).argmax()
        figures[0], figures[2] = error[at], allowed[at]
    if expected.optimised:
        figures[1] = largest(errors(wanted, expected.optimised[output]) * judged)
    unit, size = ("relative", largest(wanted) or 1.0) if wanted.dtype.kind in "fc" else ("steps", 1)
    most = float(np.finfo(np.float32).max)
    return Deviation(unit, *(min(most, float(figure) / size) for figure in figures))


def amount(value: float, unit: str) -> str:
    if unit == "steps":
        return f"{value:,.0f} step{'s' * (round(value) != 1)}"
    return f"{value:.2g}"


def described(deviation: Deviation) -> str:
    unit = deviation.unit
    return (
        f"{'error' if unit == 'steps' else 'relative error'} {amount(deviation.error, unit)} "
        f"(tolerance {amount(deviation.allowed, unit)})"
    )
