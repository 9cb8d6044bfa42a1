"""Where each node runs in the whole model, and how it does beside its neighbours."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from delegate.backends.bench import Bench
from delegate.backends.execution import NotRun
from delegate.check import partitions, unsupported_reasons
from delegate.check.decide.placement import in_place, with_no_plan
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


class _Placed(NamedTuple):
    # By subgraph and node. Empty if the whole model does not load, or the runtime has no plan.
    steps: Mapping[tuple[int, int], PlanStep] = {}
    # As an Execution has them.
    shares: Sequence[tuple[int, int]] = ()


def _placed(graph: Graph, bench: Bench) -> _Placed:
    execution = bench.subject.run(request_for(graph).invoking([])).unless_crashed()
    if execution.failed_at is not None or execution.not_run not in (None, NotRun.ONLY_COMPILED):
        return _Placed()
    steps = partitions.steps(graph, execution)
    return _Placed({(s.subgraph, node): s for s in steps for node in s.nodes}, execution.shares)


class Placement:
    """For the nodes that one signature of a model reaches."""

    def __init__(self, whole: Test) -> None:
        self._whole = whole
        self._found: dict[str, _Placed] = {}
        self._accepted: dict[tuple[str, int], int] = {}

    def _placed_on(self, runner: BackendRunner) -> _Placed:
        name, graph = runner.backend.name, self._whole.graph
        if runner.backend.is_plain or self._whole.unsupported_reason or graph.is_one_node:
            return _Placed()
        if name not in self._found:
            found = runner.perform(functools.partial(_placed, graph))
            self._found[name] = _Placed() if isinstance(found, Crash) else found
        return self._found[name]

    def review(
        self, graph: Graph, node: Node, job: Job, alone: Result, runner: BackendRunner
    ) -> Result:
        """`graph` is the node's subgraph, with its values."""
        if alone.verdict is Verdict.UNSUPPORTED and not alone.is_sound:
            return alone
        steps, shares = self._placed_on(runner)
        taken = partitions.taken_of(graph, shares)
        if taken and alone.verdict is Verdict.PASS:
            if (key := (runner.backend.name, graph.number)) not in self._accepted:
                self._accepted[key] = _accepted_alone(graph, job, runner)
            return with_no_plan(alone, min(taken), self._accepted[key])
        if not steps:
            return alone

        def with_neighbours(step: PlanStep) -> tuple[list[int], Result] | None:
            # Later nodes could hide a wrong value, so a wrong node's own output is compared.
            piece = _with_neighbours(graph, node, step, later=alone.verdict is not Verdict.WRONG)
            if len(piece.nodes) == 1:
                return None
            [placed] = runner.judge([job.of(Test(piece, private=True))])
            return [each.number for each in piece.nodes], placed

        return in_place(alone, steps.get((graph.number, node.number)), with_neighbours)


def _accepted_alone(graph: Graph, job: Job, runner: BackendRunner) -> int:
    """How many of its nodes the backend takes when they are cut out. One of each form is tried."""
    forms: dict[str, list[Node]] = defaultdict(list)
    for node in graph.nodes:
        is_weights = all(graph.tensors[number].constant for number in node.results)
        if not (is_weights or unsupported_reasons.of_node(graph, node)):
            forms[graph.describe(node)].append(node)

    def is_taken(node: Node) -> bool:
        result = runner.attempt(job.of(Test(graph.cut([node]), private=True)))
        return result.verdict is not Verdict.FALLBACK

    return sum(len(nodes) for nodes in forms.values() if is_taken(nodes[0]))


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
