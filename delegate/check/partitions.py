"""Which of a model's nodes each partition of the execution plan stands for."""

import itertools
from collections.abc import Iterator, Sequence

from delegate.backends.execution import Execution, PlanEntry
from delegate.backends.spec import DEFAULT
from delegate.graph.graph import Graph
from delegate.results.reasons import Note, Reason
from delegate.results.result import PlanStep


def steps(graph: Graph, execution: Execution) -> tuple[PlanStep, ...]:
    """The plan in its order, for several nodes under a delegate. Nodes left to TFLite are joined.

    The subgraphs that TFLite's own nodes call follow. One whose caller is delegated never runs.
    """
    if graph.is_one_node or execution.in_tflite or execution.partly:
        return ()
    found: list[PlanStep] = []
    reached = {graph.number: graph}
    for each in (waiting := [graph]):
        number = each.number if graph.file or each is not graph else 0
        own = list(_steps(each, [step for step in execution.plan if step.subgraph == number]))
        on_cpu = {node for step in own if on_own_kernels(step) for node in step.nodes}
        for called in graph.called_by(node for node in each.nodes if node.number in on_cpu):
            if reached.setdefault(called.number, called) is called and called not in waiting:
                waiting.append(called)
        found += own
    return tuple(found)


def _steps(graph: Graph, plan: Sequence[PlanEntry]) -> Iterator[PlanStep]:
    if not any(step.node is None for step in plan):
        if graph.nodes:
            yield PlanStep(False, tuple(node.number for node in graph.nodes), graph.number)
        return
    nodes = iter(members(graph, plan))
    for is_partition, run in itertools.groupby(plan, lambda step: step.node is None):
        if is_partition:
            for entry in run:
                own = tuple(next(nodes))
                yield PlanStep(entry.is_delegated, own, graph.number, entry.by_default)
        else:
            yield PlanStep(False, tuple(_on_cpu(graph, list(run))), graph.number)


def on_own_kernels(step: PlanStep) -> bool:
    return not (step.delegated or step.by_default)


def joined(plan: Sequence[PlanStep]) -> list[PlanStep]:
    """With one step for all that lies between two of the delegate's partitions."""
    found: list[PlanStep] = []
    for (delegated, subgraph), run in itertools.groupby(plan, lambda s: (s.delegated, s.subgraph)):
        if delegated:
            found += run
        else:
            found.append(PlanStep(False, tuple(n for step in run for n in step.nodes), subgraph))
    return found


def note(plan: Sequence[PlanStep]) -> Note | None:
    def runner(step: PlanStep) -> str:
        return "delegate" if step.delegated else DEFAULT.name if step.by_default else "TFLite"

    steps = [[runner(step), list(step.nodes), step.subgraph] for step in plan]
    return Reason.PLAN.note(steps=steps) if plan else None


def taken_of(graph: Graph, shares: Sequence[tuple[int, int]]) -> set[int]:
    """The runtime does not name the subgraph of a share, so any of this one's size may be it."""
    return {taken for taken, count in shares if count == len(graph.nodes)}


def partly(graph: Graph, execution: Execution) -> Note | None:
    if not execution.partly:
        return None
    found = taken_of(graph, execution.shares)
    share = {"taken": found.pop(), "count": len(graph.nodes)} if len(found) == 1 else {}
    return Reason.PARTLY_DELEGATED.note(**share)


def _on_cpu(graph: Graph, plan: Sequence[PlanEntry]) -> list[int]:
    places = [step.node for step in plan if step.node is not None]
    found = [graph.nodes[place].number for place in places if place < len(graph.nodes)]
    if len(found) < len(places):  # The rest are of a composite that was replaced by its nodes.
        found += [node.number for node in graph.nodes if node.calls and node.number not in found]
    return found


def members(graph: Graph, plan: Sequence[PlanEntry]) -> list[list[int]]:
    """A partition holds the nodes that left the plan and lie between its inputs and outputs."""
    numbers, stayed = list(graph.tensors), set(_on_cpu(graph, plan))
    taken = [node for node in graph.nodes if node.number not in stayed]
    makers = {number: node for node in taken for number in node.results}
    partitions = [step for step in plan if step.node is None]
    owners: dict[int, int] = {}
    for index, step in enumerate(partitions):
        waiting = [numbers[position] for position in step.outputs if position < len(numbers)]
        while waiting:
            node = makers.get(waiting.pop())
            if node and node.number not in owners:
                owners[node.number] = index
                waiting += node.operands
    found: list[list[int]] = [[] for _ in partitions]
    for node in taken:
        # A node whose outputs nothing uses runs as soon as its operands are there.
        earlier = (owners.get(makers[n].number, 0) for n in node.operands if n in makers)
        found[owners.setdefault(node.number, max(earlier, default=0))].append(node.number)
    return found
