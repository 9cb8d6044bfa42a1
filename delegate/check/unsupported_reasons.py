"""Why a node, or a whole model, cannot be checked."""

from collections.abc import Iterable

from delegate.graph.graph import Graph, Node
from delegate.results.reasons import Note, Reason

_RANDOM = ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL")


def of_values(graph: Graph, numbers: Iterable[int]) -> Note | None:
    """Why these tensors cannot be fed or compared, if they cannot."""
    for number in numbers:
        spec = graph.tensors[number]
        if spec.dtype is None and not spec.constant:
            return Reason.UNREADABLE_TYPE.note(type=spec.element)
    return None


def of_node(graph: Graph, node: Node) -> Note | None:
    if node.unsupported_reason:
        return Reason.CANNOT_RUN.note(message=node.unsupported_reason)
    if node.is_control_flow:
        return Reason.CONTROL_FLOW.note()
    for number in (*node.operands, *node.results, *node.intermediates):
        if why_not := graph.tensors[number].unsupported_reason:
            return Reason.CANNOT_BE_CUT.note(tensor=str(graph.tensors[number]), message=why_not)
    if not set(node.results) - set(node.operands):
        return of_values(graph, node.operands) or Reason.NO_OUTPUT.note()
    if node.operator in _RANDOM:
        return Reason.RANDOM_OUTPUT.note()
    return of_values(graph, (*node.operands, *node.results))


def of_one_kernel(graph: Graph, node: Node) -> Note | None:
    """Why it cannot be held to one node's tolerance."""
    return of_node(graph, node) or (Reason.CONTROL_FLOW.note() if node.calls else None)


def of_model(graph: Graph) -> Note | None:
    if not graph.outputs:
        return Reason.NO_MODEL_OUTPUT.note()
    for node in (node for each in graph.reached() for node in each.nodes):
        if node.operator in _RANDOM:
            return Reason.RANDOM_NODE.note(node=node.number)
    return of_values(graph, (*graph.inputs, *graph.outputs))
