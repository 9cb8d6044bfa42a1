"""Where each node runs in the whole model, and how it does beside its neighbours."""

import functools
from collections.abc import Iterable, Iterator

from delegate.backends.bench import Bench
from delegate.backends.execution import NotRun
from delegate.check import partitions, unsupported_reasons
from delegate.check.decide.placement import in_place
from delegate.check.test import Test
from delegate.engine.evidence.requests import request_for
from delegate.engine.run.backend_runner import BackendRunner
from delegate.engine.run.job import Job
from delegate.graph.graph import Graph, Node
from delegate.results.reasons import Reason
from delegate.results.result import PlanStep, Result, Verdict
from delegate.workers.trace import Crash


def warnings(results: Iterable[Result]) -> Iterator[str]:
    for result in results:
        if result.note(Reason.LATENT_FAULT):
            yield (
                f"latent fault on {result.backend} at {result.name} of {result.suite}: it fails "
                "when cut out, but not in its place, so a change to the model may bring it out"
            )


def _plan(graph: Graph, bench: Bench) -> tuple[PlanStep, ...]:
    execution = bench.subject.run(request_for(graph).invoking([])).unless_crashed()
    has_plan = execution.failed_at is None and execution.not_run in (None, NotRun.ONLY_COMPILED)
    return partitions.steps(graph, execution) if has_plan else ()


class Placement:
    """For the nodes that one signature of a model reaches."""

    def __init__(self, whole: Test) -> None:
        self._whole = whole
        self._steps: dict[str, dict[tuple[int, int], PlanStep]] = {}

    def _steps_on(self, runner: BackendRunner) -> dict[tuple[int, int], PlanStep]:
        """By subgraph and node. Empty if the whole model does not load."""
        name, graph = runner.backend.name, self._whole.graph
        if runner.backend.is_plain or self._whole.unsupported_reason or graph.is_one_node:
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
        is_open = alone.verdict is Verdict.UNSUPPORTED and not alone.is_sound
        if is_open or not (steps := self._steps_on(runner)):
            return alone

        def with_neighbours(step: PlanStep) -> tuple[list[int], Result] | None:
            # Later nodes could hide a wrong value, so a wrong node's own output is compared.
            piece = _with_neighbours(graph, node, step, later=alone.verdict is not Verdict.WRONG)
            if len(piece.nodes) == 1:
                return None
            [placed] = runner.judge([job.of(Test(piece, private=True))])
            return [each.number for each in piece.nodes], placed

        return in_place(alone, steps.get((graph.number, node.number)), with_neighbours)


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
    return graph.cut(nodes, [*outside, *graph.outputs])
