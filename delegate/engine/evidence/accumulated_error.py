"""How far rounding may add up over several nodes, for each element of their outputs.

One step in an early layer can be fifty at the end, so no fixed tolerance will do. The nodes are
computed several times, with each result moved by as much as its own tolerance allows.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from delegate.backends.bench import Bench
from delegate.backends.precision import Precision
from delegate.case import Array
from delegate.check import tolerance, unsupported_reasons
from delegate.check.compare import allowed_error, errors, fill_for
from delegate.check.test import Bound, Expected
from delegate.engine.evidence import one_node
from delegate.errors import Unsupported
from delegate.graph.graph import Graph, TensorSpec, cut
from delegate.results.reasons import Reason

_SAMPLES = 8
# The largest of a few samples is not the largest that there is.
_MARGIN = 2


def allowed_for(
    graph: Graph, expected: Sequence[Expected], bench: Bench, precision: Precision
) -> list[Expected]:
    """The same values, with wider tolerances. Raises Unsupported."""
    tensors = dict(graph.tensors)
    # By tensor, and then by invoke.
    bounds: dict[int, list[Bound]] = {}
    for node in graph.nodes:
        if unsupported_reasons.of_one_kernel(graph, node):
            raise Unsupported(Reason.NODE_NOT_ALONE.note(node=node.number))
        alone = cut(tensors, [node])
        found = one_node.measured(alone, one_node.expected_of(alone, bench), bench, precision)
        for n, number in enumerate(alone.outputs):
            tensors[number] = tensors[number].holding(*(each.outputs[n] for each in found))
            bounds[number] = [tolerance.bound_of(alone, each, n) for each in found]
    random = np.random.default_rng(0)
    samples = [_sample(graph, tensors, bounds, bench, random, n) for n in range(_SAMPLES)]

    def bound(number: int, invoke: int, wanted: Array) -> Bound:
        middle = tensors[number].value(invoke)
        if middle.shape != wanted.shape:
            raise Unsupported(Reason.SHAPE_FROM_ROUNDING.note(node=graph.nodes[-1].number))
        gaps = _gaps(graph, middle, (sample[number].value(invoke) for sample in samples))
        own = bounds[number][min(invoke, len(bounds[number]) - 1)]
        more = errors(wanted, middle) + _MARGIN * gaps
        return tolerance.widened(own, more, more > 0 if wanted.dtype.kind == "b" else None)

    return [
        each._replace(bounds=list(map(bound, graph.outputs, [k] * len(each.outputs), each.outputs)))
        for k, each in enumerate(expected)
    ]


def _gaps(graph: Graph, middle: Array, samples: Iterable[Array]) -> Array:
    """Samples say little about an element that is clamped or rounded to steps on its way, so
    that may go as far as any other."""
    gaps = np.array([errors(middle, sample) for sample in samples])
    is_coarse = (gaps == 0).any(axis=0) | any(spec.scales for spec in graph.tensors.values())
    is_coarse &= middle.dtype.kind != "b"
    return np.asarray(np.where(is_coarse, gaps.max(initial=0), gaps.max(axis=0)))


def _sample(
    graph: Graph,
    unmoved: dict[int, TensorSpec],
    bounds: dict[int, list[Bound]],
    bench: Bench,
    random: np.random.Generator,
    sample: int,
) -> dict[int, TensorSpec]:
    """The outputs, when every node has been given operands that are off."""
    tensors, outputs = dict(unmoved), {}
    for node in graph.nodes:
        alone = cut(tensors, [node])
        answers = one_node.answers_of(alone, bench)
        for number, *values in zip(alone.outputs, *answers, strict=True):
            if values[0].shape != unmoved[number].shape:
                raise Unsupported(Reason.SHAPE_FROM_ROUNDING.note(node=node.number))
            outputs[number] = tensors[number].holding(*values)
            signs = (one_node.signs(random, value, sample) for value in values)
            tensors[number] = tensors[number].holding(*map(_moved, values, bounds[number], signs))
    return {number: outputs[number] for number in graph.outputs}


def _moved(value: Array, bound: Bound, signs: Array) -> Array:
    most = allowed_error(value, bound.tolerance)
    result = value
    if value.dtype.kind != "b" and bound.tolerance and any(map(np.any, bound.tolerance)):
        with np.errstate(all="ignore"):
            result = value + signs * most
            if value.dtype.kind in "iu":
                result = np.rint(result).clip(np.iinfo(value.dtype).min, np.iinfo(value.dtype).max)
            result = np.asarray(result, value.dtype)
    if bound.unspecified is None:
        return result
    return np.where(bound.unspecified & (signs > 0), fill_for(value), result)
