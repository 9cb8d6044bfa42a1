"""What a model with a cache takes and gives, by the names in its signatures.

The names are litert-torch's, and those that LiteRT-LM looks for besides.
"""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from delegate.graph.graph import Graph
from delegate.graph.index_ranges import index_ranges, is_plain_integer

_STATE = re.compile("cache|state", re.IGNORECASE)
_TOKENS = ("tokens", "token_ids", "input_ids")
_POSITIONS = ("input_pos", "positions", "position_ids")


class Roles(NamedTuple):
    """Of one signature of a language model: the numbers of its tensors."""

    position: int
    # None if it takes embeddings.
    tokens: int | None
    masks: list[int]
    logits: int | None
    # How many positions an invoke takes.
    length: int


def roles(graph: Graph) -> Roles | None:
    def integers(names: tuple[str, ...]) -> int | None:
        found = (number for name, number in inputs.items() if name in names)
        return next((n for n in found if is_plain_integer(graph.tensors[n])), None)

    inputs = {name: number for name, number in graph.input_names.items() if number in graph.inputs}
    if (position := integers(_POSITIONS)) is None:
        return None
    length = math.prod(graph.tensors[position].shape)
    shapes = {n: graph.tensors[n].shape for name, n in inputs.items() if "mask" in name}
    masks = [number for number, shape in shapes.items() if length in shape[:-1]]
    return Roles(position, integers(_TOKENS), masks, logits_of(graph), length)


def logits_of(graph: Graph) -> int | None:
    named = graph.output_names.items()
    return next((n for name, n in named if name.endswith("logits") and n in graph.outputs), None)


def carried(source: Graph, target: Graph, names: Mapping[str, str] = {}) -> dict[int, int]:
    """For each input of `target` that gets an output of `source`, that output.

    `names` has the user's own pairs: an input's name for an output's.
    """
    alike = {name: name for name in source.output_names if _STATE.search(name)}
    outputs = {source.tensors[n].name: n for n in source.outputs} | dict(source.output_names)
    inputs = {target.tensors[n].name: n for n in target.inputs} | dict(target.input_names)
    pairs = (
        (inputs.get(new, -1), outputs.get(old, -1)) for old, new in (alike | dict(names)).items()
    )
    return {
        fed: made
        for fed, made in pairs
        if fed in target.inputs
        and made in source.outputs
        and str(target.tensors[fed]) == str(source.tensors[made])
    }


def places(graph: Graph, own: Roles, caches: list[int]) -> int:
    """How many positions the cache holds."""
    if own.masks:
        return min(graph.tensors[number].shape[-1] for number in own.masks)
    # A position that is computed with has no known range, and the cache's axes vary.
    known = index_ranges(graph).get(own.position)
    last = int(known.high.min()) if known else 0
    return last + own.length if last > 1 else min(max(graph.tensors[n].shape) for n in caches)
