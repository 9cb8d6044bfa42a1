"""A node's result alone, held against where the node runs in the whole model.

A delegate may decline a node alone and take it in a model, or the reverse. And a fault may show
only where the node starts or ends a partition.
"""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import replace

from delegate.backends.choice import BUILTIN
from delegate.backends.local.session import Session
from delegate.check import partitions, unsupported_reasons
from delegate.check.test import Test
from delegate.engine.evidence.runs import KERNEL_IS_OFF, request_for
from delegate.engine.run.backend_runner import BackendRunner
from delegate.engine.run.job import Job
from delegate.graph.graph import Graph, Node, cut, ranges
from delegate.results.result import FAILURES, PlanStep, Result, Verdict
from delegate.workers.trace import Crash

_LATENT = "latent fault"


def warnings(results: Iterable[Result]) -> Iterator[str]:
    for result in results:
        if f"; {_LATENT}: " in result.detail and result.verdict not in FAILURES:
            yield (
                f"{_LATENT} on {result.backend} at {result.name} of {result.suite}: it fails when "
                "cut out, but not in its place, so a change to the model may bring it out"
            )


def _plan(graph: Graph, session: Session) -> tuple[PlanStep, ...]:
    execution = session.run(request_for(graph)._replace(invokes=()))
    return partitions.steps(graph, execution) if execution.failed_at is None else ()


class Placement:
    """For the nodes that one signature of a model reaches."""

    def __init__(self, whole: Test) -> None:
        self._whole = whole
        self._steps: dict[str, dict[tuple[int, int], PlanStep]] = {}

    def _steps_on(self, runner: BackendRunner) -> dict[tuple[int, int], PlanStep]:
        """By subgraph and node. Empty if the whole model does not load."""
        name, graph = runner.backend.name, self._whole.graph
        if name == BUILTIN or self._whole.unsupported_reason or graph.is_one_node:
            return {}
        if name not in self._steps:
            plan = runner.perform(functools.partial(_plan, graph))
            steps = () if isinstance(plan, Crash) else plan
            self._steps[name] = {(s.subgraph, node): s for s in steps for node in s.nodes}
        return self._steps[name]

    def review(
        self, graph: Graph, node: Node, job: Job, alone: Result, runner: BackendRunner
    ) -> Result:
        """`graph` is the node's subgraph, with its values."""
        if alone.verdict is Verdict.UNSUPPORTED or not (steps := self._steps_on(runner)):
            return alone
        if not (step := steps.get((graph.number, node.number))):
            detail = "it never runs: the delegate replaces the node that calls its subgraph"
            return _instead(alone, Verdict.UNSUPPORTED, detail)
        if alone.verdict is (Verdict.PASS if step.delegated else Verdict.FALLBACK):
            return alone
        if not step.delegated:
            detail = "in the whole model the delegate leaves it to TFLite"
            return _instead(alone, Verdict.FALLBACK, detail)
        if KERNEL_IS_OFF in alone.detail:  # Several nodes would be held to that very kernel.
            return alone
        # Later nodes could hide a wrong value, so a wrong node's own output is what is compared.
        piece = _with_neighbours(graph, node, step, later=alone.verdict is not Verdict.WRONG)
        if len(piece.nodes) > 1:
            [placed] = runner.judge([job.of(Test(piece, private=True))])
            beside = f"with its neighbours, as {ranges(each.number for each in piece.nodes)}"
            if placed.verdict is Verdict.PASS:
                result = _instead(alone, Verdict.PASS, f"it is right in its place, {beside}")
                if placed.relied_on:
                    result = replace(result, detail=f"{result.detail}; {placed.detail}")
                return replace(result, deviation=placed.deviation, relied_on=placed.relied_on)
        if alone.verdict is Verdict.FALLBACK:
            detail = "the delegate takes it only in the whole model, whose result covers it"
            return _instead(alone, Verdict.UNSUPPORTED, detail)
        return alone


def _instead(alone: Result, verdict: Verdict, detail: str) -> Result:
    if alone.verdict in FAILURES and verdict is not Verdict.UNSUPPORTED:
        detail += f"; {_LATENT}: cut out alone, it is {alone.verdict} ({alone.detail})"
    kept = ("id", "suite", "name", "operator", "backend", "type", "node", "subgraph", "signature")
    return Result(verdict=verdict, detail=detail, **{name: getattr(alone, name) for name in kept})


def _with_neighbours(graph: Graph, node: Node, step: PlanStep, *, later: bool) -> Graph:
    """The node and those of its partition that touch it. What leaves the partition, leaves this."""
    members = set(step.nodes)
    nodes = [
        other
        for other in graph.nodes
        if other.number in members
        and not unsupported_reasons.of_node(graph, other)
        and (
            other is node
            or set(other.results) & set(node.operands)
            or (later and set(other.operands) & set(node.results))
        )
    ]
    outside = [n for other in graph.nodes if other.number not in members for n in other.operands]
    return cut(graph.tensors, nodes, [*outside, *graph.outputs], graph.number)
