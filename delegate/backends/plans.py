"""From what a delegate that claims nothing was shown, to the entries of an execution plan."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from delegate.backends.execution import PlanEntry
from delegate.backends.request import Load


class PlannedNode(NamedTuple):
    number: int
    is_partition: bool
    is_xnnpacks: bool
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


class Offer(NamedTuple):
    """One subgraph."""

    plan: Sequence[PlannedNode]
    # Of each of its nodes, also those that left the plan.
    outputs: Sequence[tuple[int, ...]]


def entries(
    offers: Sequence[Offer], load: Load, *, has_default: bool
) -> Iterator[PlanEntry | None]:
    """One for each node of each plan, or None in a subgraph that is not known.

    TFLite offers a delegate the subgraphs in order, but leaves some out and names none. So those
    after the first are told apart by the outputs of their nodes, which the request has.
    """
    waiting = iter(load.subgraphs if load.first_is_pinned else [0, *load.subgraphs])
    for plan, outputs in offers:
        found = (n for n in waiting if not n or _is_subgraph(outputs, load.subgraphs[n]))
        subgraph = next(found, None)
        for node in plan:
            place, by_default = (
                None if node.is_partition else node.number,
                has_default and node.is_xnnpacks,
            )
            yield (
                None
                if subgraph is None
                else PlanEntry(place, node.inputs, node.outputs, subgraph, by_default)
            )


def _is_subgraph(outputs: Sequence[tuple[int, ...]], wanted: Sequence[tuple[int, ...]]) -> bool:
    return bool(outputs) == bool(wanted) and list(outputs[: len(wanted)]) == list(wanted)
