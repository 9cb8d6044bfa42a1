"""A model compiled for an NPU, which only its delegate can run."""

import numpy as np

from delegate.backends.execution import Execution
from delegate.case import Array
from delegate.check import figures, partitions, tolerance, verdict
from delegate.check.compare import Mismatch, fill_for, identical
from delegate.check.decide.evidence import Evidence
from delegate.check.decide.several_nodes import with_tolerances
from delegate.check.test import Bound, Expected, Test
from delegate.check.verdict import Outcome, judge
from delegate.graph.graph import Graph
from delegate.results.reasons import Reason, Symptom
from delegate.results.result import RIGHT, Verdict


def decide(evidence: Evidence) -> Outcome:
    """Raises Unsupported."""
    test, graph = evidence.test, evidence.test.graph

    def expecting(expected: list[Expected]) -> Evidence:
        return evidence.on(Test(graph, expected, as_shipped=test.as_shipped))

    zeros = [np.zeros(graph.tensors[n].shape, graph.tensors[n].dtype) for n in graph.outputs]
    runs = []
    # The outputs are filled with values far from those expected, so with others in each run.
    for guess in (zeros, [*map(fill_for, zeros)]):
        runs.append(run := expecting([Expected(guess)] * graph.invokes).actual)
        if run.failed_at is not None and run.lacks_operator:
            lack = Reason.LACKS_CUSTOM_OPERATOR.note()
            return verdict.unsupported(lack if run.in_tflite else Reason.NOT_CLAIMED.note(lack))
        if run.failed_at is not None:
            return verdict.raised(run, None)
    first, second = runs
    if mismatch := _disagreement(first, second, zeros):
        return verdict.wrong(mismatch)._replace(log=first.log, plan=partitions.steps(graph, first))
    works = Reason.COMPILED_WORKS.note()
    if not test.reference:
        return verdict.unsupported(Reason.NEEDS_REFERENCE.note(works))
    original = evidence.on(Test(test.reference))
    own = expecting(list(original.expected))
    errors = figures.of_outputs(graph, own.expected, own.actual)
    return _against(original, own)._replace(outputs=errors).noting(works)


def _against(original: Evidence, own: Evidence) -> Outcome:
    """Its nodes cannot be seen, so only what rounding may do to the original's is allowed for."""
    outcome, precision = judge(own.test, own.expected, own.actual), own.backend.precision
    if not outcome.difference:
        return outcome
    graph = original.test.graph
    by_steps = [bool(precision.steps and graph.tensors[n].scales) for n in graph.outputs]
    measured = (
        own.expected if all(by_steps) else with_tolerances(original, precision._replace(steps=0))
    )
    expected = [
        each._replace(bounds=_bounds(graph, each, wider, by_steps, precision.steps))
        for each, wider in zip(own.expected, measured, strict=True)
    ]
    outcome = judge(own.test, expected, own.actual)
    if outcome.verdict is Verdict.WRONG:
        return outcome
    # The user has said what will do for the outputs in steps.
    others = [
        each._replace(
            bounds=[
                Bound(None) if is_users else bound
                for bound, is_users in zip(each.bounds or (), by_steps, strict=True)
            ]
        )
        for each in expected
    ]
    if tolerance.is_too_wide(graph, others):
        return outcome.unjudged(Reason.NEEDS_STEPS.note())
    if outcome.verdict in RIGHT and (any(by_steps) or precision.float16):
        outcome = outcome._replace(relied_on=str(precision))
        return outcome.noting(Reason.OWN_TOLERANCE.note(flags=str(precision)))
    return outcome


def _bounds(
    graph: Graph, usual: Expected, measured: Expected, by_steps: list[bool], steps: int
) -> list[Bound]:
    return [
        tolerance.within_steps(tolerance.bound_of(graph, usual, n), steps)
        if is_quantised
        else tolerance.bound_of(graph, measured, n)
        for n, is_quantised in enumerate(by_steps)
    ]


def _disagreement(first: Execution, second: Execution, zeros: list[Array]) -> Mismatch | None:
    for ours, theirs in zip(first.outputs, second.outputs, strict=True):
        for index, (one, other, zero) in enumerate(zip(ours, theirs, zeros, strict=True)):
            if identical(one, other):
                continue
            if identical(one, fill_for(zero)):
                return Mismatch(Symptom.NOT_WRITTEN, Reason.NOT_WRITTEN.note(output=index))
            return Mismatch(Symptom.NOT_REPEATED, Reason.NOT_REPEATED.note(output=index))
    return None
