"""The steps that run a graph."""

from collections.abc import Mapping

from delegate.backends.request import Allocate, Invoke, Load, Request, Step
from delegate.graph import writer
from delegate.graph.graph import Graph, Stored
from delegate.operators import READ_ONLY_SHAPES


def request_for(graph: Graph, *, as_shipped: bool = False) -> Request:
    """Load it, and take each of its invokes. Raises Unsupported."""
    model = graph.file or writer.write(graph)
    subgraph = graph.number if graph.file else 0
    inputs, outputs = graph.positions(graph.inputs), graph.positions(graph.outputs)
    is_pinned = graph.first_is_pinned and bool(graph.file)
    shapes = [graph.tensors[number].shape for number in graph.resized]
    named = next(iter(graph.output_names.items()), None)
    signatures = {subgraph: (graph.signature_key, *named)} if subgraph and named else {}
    steps: list[Step] = [
        Load(model, 0, _node_outputs(graph), is_pinned, signatures, _weights(graph), graph),
        Allocate(dict(zip(graph.positions(graph.resized), shapes, strict=True)), subgraph),
    ]
    invokes = (
        Invoke(dict(zip(inputs, graph.feeds(n), strict=True)), outputs, subgraph=subgraph)
        for n in range(graph.invokes if has_inputs(graph) else 0)
    )
    with_plan = not graph.is_one_node or bool(graph.subgraphs)
    return Request([*steps, *invokes], is_answered_early(graph), with_plan, as_shipped)


def has_inputs(graph: Graph) -> bool:
    return all(graph.tensors[number].values for number in graph.inputs)


def _weights(graph: Graph) -> list[tuple[str, int, int]]:
    specs = (spec for each in (graph, *graph.subgraphs) for spec in each.tensors.values())
    places = (spec.values[0] for spec in specs if spec.constant)
    return [place[:3] for place in places if isinstance(place, Stored) and place.shape is None]


def _node_outputs(graph: Graph) -> Mapping[int, list[tuple[int, ...]]]:
    """Of the subgraphs after the first, by the tensors' places in its flatbuffer."""
    found = {}
    for number, each in enumerate(graph.subgraphs, 1):
        places = {-1: -1} | {tensor: place for place, tensor in enumerate(each.tensors)}
        if not each.is_pinned:
            found[number] = [tuple(places[n] for n in node.outputs) for node in each.nodes]
    return found


def is_answered_early(graph: Graph) -> bool:
    """Whether TFLite's own kernels may compute an output while they prepare."""
    if not graph.is_one_node:
        return True
    return not graph.inputs or graph.nodes[0].operator in READ_ONLY_SHAPES
