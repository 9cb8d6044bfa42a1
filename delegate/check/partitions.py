"""Which of a model's nodes each partition of the execution plan stands for."""

import itertools
from collections.abc import Sequence

from delegate.graph.graph import Graph, ranges
from delegate.runtime.graphs import Step


def describe(graph: Graph, plan: Sequence[Step]) -> str:
    """The plan in its order: `delegate: nodes 0-3 > CPU: node 4 > delegate: nodes 5-8`."""
    members = iter(_members(graph, plan))
    parts = []
    for is_partition, steps in itertools.groupby(plan, lambda step: step.node is None):
        if is_partition:
            parts += [f"delegate: {ranges(next(members))}" for _ in steps]
        else:
            parts.append(f"CPU: {ranges(on_cpu(graph, list(steps)))}")
    return " > ".join(parts)


def on_cpu(graph: Graph, plan: Sequence[Step]) -> list[int]:
    return [graph.nodes[step.node].number for step in plan if step.node is not None]


def _members(graph: Graph, plan: Sequence[Step]) -> list[list[int]]:
    """A partition holds the nodes that left the plan and lie between its inputs and outputs."""
    numbers, stayed = list(graph.tensors), set(on_cpu(graph, plan))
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
