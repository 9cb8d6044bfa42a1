"""How far each element of an answer may be from the expected one.

One operator that has an entry gets the entry's rule, whether it is a case or a node of a model.
Any other graph first gets the least that rounding may do, and then what the engine measures.
docs/contributing/rounding.md has the rules.
"""

import math
import weakref
from collections.abc import Sequence

import numpy as np

from delegate.case import Array, Case, Tolerance
from delegate.check.compare import allowed_error, errors, largest
from delegate.check.test import Bound, Expected
from delegate.graph.graph import Graph, TensorSpec
from delegate.operators import registry
from delegate.operators.accuracy import (
    ARM_FLOAT32,
    BIT_EXACT,
    EXACT,
    HALF_PRECISION,
    ONE_STEP,
    Accuracy,
    by_output,
)
from delegate.results.result import Deviation

_WITHOUT_ENTRY = Accuracy("the usual rule for arithmetic", by_output())
# A wider spread between TFLite's own kernels is no rounding: a share of an integer type's range,
# and of a float's terms.
_MOST_SPREAD_OF_RANGE = 1 / 64
_MOST_FLOAT_SPREAD = 2.0**-10
# Turns the 100 epsilons that float32 is allowed into 2 of float16's.
_FLOAT16_FACTOR = 2 * 2.0**-10 / ARM_FLOAT32.relative
# A float16 sum that is off by more than this share has lost terms, however long it is.
_MOST_ADDING = 2.0**-5


def bound_of(graph: Graph, expected: Expected, output: int) -> Bound:
    if expected.bounds:
        return expected.bounds[output]
    if expected.case:
        return bound_of_case(expected.case, output)
    return Bound(_rounding(graph, graph.tensors[graph.outputs[output]], expected.outputs[output]))


def bound_of_case(case: Case, output: int = 0) -> Bound:
    """It may take as long as the node itself, and a verdict asks several times."""
    known = _BOUNDS.setdefault(case, {})
    if output not in known:
        known[output] = _bound_of_case(case, output)
    return known[output]


_BOUNDS = weakref.WeakKeyDictionary[Case, dict[int, Bound]]()


def _accuracy(case: Case) -> Accuracy:
    entry = registry().get(case.operator)
    return entry.accuracy if entry else _WITHOUT_ENTRY


def _bound_of_case(case: Case, output: int) -> Bound:
    accuracy = _accuracy(case)
    tolerance = accuracy.tolerance(case) if case.tolerance is None else case.tolerance
    return Bound(tolerance, None if output else accuracy.unspecified(case))


def _rounding(graph: Graph, output: TensorSpec, expected: Array) -> Tolerance:
    if _only_moves_data(graph, output):
        return EXACT
    if expected.dtype.kind not in "fc":
        return ONE_STEP if output.scales else EXACT
    if expected.dtype == np.float16:
        return HALF_PRECISION
    # Arm's rule adds 1 for terms that cancel. That would hide any fault in a small output.
    return Tolerance(ARM_FLOAT32.absolute * min(largest(expected), 1.0), ARM_FLOAT32.relative)


def without_entry(
    graph: Graph, expected: Expected, output: int, terms: Array, quantising: Array
) -> Bound:
    """For a node that only TFLite's kernels know. Where they disagree, no answer is specified.

    For each element, `terms` is the size of what is added up in it, and `quantising` what it may
    cost to round the node's data to 8 bits.
    """
    wanted = expected.outputs[output]
    rule = _rounding(graph, graph.tensors[graph.outputs[output]], wanted)
    allowed = np.full(wanted.shape, rule.absolute)
    most_spread = allowed * _MOST_SPREAD_OF_RANGE * 256.0**wanted.itemsize
    if rule.relative:
        # Approximations, as of tanh, are off by as much near zero as elsewhere.
        fed = max((largest(feed) for feed in graph.feeds() if feed.dtype.kind in "fc"), default=0)
        allowed = allowed + rule.relative * (terms + min(fed, 1.0)) + quantising
        size = allowed_error(wanted, Tolerance(terms, 1.0))
        most_spread = np.maximum(_MOST_FLOAT_SPREAD * size, allowed)
    if not expected.optimised:
        return Bound(rule._replace(absolute=allowed))
    spread = errors(wanted, expected.optimised[output])
    disputed = spread > allowed_error(wanted, rule._replace(absolute=allowed + most_spread))
    spread = np.where(disputed, 0, np.minimum(spread, most_spread))
    # Steps are the same size everywhere, so what one element shows holds for all.
    allowed = allowed + (spread if rule.relative else spread.max(initial=0))
    return Bound(rule._replace(absolute=allowed), disputed if disputed.any() else None)


