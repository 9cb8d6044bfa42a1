"""Narrowing a failure of a whole model to the fewest nodes that show it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from delegate.check import obstacles
from delegate.engine.graph_job import GraphJob
from delegate.engine.lane import Lane
from delegate.graph.graph import Node, ranges
from delegate.result import Result

# Leaving out one node at a time takes a run for each.
_MOST_TO_THIN = 32

Nodes = Sequence[Node]


def narrow(whole: GraphJob, failure: Result, lane: Lane) -> tuple[GraphJob, Result] | None:
    """None if the failure does not survive being cut out of the model's file."""
    graph = whole.graph

    def job_for(nodes: Nodes) -> GraphJob:
        operators = ", ".join(node.label for node in nodes) if len(nodes) <= 4 else ""
        name = f"{ranges(node.number for node in nodes)} {operators}".strip()
        return replace(whole, name=name, graph=graph.piece(nodes))

    def alike(result: Result) -> bool:
        return (result.verdict, result.stage) == (failure.verdict, failure.stage)

    tried: dict[tuple[int, ...], bool] = {}

    def fails(nodes: Nodes) -> bool:
        key = tuple(node.number for node in nodes)
        if nodes and key not in tried:
            tried[key] = alike(lane.attempt(job_for(nodes)))
        return tried.get(key, False)

    usable = [node for node in graph.nodes if not obstacles.of_node(graph, node)]
    if not fails(usable):
        return None
    job = job_for(fewest(usable, fails))
    [confirmed] = lane.judge([job])
    return (job, confirmed) if alike(confirmed) else None


def fewest(nodes: Nodes, fails: Callable[[Nodes], bool]) -> Nodes:
    """Of nodes that fail together, the fewest found that still do."""
    while len(shorter := _trimmed(_trimmed(nodes, fails), fails, from_start=True)) < len(nodes):
        nodes = shorter
    # Later nodes can hide a fault and show it again, which misleads a bisection.
    for size in range(1, min(len(nodes), 3)):
        windows = (nodes[start : start + size] for start in range(len(nodes) - size + 1))
        if window := next(filter(fails, windows), None):
            return window
    # Nodes of other branches may lie between those that matter.
    for node in nodes[1:-1] if len(nodes) <= _MOST_TO_THIN else ():
        if fails(rest := [other for other in nodes if other is not node]):
            nodes = rest
    return nodes


def _trimmed(nodes: Nodes, fails: Callable[[Nodes], bool], *, from_start: bool = False) -> Nodes:
    def kept(count: int) -> Nodes:
        return nodes[-count:] if from_start else nodes[:count]

    passing, failing = 0, len(nodes)
    while failing - passing > 1:
        middle = (passing + failing) // 2
        passing, failing = (passing, middle) if fails(kept(middle)) else (middle, failing)
    return kept(failing)
