"""Random values for a model's tensors: seeded inputs, and stand-ins for a user's data."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from delegate.case import Array
from delegate.errors import Unsupported
from delegate.graph.graph import Graph, Node, Stored, TensorSpec
from delegate.graph.index_ranges import index_ranges, is_plain_integer

# The operands that decide a shape: axes, paddings, multiples, sizes.
SHAPE_OPERANDS = {
    **dict.fromkeys(("FILL", "SPLIT", "TRANSPOSE_CONV", "CONV_3D_TRANSPOSE"), (0,)),
    **dict.fromkeys(
        (
            *("ARG_MAX", "ARG_MIN", "BROADCAST_TO", "CUMSUM", "EXPAND_DIMS", "MEAN", "MIRROR_PAD"),
            *("ONE_HOT", "PAD", "PADV2", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN"),
            *("REDUCE_PROD", "RESHAPE", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "REVERSE_V2"),
            *("RFFT2D", "SEGMENT_SUM", "SPARSE_TO_DENSE", "SUM", "TILE", "TOPK_V2", "TRANSPOSE"),
        ),
        (1,),
    ),
    **dict.fromkeys(("BATCH_TO_SPACE_ND", "SLICE", "SPACE_TO_BATCH_ND", "SPLIT_V"), (1, 2)),
    **dict.fromkeys(
        (
            *("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", "SCATTER_ND"),
            *(f"UNSORTED_SEGMENT_{kind}" for kind in ("MAX", "MIN", "PROD", "SUM")),
        ),
        (2,),
    ),
    "DILATE": (1,),
    "BROADCAST_ARGS": (0, 1),
    "RANGE": (0, 1, 2),
    "STRIDED_SLICE": (1, 2, 3),
}
# The operand for which zero or a negative number is no use.
_POSITIVE = {"LOG": 0, "SQRT": 0, "RSQRT": 0, "POW": 0, "DIV": 1, "FLOOR_DIV": 1, "FLOOR_MOD": 1}
_BIAS = 1000
_PLAIN_INTEGER = 100

# The ends of floats. For quantised and 8-bit types, shares of the whole range from the zero point.
Span: TypeAlias = tuple[float, float]
USUAL_SPAN = (-1.0, 1.0)


class Maker:
    def __init__(self, graph: Graph, seed: int = 0, *, cautious: bool = False) -> None:
        """`cautious`: plain integers are only 0 or 1, which suits most lengths and indices."""
        self.cautious = cautious
        self._graph = graph
        self._seed = seed
        self._indices = index_ranges(graph)
        self._positive = {
            node.inputs[position]
            for node in graph.nodes
            if (position := _POSITIVE.get(node.operator, len(node.inputs))) < len(node.inputs)
        }

    def is_index(self, number: int) -> bool:
        return number in self._indices

    def value(self, number: int, span: Span = USUAL_SPAN, invoke: int = 0) -> Array:
        """Values that suit the tensor's type, quantisation and use."""
        spec = self._graph.tensors[number]
        random = np.random.default_rng([self._seed, number, invoke])
        dtype, shape = spec.dtype, spec.shape
        if spec.sparsity and dtype is not None:
            shape = (spec.raw().size // dtype.itemsize,)
        if dtype is None:  # Packed weights, such as int4.
            return random.integers(0, 256, spec.raw().size, np.uint8)
        if dtype.kind == "b":
            return np.asarray(random.random(shape) < 0.5)
        if dtype.kind in "fc":
            reach = max(map(abs, span))
            span = (reach / 20, reach) if number in self._positive else span
            parts = random.uniform(*span, (1 + (dtype.kind == "c"), *shape))
            return np.asarray(parts[0] + 1j * parts[1] if dtype.kind == "c" else parts[0], dtype)
        bounds = np.iinfo(dtype)
        ends = self._indices.get(number) or self._range(number, span)
        if self.cautious and is_plain_integer(spec) and dtype.itemsize > 1:
            ends = number in self._positive, 1
        least, most = max(bounds.min, -(2**62)), min(bounds.max, 2**62)
        low, high = (np.broadcast_to(np.int64(end), shape).clip(least, most) for end in ends)
        low, high = np.asarray(low, dtype), np.asarray(np.maximum(low, high), dtype)
        values = np.asarray(random.integers(low, high, shape, dtype, endpoint=True))
        # Faults gather at the ends, which chance would seldom reach.
        if is_lone_integer(spec) and invoke in (0, 2):
            return low if invoke else high
        if values.size > 1 and invoke == 0:
            values.flat[0], values.flat[-1] = low.flat[0], high.flat[-1]
        return values

    def _range(self, number: int, span: Span) -> tuple[int, int]:
        spec = self._graph.tensors[number]
        assert spec.dtype is not None
        bounds, is_positive = np.iinfo(spec.dtype), number in self._positive
        if not spec.scales and spec.dtype.itemsize > 1:
            # Beside indices, it is most likely a mask.
            return is_positive, 1 if self._indices else _PLAIN_INTEGER
        centre = int(spec.scales.zero_point[0]) if spec.scales else 0
        centre = min(max(centre, bounds.min), bounds.max)
        reach = _BIAS if bounds.bits > 16 else 2**bounds.bits
        low, high = centre + math.floor(span[0] * reach), centre + math.ceil(span[1] * reach)
        # TFLite's signed weights are symmetric: never -128.
        least = bounds.min + (spec.constant and bounds.min < 0)
        return max(least, centre + 1 if is_positive else low), high


def is_lone_integer(spec: TensorSpec) -> bool:
    """Such as a position. It takes three invokes to reach its ends and a value between them."""
    return is_plain_integer(spec) and math.prod(spec.shape) == 1 and not spec.constant


def shape_deciding(graph: Graph) -> set[int]:
    """The tensors whose values decide a shape, directly or through nodes that compute one."""
    found: set[int] = set()
    for node in reversed(graph.nodes):
        positions: Iterable[int] = SHAPE_OPERANDS.get(node.operator, ())
        found.update(node.inputs[p] for p in positions if p < len(node.inputs))
        if found.intersection(node.results):
            found.update(n for n in node.operands if _is_like_a_shape(node, graph.tensors[n]))
    return found - {-1}


def _is_like_a_shape(node: Node, spec: TensorSpec) -> bool:
    is_small = len(spec.shape) <= 1 and math.prod(spec.shape) <= 8
    is_plain = spec.element in ("int32", "int64") and not spec.scales
    return is_small and is_plain and node.operator not in ("SHAPE", "RANK")


def anonymous(graph: Graph, seed: int, amplitude: float) -> Graph:
    """The graph with random weights and inputs. Raises Unsupported if data would remain."""
    for node in graph.nodes:
        if node.custom_name or node.custom_options:
            raise Unsupported("a custom operator's name and options may hold your data")
        if node.operator == "BUCKETIZE" or any(isinstance(v, bytes) for v in node.options.values()):
            raise Unsupported(f"the options of {node.operator} may hold your data")
    maker, kept, tensors = Maker(graph, seed), shape_deciding(graph), {}
    # Like any other scales, those of blocks stay.
    kept.update(n for spec in graph.tensors.values() for n in (spec.blocks or ())[:2])
    for number, spec in graph.tensors.items():
        values: tuple[Stored | Array, ...] = ()
        if spec.element == "string":
            raise Unsupported("strings cannot be replaced by random ones")
        if spec.constant or number in graph.inputs:
            invokes = range(1 if spec.constant else graph.invokes)
            made = (maker.value(number, (-amplitude, amplitude), invoke) for invoke in invokes)
            values = spec.values if number in kept else tuple(made)
        tensors[number] = replace(spec, values=values, name="", private=False)
    piece = Graph(tensors, graph.nodes, graph.inputs, graph.outputs, number=graph.number)
    return replace(piece, reduced_precision=graph.reduced_precision)
