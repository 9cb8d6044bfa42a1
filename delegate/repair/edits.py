"""The edits that may cure a fault, from the one that costs least to the one that costs most."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from delegate.graph.graph import Graph, Node, ranges
from delegate.graph.replacement import NotApplicable, Replacement, only_if
from delegate.operators import registry
from delegate.repair import folding

BARRIER, REWRITE, PIN = "barrier", "rewrite", "pin"
# Of nodes that fail only together, the last so many are edited one by one.
_MOST_NODES = 3
# More operands than this get a barrier all at once.
_MOST_SINGLE_BARRIERS = 2
_ACTIVATION, _CLAMPS = "fused_activation_function", ("RELU", "RELU6", "RELU_N1_TO_1")


class Candidate(NamedTuple):
    kind: str
    nodes: Sequence[Node]
    name: str
    # Raises NotApplicable.
    make: Callable[[], Sequence[Replacement]]


def candidates(
    graph: Graph, nodes: Sequence[Node], *, only_pins: bool = False
) -> Iterator[Candidate]:
    """For nodes that fail together, or for one. `only_pins`: all of them must leave the backend."""
    singly = [] if only_pins else nodes[::-1][:_MOST_NODES]
    for edits in (_barriers, rewrites):
        for node in singly:
            yield from edits(graph, node)
    for group in [[node] for node in singly if len(nodes) > 1] + [list(nodes)]:
        name = f"{ranges(node.number for node in group)} pinned to TFLite"
        yield Candidate(PIN, group, name, functools.partial(_each, graph, group, _pin))
    name = f"{ranges(node.number for node in nodes)} pinned to TFLite in place"
    yield Candidate(PIN, nodes, name, functools.partial(_each, graph, nodes, _pin_in_place))


def rewrites(graph: Graph, node: Node) -> Iterator[Candidate]:
    entry = registry().get(node.operator)
    for name, apply in entry.rewrites if entry and not node.unsupported_reason else ():
        make = functools.partial(_each, graph, [node], apply)
        yield Candidate(REWRITE, [node], f"node {node.number}: {name}", make)
    if node.options.get(_ACTIVATION) in _CLAMPS and not node.unsupported_reason:
        name = f"node {node.number}: its activation written as a node of its own"
        yield Candidate(REWRITE, [node], name, functools.partial(_each, graph, [node], _unfused))
    name = f"node {node.number}: constant expressions computed in advance"
    yield Candidate(REWRITE, [node], name, functools.partial(folding.folded, graph, node))


def _unfused(edit: Replacement) -> None:
    node = edit.node
    # An LSTM's activation is inside its cell.
    only_if(len(node.outputs) == 1 and "LSTM" not in node.operator and "RNN" not in node.operator)
    inner, options = edit.tensor(node.outputs[0]), {**node.options, _ACTIVATION: "NONE"}
    edit.add(node.operator, node.inputs, inner, node.options_table, options, node.version)
    edit.add(node.options[_ACTIVATION], [inner], node.outputs[0], None)


def _each(
    graph: Graph, nodes: Sequence[Node], apply: Callable[[Replacement], None]
) -> list[Replacement]:
    edits = [Replacement(graph, node) for node in nodes]
    for edit in edits:
        apply(edit)
    return edits


def _barriers(graph: Graph, node: Node) -> Iterator[Candidate]:
    """A node that changes nothing keeps a delegate from fusing nodes or sharing their memory."""

    def barrier(place: str, apply: Callable[[Replacement], None]) -> Candidate:
        name = f"a barrier {place} node {node.number}"
        return Candidate(BARRIER, [node], name, functools.partial(_each, graph, [node], apply))

    fed = [
        position
        for position, number in enumerate(node.inputs)
        if number >= 0 and not (graph.tensors[number].constant or graph.tensors[number].variable)
    ]
    for position in fed if 1 < len(fed) <= _MOST_SINGLE_BARRIERS else ():
        yield barrier(f"on input {position} of", functools.partial(_before, [position]))
    if fed:
        yield barrier("before", functools.partial(_before, fed))
    yield barrier("after", _after)


def _before(positions: Sequence[int], edit: Replacement) -> None:
    inputs = list(edit.node.inputs)
    for position in positions:
        inputs[position] = _copy(edit, inputs[position], edit.tensor(inputs[position]))
    edit.keep(inputs, edit.node.outputs)


def _after(edit: Replacement) -> None:
    node = edit.node
    only_if(node.outputs and node.results == list(node.outputs))
    edit.keep(node.inputs, inner := [edit.tensor(number) for number in node.outputs])
    for source, target in zip(inner, node.outputs, strict=True):
        _copy(edit, source, target)


def _copy(edit: Replacement, source: int, target: int) -> int:
    """A TRANSPOSE that moves no axis. Unlike a RESHAPE, it suits any size."""
    if not (rank := len(edit.spec(source).shape)):
        return edit.reshape(source, target)
    return edit.add("TRANSPOSE", [source, edit.constant(range(rank))], target, "TransposeOptions")


def _pin(edit: Replacement) -> None:
    specs = [edit.spec(number) for number in edit.node.operands]
    if any(spec.variable for spec in specs):
        raise NotApplicable("the node keeps state in variable tensors, which it would then lose")
    if any(spec.blocks for spec in specs):
        raise NotApplicable("its blockwise weights refer to tensors of their own subgraph")
    edit.pinned = True


def _pin_in_place(edit: Replacement) -> None:
    only_if(not edit.graph.is_pinned)
    edit.pinned = edit.in_place = True
