"""Outputs of which an operator defines only the first rows: one for each object that it finds."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from delegate.case import Array
from delegate.graph.graph import Graph

DETECTOR = "TFLite_Detection_PostProcess"
# The last result of each is the count.
COUNTING = (DETECTOR, "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
_ROW_BY_ROW = (
    *("ADD", "CAST", "DEQUANTIZE", "DIV", "EXPAND_DIMS", "GATHER", "MUL", "QUANTIZE", "RESHAPE"),
    *("SQUEEZE", "SUB"),
)


class _Rows(NamedTuple):
    # The tensor that holds the count, and how many rows there is room for.
    counter: int
    room: int


def counted(graph: Graph) -> dict[int, _Rows]:
    found: dict[int, _Rows] = {}
    for node in graph.nodes:
        if node.label in COUNTING and len(node.results) > 1:
            *lists, counter = node.results
            room = graph.tensors[lists[-1]].shape[-1:]
            found |= dict.fromkeys(lists, _Rows(counter, *room or (1,)))
        elif found and node.operator in _ROW_BY_ROW:
            operands = node.operands[1:] if node.operator == "GATHER" else node.operands
            if rows := next((found[n] for n in operands if n in found), None):
                found |= dict.fromkeys(node.results, rows)
    return found


def undefined(
    graph: Graph, values: Mapping[int, Array], invoke: int
) -> Iterator[tuple[int, Array]]:
    """Each of these tensors that has such rows, with a mask of them."""
    for number, (counter, room) in counted(graph).items():
        spec = graph.tensors[counter]
        count = values.get(counter, spec.value(invoke) if spec.values else None)
        value = values.get(number)
        if value is not None and count is not None and room and not value.size % room:
            beyond = np.arange(room) >= count.max(initial=0)
            yield number, np.repeat(beyond, value.size // room).reshape(value.shape)


def cleared(
    graph: Graph, numbers: Sequence[int], values: Sequence[Array], invoke: int
) -> list[Array]:
    """With zeros in those rows."""
    found = dict(zip(numbers, values, strict=True))
    for number, mask in list(undefined(graph, found, invoke)):
        found[number] = np.where(mask, np.zeros_like(found[number]), found[number])
    return [found[number] for number in numbers]
