"""Judging what cannot be run alone, such as a loop, by its distance from the reference's run.

Nothing measures how much it magnifies rounding. So it is right only when very near, wrong only
when very far, and in between it cannot be judged.
"""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from delegate.backends.precision import Precision
from delegate.case import Array, Tolerance
from delegate.check import tolerance
from delegate.check.compare import Mismatch, compare, errors, largest
from delegate.check.test import Bound, Expected
from delegate.errors import Unsupported
from delegate.graph.graph import Graph, Node, TensorSpec
from delegate.results.reasons import Note

_FLOAT32, _COARSE_FLOAT = 2.0**-10, 2.0**-5
# How many times further off than near, or than its operands are, is very far.
_FAR = 32


def mismatch(
    graph: Graph,
    node: Node,
    wanted: Mapping[int, TensorSpec],
    got: Mapping[int, TensorSpec],
    precision: Precision,
    why: Note,
) -> Mismatch | None:
    """Raises Unsupported(why) if it is neither right nor wrong."""
    near = functools.partial(_near, graph, precision)

    def pairs(numbers: Iterable[int]) -> list[tuple[Array, Array, Tolerance]]:
        specs = [(wanted[n], got[n]) for n in numbers if wanted[n] is not got[n]]
        return [
            (one.value(invoke), other.value(invoke), near(one, one.value(invoke)))
            for invoke in range(graph.invokes)
            for one, other in specs
        ]

    fed = [(errors(a, b).max(initial=0), _unit(a, rule)) for a, b, rule in pairs(node.operands)]
    times = max([1.0, *(error / (size or 1e-30) for error, size in fed)])
    # One step may become any number of them in the quantised nodes of a subgraph.
    called = (
        each
        for first in graph.called_by([node])
        for each in replace(first, subgraphs=graph.subgraphs).reached()
    )
    has_steps = any(e.scales and not e.constant for each in called for e in each.tensors.values())
    is_doubtful = False
    for value, answer, rule in pairs(node.results):
        if compare(value, answer, rule):
            is_doubtful = True
            # An integer, such as an index, may go anywhere for the least change in the operands.
            can_tell = _unit(value, rule) or not any(error for error, _ in fed)
            far = Tolerance(times * _far(value, rule))
            if can_tell and not has_steps and (found := compare(value, answer, far)):
                is_private = any(graph.tensors[n].private for n in node.results)
                return found.withheld() if is_private else found
    if is_doubtful:
        raise Unsupported(why)
    return None


def widened(graph: Graph, expected: Expected, precision: Precision) -> Expected:
    """With the tolerances beyond which a whole graph's outputs are very far."""
    pairs = zip(map(graph.tensors.__getitem__, graph.outputs), expected.outputs, strict=True)
    fars = (_far(value, _near(graph, precision, spec, value)) for spec, value in pairs)
    return expected._replace(bounds=[Bound(Tolerance(far)) for far in fars])


def _near(graph: Graph, precision: Precision, spec: TensorSpec, value: Array) -> Tolerance:
    if value.dtype.kind not in "fc":
        return Tolerance(max(precision.steps, 1) if spec.scales else 0)
    is_coarse = precision.float16 or spec.element == "float16"
    share = _COARSE_FLOAT if is_coarse or tolerance.quantises_its_data(graph) else _FLOAT32
    usual = float(np.median(np.abs(np.nan_to_num(value)))) if value.size else 0.0
    return Tolerance(share * max(usual, min(largest(value), 1.0)), share)


def _far(value: Array, near: Tolerance) -> float:
    far = _FAR * _unit(value, near)
    return min(far, largest(value) / 4) if near.relative else far


def _unit(value: Array, near: Tolerance) -> float:
    """What is near for the largest element."""
    return float(near.absolute + near.relative * largest(value))