def in_float16(
    graph: Graph, bound: Bound, wanted: Array, effect: Array, case: Case | None = None
) -> Bound:
    """`effect` is what rounding the node's operands to float16 may do to each element."""
    absolute, relative = bound.tolerance or EXACT
    if wanted.dtype == np.float32:
        # What quantising the data costs is far more than float16 can add, and must not grow.
        factor = 1.0 if quantises_its_data(graph) else _FLOAT16_FACTOR
        absolute = absolute * factor + HALF_PRECISION.absolute
        # A running sum is rounded at each product, and those errors add up as a random walk.
        walk = math.sqrt(_accuracy(case).products(case) if case else 0) * HALF_PRECISION.relative
        relative = max(relative * factor, HALF_PRECISION.relative, min(walk, _MOST_ADDING))
    elif wanted.dtype.kind == "b":
        return widened(bound, 0.0, effect > 0)
    return bound._replace(tolerance=Tolerance(absolute + effect, relative))


def within_steps(bound: Bound, steps: int) -> Bound:
    absolute, relative = bound.tolerance or EXACT
    return bound._replace(tolerance=Tolerance(np.maximum(absolute, steps), relative))


def widened(bound: Bound, more: Array | float, unspecified: Array | None = None) -> Bound:
    absolute, relative = bound.tolerance or EXACT
    if bound.unspecified is not None:
        unspecified = bound.unspecified if unspecified is None else bound.unspecified | unspecified
    return Bound(Tolerance(absolute + more, relative), unspecified)


def is_too_wide(graph: Graph, expected: Sequence[Expected]) -> bool:
    """Whether zeros would pass for half of some output's values."""
    for each in expected:
        for n, (number, wanted) in enumerate(zip(graph.outputs, each.outputs, strict=True)):
            spec, (allowed, unspecified) = graph.tensors[number], bound_of(graph, each, n)
            zero = spec.scales.zero_point.mean() if spec.scales and wanted.dtype.kind in "iu" else 0
            size = errors(wanted, np.full_like(wanted, zero))
            is_loose = allowed_error(wanted, allowed) >= size
            if unspecified is not None:
                is_loose = is_loose | unspecified
            # Even a single node is allowed that much.
            counts = size > (1 if spec.scales else 0)
            if 2 * (is_loose & counts).sum() > counts.sum():
                return True
    return False


def _only_moves_data(graph: Graph, output: TensorSpec) -> bool:
    def scales(spec: TensorSpec) -> object:
        return spec.scales and (spec.scales.scale.tolist(), spec.scales.zero_point.tolist())

    entries = (registry().get(node.operator) for node in graph.nodes)
    alike = (spec for spec in graph.tensors.values() if spec.element == output.element)
    return all(entry and entry.accuracy is BIT_EXACT for entry in entries) and all(
        scales(spec) == scales(output) for spec in alike
    )


def quantises_its_data(graph: Graph) -> bool:
    """Given float data and quantised weights, a kernel may round that data to 8 bits as it runs."""
    for each in graph.reached():
        for node in each.nodes:
            types = [each.tensors[number].type for number in node.operands]
            if "float32" in types[:3] and any(name.startswith(("qint", "quint")) for name in types):
                return True
    # A composite that dequantises its weights may be replaced by a kernel that does not.
    inner = (spec for each in graph.reached()[1:] for spec in each.tensors.values())
    return any(spec.constant and spec.type.startswith(("qint", "quint")) for spec in inner)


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
