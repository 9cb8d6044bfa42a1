"""Telling from a compiled model which of the original's nodes the compiler took."""

from collections.abc import Iterable, Sequence

from delegate.backends.execution import Execution, Placement, PlanEntry, placement_in
from delegate.graph import writer
from delegate.graph.graph import Graph, Node


def places(original: Graph, compiled: Graph) -> dict[int, int]:
    """The places in the original of the compiled model's tensors that kept their names."""
    by_name = {writer.name_at(place).decode(): place for place in range(len(original.tensors))}
    found = {n: by_name[spec.name] for n, spec in compiled.tensors.items() if spec.name in by_name}
    # A compiler that renames them keeps its inputs and outputs in order.
    for ours, theirs in ((original.inputs, compiled.inputs), (original.outputs, compiled.outputs)):
        if len(ours) == len(theirs) and not set(theirs) <= set(found):
            found |= zip(theirs, original.positions(ours), strict=True)
    return found


def is_new(node: Node, original: Graph) -> bool:
    """A custom node that the compiler made, which stands for the NPU."""
    own = {each.custom_name for graph in original.reached() for each in graph.nodes}
    return bool(node.custom_name) and node.custom_name not in own


def as_written(original: Graph, compiled: Graph) -> list[PlanEntry]:
    """The compiled model's plan, where no runtime has told it."""
    return [
        PlanEntry(None if is_new(node, original) else node.number, node.inputs, node.outputs)
        for node in compiled.nodes
    ]


def place(
    execution: Execution, original: Graph, compiled: Graph, plan: Sequence[PlanEntry], subgraph: int
) -> None:
    """`plan` is of the compiled model. The execution gets that of the original."""
    where = places(original, compiled)
    tensor_places = {number: place for place, number in enumerate(original.tensors)}
    makers = {
        (node.label, tuple(tensor_places[n] for n in node.results)): position
        for position, node in enumerate(original.nodes)
    }

    def moved(numbers: Iterable[int]) -> tuple[int, ...]:
        return tuple(where[number] for number in numbers if number in where)

    entries, is_whole = [], not original.subgraphs
    for entry in (each for each in plan if not each.subgraph):
        node = None
        if entry.node is not None:
            node = makers.get((compiled.nodes[entry.node].label, moved(entry.outputs)))
            # The compiler may leave a node to the CPU in another form.
            is_whole &= node is not None
        entries.append(
            PlanEntry(node, moved(entry.inputs), moved(entry.outputs), subgraph, entry.by_default)
        )
    has_npu = any(is_new(node, original) for each in compiled.subgraphs for node in each.nodes)
    placement = Placement.SOME if has_npu else placement_in(list(plan))
    if placement is Placement.SOME and (original.is_one_node or not is_whole):
        execution.placement, execution.plan = placement, []
    else:
        execution.placement, execution.plan = placement, entries if is_whole else []
