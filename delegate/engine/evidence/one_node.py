"""Judging one node, with the tolerances that have to be measured.

An element's rounding error follows the sizes of its terms, and those show in how far the element
moves when the node's operands are moved a little.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from delegate.backends.bench import Bench
from delegate.backends.precision import Precision
from delegate.case import Array, Tolerance
from delegate.check import extremes, tolerance
from delegate.check.compare import Mismatch, errors, largest
from delegate.check.test import Bound, Expected, Test
from delegate.check.verdict import first_mismatch
from delegate.engine.evidence.runs import Runs, by_numpy
from delegate.errors import Unsupported
from delegate.graph.graph import Graph, TensorSpec
from delegate.results.reasons import Reason

# By invoke, and then by output.
Outputs: TypeAlias = Sequence[Sequence[Array]]
# Changes an operand. Its second argument has a random sign for each element.
_Move: TypeAlias = Callable[[Array, Array], Array]

_SAMPLES = 8
# The largest of a few samples is not the largest that there is.
_MARGIN = 4
_NUDGE = 2.0**-10


def expected_of(graph: Graph, bench: Bench) -> Sequence[Expected]:
    """By our NumPy reference if it has the node, or else by TFLite's. Raises Unsupported."""
    return _by_numpy(graph) or Runs(Test(graph), bench).expected


def answers_of(graph: Graph, bench: Bench) -> Outputs:
    """A right answer, by the quickest way. Raises Unsupported."""
    if expected := _by_numpy(graph):
        return [each.outputs for each in expected]
    if (plain := Runs(Test(graph), bench).plain).failed_at is not None:
        raise Unsupported(Reason.NODE_NOT_ALONE.note(node=graph.nodes[-1].number))
    return plain.outputs


def _by_numpy(graph: Graph) -> Sequence[Expected] | None:
    specs = [graph.tensors[number] for number in graph.outputs]
    forms = Expected([np.zeros(spec.shape, spec.dtype) for spec in specs])
    return by_numpy(graph, [forms] * graph.invokes)


def mismatch_of(
    graph: Graph, actual: Outputs, bench: Bench, precision: Precision
) -> Mismatch | None:
    """For an answer that is already there. Raises Unsupported."""
    expected = expected_of(graph, bench)
    if not first_mismatch(graph, expected, actual):
        return None
    expected = measured(graph, expected, bench, precision)
    if mismatch := first_mismatch(graph, expected, actual):
        return mismatch
    if dispute := extremes.dispute(graph, expected, actual):
        raise Unsupported(dispute)
    return None


def measured(
    graph: Graph, expected: Sequence[Expected], bench: Bench, precision: Precision
) -> Sequence[Expected]:
    """With each output's whole tolerance. It may take some runs, so ask only when it matters."""
    effect = functools.partial(_effect, graph, expected, bench)
    if not expected[0].case:
        terms = effect(graph.inputs, lambda x, sign: x * (1 + sign * _NUDGE))
        data = graph.inputs if tolerance.quantises_its_data(graph) else ()
        quantising = effect(data, lambda x, sign: x + sign * largest(x) / 254)
        expected = _with_bounds(
            expected,
            lambda invoke, n: tolerance.without_entry(
                graph, expected[invoke], n, terms[invoke][n] / _NUDGE, quantising[invoke][n]
            ),
        )
    floats = [n for n, spec in graph.tensors.items() if spec.constant or n in graph.inputs]
    rounding = effect(floats if precision.float16 else (), _off_by_float16)

    def bound(invoke: int, n: int) -> Bound:
        found, spec = tolerance.bound_of(graph, expected[invoke], n), graph.outputs[n]
        if precision.float16:
            wanted, case = expected[invoke].outputs[n], expected[invoke].case
            found = tolerance.in_float16(graph, found, wanted, rounding[invoke][n], case)
            if extremes.angle_beyond_float16(graph):  # Its rounding would excuse any answer.
                found = Bound(Tolerance(extremes.GROSS))
        if precision.steps and graph.tensors[spec].type.startswith(("qint", "quint")):
            found = tolerance.within_steps(found, precision.steps)
        return found

    return _with_bounds(expected, bound)


def _with_bounds(
    expected: Sequence[Expected], bound: Callable[[int, int], Bound]
) -> list[Expected]:
    return [
        each._replace(bounds=[bound(invoke, n) for n in range(len(each.outputs))])
        for invoke, each in enumerate(expected)
    ]


def _off_by_float16(values: Array, signs: Array) -> Array:
    """A value that lies between two of float16's goes to either. Any other stays."""
    nearest = values.astype(np.float16)
    other = np.nextafter(nearest, np.where(values > nearest, np.inf, -np.inf).astype(np.float16))
    moved = np.where((signs > 0) | (nearest == values), nearest, other)
    return np.where(np.isfinite(nearest), moved, values)


def _effect(
    graph: Graph, like: Sequence[Expected], bench: Bench, numbers: Sequence[int], move: _Move
) -> list[list[Array]]:
    """How far each element of the outputs may go when the floats among these tensors move."""
    most = [[np.zeros(value.shape) for value in each.outputs] for each in like]
    specs = {n: spec for n in numbers if _holds_floats(spec := graph.tensors[n])}
    if not specs:
        return most
    random = np.random.default_rng(0)

    def moved(spec: TensorSpec, sample: int) -> TensorSpec:
        values = [spec.value(invoke) for invoke in range(len(spec.values))]
        with np.errstate(all="ignore"):
            changed = (move(value, signs(random, value, sample)) for value in values)
            return spec.holding(*(np.asarray(value, spec.dtype) for value in changed))

    try:
        unmoved = answers_of(graph := replace(graph, file=""), bench)
        for sample in range(_SAMPLES):
            other = graph.updated({n: moved(spec, sample) for n, spec in specs.items()})
            for found, *pair in zip(most, unmoved, answers_of(other, bench), strict=True):
                for n, (before, after) in enumerate(zip(*pair, strict=True)):
                    if before.shape == after.shape == found[n].shape:
                        gaps = np.where(np.isfinite(after), errors(before, after), 0)
                        found[n] = np.maximum(found[n], _MARGIN * gaps)
    except Unsupported:  # What was not measured is not allowed.
        pass
    return most


def _holds_floats(spec: TensorSpec) -> bool:
    is_float = spec.dtype is not None and spec.dtype.kind in "fc"
    return is_float and bool(spec.values) and not (spec.sparsity or spec.unsupported_reason)


def signs(random: np.random.Generator, like: Array, sample: int) -> Array:
    """The first two samples move every element the same way, as a kernel that truncates does."""
    if sample < 2:
        return np.full(like.shape, 1 - 2 * sample, np.int8)
    return np.asarray(1 - 2 * random.integers(0, 2, like.shape, np.int8))
