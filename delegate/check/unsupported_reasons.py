"""Why a node, or a whole model, cannot be checked."""

from collections.abc import Iterable

from delegate.graph.graph import Graph, Node

_RANDOM = ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL")


def of_values(graph: Graph, numbers: Iterable[int]) -> str:
    """Why these tensors cannot be fed or compared, if they cannot."""
    for number in numbers:
        spec = graph.tensors[number]
        if spec.dtype is None and not spec.constant:
            return f"a run-time tensor of type {spec.element} can be neither fed nor compared"
    return ""


def of_node(graph: Graph, node: Node) -> str:
    if node.unsupported_reason:
        return node.unsupported_reason
    if node.calls:
        return "it is control flow: it calls another subgraph"
    for number in (*node.operands, *node.results, *node.intermediates):
        if why_not := graph.tensors[number].unsupported_reason:
            return f"it cannot be cut out: its tensor {graph.tensors[number]} {why_not}"
    if not set(node.results) - set(node.operands):
        return of_values(graph, node.operands) or "it has no output to compare"
    if node.operator in _RANDOM:
        return "its output is random"
    return of_values(graph, (*node.operands, *node.results))


def of_model(graph: Graph) -> str:
    if not graph.outputs:
        return "no node makes an output of the model"
    for node in (node for each in graph.reached() for node in each.nodes):
        if node.operator in _RANDOM:
            return f"the output of node {node.number} is random"
    return of_values(graph, (*graph.inputs, *graph.outputs))
