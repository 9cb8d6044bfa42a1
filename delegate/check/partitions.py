"""Which of a model's nodes each partition of the execution plan stands for."""

import itertools
from collections.abc import Sequence

from delegate.graph.graph import Graph, ranges
from delegate.result import PlanStep
from delegate.runtime.execution import Execution, Step


def steps(graph: Graph, execution: Execution) -> tuple[PlanStep, ...]:
    """The plan in its order, for several nodes under a delegate. Nodes on the CPU are joined."""
    if len(graph.nodes) == 1 or execution.in_tflite or execution.partly:
        return ()
    if not execution.delegated:
        return (PlanStep(False, tuple(node.number for node in graph.nodes)),)
    members, found = iter(_members(graph, execution.plan)), []
    for is_partition, run in itertools.groupby(execution.plan, lambda step: step.node is None):
        if is_partition:
            found += [PlanStep(True, tuple(next(members))) for _ in run]
        else:
            found.append(PlanStep(False, tuple(_on_cpu(graph, list(run)))))
    return tuple(found)


def describe(plan: Sequence[PlanStep]) -> str:
    total = sum(len(step.nodes) for step in plan)
    taken = sum(len(step.nodes) for step in plan if step.delegated)
    share = f"only {taken} of {total}" if taken < total else f"all {total}"
    parts = (f"{'delegate' if step.delegated else 'CPU'}: {ranges(step.nodes)}" for step in plan)
    return f"the delegate ran {share} nodes ({' > '.join(parts)})" if plan else ""


def _on_cpu(graph: Graph, plan: Sequence[Step]) -> list[int]:
    return [graph.nodes[step.node].number for step in plan if step.node is not None]


def _members(graph: Graph, plan: Sequence[Step]) -> list[list[int]]:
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
    members: list[list[int]] = [[] for _ in partitions]
    for node in taken:
        # A node whose outputs nothing uses runs as soon as its operands are there.
        earlier = (owners.get(makers[n].number, 0) for n in node.operands if n in makers)
        members[owners.setdefault(node.number, max(earlier, default=0))].append(node.number)
    return members
