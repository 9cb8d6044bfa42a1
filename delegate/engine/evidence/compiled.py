"""A model compiled for an NPU, which only its delegate can run."""

from dataclasses import dataclass

import numpy as np

from delegate.backends.execution import Execution
from delegate.backends.local.session import Session
from delegate.case import Array
from delegate.check import partitions, tolerance
from delegate.check.compare import fill_for, identical
from delegate.check.test import Expected, Test
from delegate.check.verdict import LACKS_CUSTOM_OPERATOR, Outcome, judge, rejected
from delegate.engine.evidence.accumulated_error import is_too_wide
from delegate.engine.evidence.pipeline import output_errors
from delegate.engine.evidence.runs import Runs
from delegate.engine.evidence.several_nodes import with_tolerances
from delegate.errors import Unsupported
from delegate.graph.graph import Graph
from delegate.results.result import Verdict

_WORKS = "the delegate loads it, claims its custom nodes, writes its outputs and repeats itself"


@dataclass(frozen=True, eq=False)
class CompiledTest(Test):
    # The model that it was compiled from, with the same inputs.
    reference: Graph | None = None


def run_compiled(test: CompiledTest, session: Session) -> Outcome:
    """Raises Unsupported."""
    if test.unsupported_reason:
        raise Unsupported(test.unsupported_reason)
    graph = test.graph
    zeros = [np.zeros(graph.tensors[n].shape, graph.tensors[n].dtype) for n in graph.outputs]
    # The outputs are filled with values far from those expected, so with others in each run.
    guesses = [Expected(zeros)] * graph.invokes, [Expected([*map(fill_for, zeros)])] * graph.invokes
    first = Runs(Test(graph, guesses[0]), session).actual
    if first.failed_at is not None:
        if (rejection := rejected(first)).detail == LACKS_CUSTOM_OPERATOR:
            unclaimed = "" if first.in_tflite else ", and the delegate does not claim it"
            raise Unsupported(rejection.detail + unclaimed)
        return judge(test, guesses[0], first)
    second = Runs(Test(graph, guesses[1]), session).actual
    if second.failed_at is not None:
        return judge(test, guesses[1], second)
    if problem := _disagreement(first, second, zeros):
        return problem._replace(log=first.log, plan=partitions.steps(graph, first))
    if not test.reference:
        raise Unsupported(f"{_WORKS}; to check the values, give --reference ORIGINAL.tflite")
    runs = Runs(Test(graph, Runs(Test(test.reference), session).expected), session)
    outcome = _against(test.reference, runs)
    return outcome._replace(outputs=output_errors(runs)).remarking(_WORKS)


def _against(reference: Graph, runs: Runs) -> Outcome:
    """Its nodes cannot be seen, so only what rounding may do to the original's is allowed for."""
    outcome, precision = (
        judge(runs.test, runs.expected, runs.actual),
        runs.session.backend.precision,
    )
    if not outcome.difference:
        return outcome
    if precision.steps:
        bounds = [
            [tolerance.bound_of(reference, each, n) for n in range(len(each.outputs))]
            for each in runs.expected
        ]
        expected = [
            each._replace(bounds=[tolerance.within_steps(bound, precision.steps) for bound in own])
            for each, own in zip(runs.expected, bounds, strict=True)
        ]
        outcome = judge(runs.test, expected, runs.actual)
        return outcome._replace(relied_on=str(precision)).remarking(f"judged with {precision}")
    expected = list(with_tolerances(Runs(Test(reference), runs.session), precision))
    outcome = judge(runs.test, expected, runs.actual)
    if outcome.verdict is Verdict.WRONG or not is_too_wide(reference, expected):
        return outcome
    detail = "rounding alone could change its outputs as much; give your own limit with --steps"
    return Outcome(Verdict.UNSUPPORTED, detail, deviation=outcome.deviation)


def _disagreement(first: Execution, second: Execution, zeros: list[Array]) -> Outcome | None:
    for ours, theirs in zip(first.outputs, second.outputs, strict=True):
        for index, (one, other, zero) in enumerate(zip(ours, theirs, zeros, strict=True)):
            if identical(one, other):
                continue
            if identical(one, fill_for(zero)):
                return Outcome(
                    Verdict.WRONG, f"it does not write output {index}", "output not written"
                )
            detail = f"it does not repeat itself: output {index} differs on the same inputs"
            return Outcome(Verdict.WRONG, detail, "does not repeat itself")
    return None
