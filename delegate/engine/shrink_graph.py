"""Finding the fewest nodes that show a failure."""

from collections.abc import Callable, Sequence

from delegate.graph.graph import Node

# Leaving out one node at a time takes a run for each.
_MOST_TO_THIN = 32

Nodes = Sequence[Node]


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
