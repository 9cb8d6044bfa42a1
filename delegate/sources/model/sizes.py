"""Sizes for the extents that a model leaves open. They are stored as 1, which hides faults."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from delegate.case import Shape
from delegate.errors import Unsupported
from delegate.graph import reader
from delegate.graph.graph import Graph

# For the first axis of several, which is mostly a batch, and for the others. A model of pictures
# may need hundreds, and one that was converted for a batch of 1 may take no other.
_SIZES = ((4, 4), (2, 32), (2, 224), (1, 4), (1, 32), (1, 224), (1, 256))
_LARGE = 4096


def is_open(graph: Graph) -> bool:
    return any(-1 in graph.tensors[number].shape_signature for number in graph.inputs)


def is_stuck_at_one(graph: Graph, tried: Sequence[Sequence[Shape]], fixed: Collection[int]) -> bool:
    """Whether some open extent, outside the `fixed` inputs, is 1 in all the sizes tried."""
    return any(
        extent == -1 and all(shapes[place][axis] == 1 for shapes in tried)
        for place, number in enumerate(graph.inputs)
        if number not in fixed
        and len(graph.tensors[number].shape_signature) == len(tried[0][place])
        for axis, extent in enumerate(graph.tensors[number].shape_signature)
    )


def larger(graph: Graph, fixed: Collection[int] = ()) -> Iterator[Graph]:
    """Sizes to try in turn, as graphs with no values. An extent above 1 only grows if none is 1."""
    seen = [graph.input_shapes()]
    free = {n: graph.tensors[n] for n in graph.inputs if n not in fixed}
    has_ones = is_stuck_at_one(graph, seen, fixed)
    for first, other in _SIZES:
        specs = {}
        for number, spec in free.items():
            batch = min(first, 2) if math.prod(spec.shape) > _LARGE else first
            shape = list(spec.shape)
            for axis, extent in enumerate(spec.shape_signature[: len(shape)]):
                size = batch if axis == 0 and len(shape) > 1 else other
                if extent == -1 and (shape[axis] == 1 or not has_ones):
                    shape[axis] = shape[axis] * (size if has_ones else min(size, 2))
            specs[number] = replace(spec, shape=tuple(shape))
        resized = without_values(graph.updated(specs))
        try:
            reader.check_size(resized)
        except Unsupported:
            continue
        if resized.input_shapes() not in seen:
            seen.append(resized.input_shapes())
            yield replace(resized, resized=list({*graph.resized, *specs}))


def without_values(graph: Graph) -> Graph:
    return graph.updated({n: replace(graph.tensors[n], values=()) for n in graph.inputs})
