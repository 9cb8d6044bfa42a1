"""What a reproducer expects, with tolerances that stand by themselves."""

from collections.abc import Sequence

from delegate.backends.bench import Bench
from delegate.check import defined, tolerance
from delegate.check.decide.graph import granted
from delegate.check.decide.several_nodes import with_tolerances
from delegate.check.test import Expected, Test
from delegate.check.verdict import first_mismatch
from delegate.engine.evidence.gathering import Gathering
from delegate.errors import Unsupported
from delegate.graph.graph import Graph


def expectations(test: Test, bench: Bench, *, is_wrong: bool) -> Sequence[Expected]:
    """Raises Unsupported."""
    runs, graph = Gathering(test, bench), test.graph
    precision = granted(runs)
    expected = runs.measured(precision) if test.is_one_node else with_tolerances(runs, precision)
    if test.case:
        return expected
    if is_wrong and not first_mismatch(graph, expected, runs.actual.outputs):
        raise Unsupported("its outputs do not show the fault that lies between its nodes")
    # What a vendor will hold the backend against.
    control = (bench.spec.is_plain and runs.on_reference_kernels()) or runs.plain.outputs
    if test.private and (off := first_mismatch(graph, expected, control)):
        raise Unsupported(f"TFLite's own kernels would fail it too ({off.note})")
    return [_with_rows_open(graph, each, invoke) for invoke, each in enumerate(expected)]


def _with_rows_open(graph: Graph, expected: Expected, invoke: int) -> Expected:
    values = dict(zip(graph.outputs, expected.outputs, strict=True))
    masks = dict(defined.undefined(graph, values, invoke))
    bounds = [tolerance.bound_of(graph, expected, n) for n in range(len(values))]
    return expected._replace(
        bounds=[
            tolerance.widened(bound, 0.0, masks[number]) if number in masks else bound
            for number, bound in zip(values, bounds, strict=True)
        ]
    )
