"""Which of a model's nodes each partition of the execution plan stands for."""

import itertools
from collections.abc import Iterator, Sequence

from delegate.backends.execution import Execution, Step
from delegate.graph.graph import Graph, ranges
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
        on_cpu = {node for step in own if not step.delegated for node in step.nodes}
        for called in graph.called_by(node for node in each.nodes if node.number in on_cpu):
            if reached.setdefault(called.number, called) is called and called not in waiting:
                waiting.append(called)
        found += own
    return tuple(found)


def _steps(graph: Graph, plan: Sequence[Step]) -> Iterator[PlanStep]:
    if not any(step.node is None for step in plan):
        if graph.nodes:
            yield PlanStep(False, tuple(node.number for node in graph.nodes), graph.number)
        return
    nodes = iter(members(graph, plan))
    for is_partition, run in itertools.groupby(plan, lambda step: step.node is None):
        if is_partition:
            yield from (PlanStep(True, tuple(next(nodes)), graph.number) for _ in run)
        else:
            yield PlanStep(False, tuple(_on_cpu(graph, list(run))), graph.number)


def describe(plan: Sequence[PlanStep]) -> str:
    total = sum(len(step.nodes) for step in plan)
    taken = sum(len(step.nodes) for step in plan if step.delegated)
    share = f"only {taken} of {total}" if taken < total else f"all {total}"
    parts = []
    for subgraph, own in itertools.groupby(plan, lambda step: step.subgraph):
        order = (f"{'delegate' if s.delegated else 'TFLite'}: {ranges(s.nodes)}" for s in own)
        parts.append(f"in subgraph {subgraph}, " * bool(subgraph) + " > ".join(order))
    return f"the delegate ran {share} nodes ({' | '.join(parts)})" if plan else ""


def _on_cpu(graph: Graph, plan: Sequence[Step]) -> list[int]:
    places = [step.node for step in plan if step.node is not None]
    found = [graph.nodes[place].number for place in places if place < len(graph.nodes)]
    if len(found) < len(places):  # The rest are of a composite that was replaced by its nodes.
        found += [node.number for node in graph.nodes if node.calls and node.number not in found]
    return found


def members(graph: Graph, plan: Sequence[Step]) -> list[list[int]]:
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
