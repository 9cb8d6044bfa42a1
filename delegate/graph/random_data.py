"""Random values for a model's tensors: seeded inputs, and stand-ins for a user's data."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from delegate.case import Array, Shape
from delegate.errors import Unsupported
from delegate.graph.graph import Graph, Node, Stored, TensorSpec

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
# The operand that holds indices.
_INDICES = {
    **dict.fromkeys(("EMBEDDING_LOOKUP", "ONE_HOT", "SCATTER_ND", "SPARSE_TO_DENSE"), 0),
    **dict.fromkeys(("GATHER", "GATHER_ND", "REVERSE_SEQUENCE"), 1),
    **{f"UNSORTED_SEGMENT_{kind}": 1 for kind in ("MAX", "MIN", "PROD", "SUM")},
}
# The operand for which zero or a negative number is no use.
_POSITIVE = {"LOG": 0, "SQRT": 0, "RSQRT": 0, "POW": 0, "DIV": 1, "FLOOR_DIV": 1, "FLOOR_MOD": 1}
_BIAS = 1000
_PLAIN_INTEGER = 100


class Maker:
    def __init__(self, graph: Graph, seed: int = 0) -> None:
        self._graph = graph
        self._seed = seed
        self._users: dict[int, list[tuple[Node, int]]] = defaultdict(list)
        for node in graph.nodes:
            for position, number in enumerate(node.inputs):
                self._users[number].append((node, position))
        self._has_indices = any(
            node.operator in _INDICES for each in graph.reached() for node in each.nodes
        )

    def value(self, number: int, amplitude: float = 1.0, invoke: int = 0) -> Array:
        """Values that suit the tensor's type, quantisation and use, within a share of its range."""
        spec, users = self._graph.tensors[number], self._users[number]
        random = np.random.default_rng([self._seed, number, invoke])
        dtype, shape = spec.dtype, spec.shape
        if spec.sparsity and dtype is not None:
            shape = (spec.raw().size // dtype.itemsize,)
        if dtype is None:  # Packed weights, such as int4.
            return random.integers(0, 256, spec.raw().size, np.uint8)
        if dtype.kind == "b":
            return np.asarray(random.random(shape) < 0.5)
        positive = any(_POSITIVE.get(node.operator) == position for node, position in users)
        if dtype.kind in "fc":
            parts = random.uniform(0.05 if positive else -1, 1, (1 + (dtype.kind == "c"), *shape))
            values = parts[0] + 1j * parts[1] if dtype.kind == "c" else parts[0]
            return np.asarray(amplitude * values, dtype)
        for node, position in users:
            if _INDICES.get(node.operator) == position:
                extents = np.maximum(self._extents(node, spec), 1)
                return np.asarray(random.integers(0, extents, shape), dtype)
        centre, low, high = self._range(spec, amplitude)
        low = min(centre + 1, high) if positive else low
        return np.asarray(random.integers(low, max(high, low), shape, dtype, endpoint=True))

    def _range(self, spec: TensorSpec, amplitude: float) -> tuple[int, int, int]:
        assert spec.dtype is not None
        bounds = np.iinfo(spec.dtype)
        if not spec.scales and spec.dtype.itemsize > 1:
            # It may become an index further on, and any table has rows 0 and 1.
            return 0, 0, 1 if self._has_indices else _PLAIN_INTEGER
        centre = int(spec.scales.zero_point[0]) if spec.scales else 0
        centre = min(max(centre, bounds.min), bounds.max)
        reach = math.ceil(amplitude * (_BIAS if bounds.bits > 16 else 2**bounds.bits))
        # TFLite's signed weights are symmetric: never -128.
        least = bounds.min + (spec.constant and bounds.min < 0)
        return centre, max(least, centre - reach), min(bounds.max, centre + reach)

    def _extents(self, node: Node, indices: TensorSpec) -> Array:
        """What each index must stay below. It broadcasts against the indices."""
        operands = [self._graph.tensors[number].shape for number in node.operands]
        output = self._graph.tensors[node.results[0]].shape if node.results else ()
        depth = indices.shape[-1] if indices.shape else 1
        extents: int | Shape
        try:
            match node.operator:
                case "EMBEDDING_LOOKUP":
                    extents = operands[1][0]
                case "GATHER":
                    extents = operands[0][node.options.get("axis", 0)]
                case "GATHER_ND":
                    extents = operands[0][:depth]
                case "REVERSE_SEQUENCE":
                    extents = operands[0][node.options.get("seq_dim", 0)]
                case "ONE_HOT":
                    extents = output[node.options.get("axis", 0)]
                case "SCATTER_ND":
                    extents = output[:depth]
                case "SPARSE_TO_DENSE":
                    extents = min(output)
                case _:
                    extents = output[0]
            return np.broadcast_to(np.array(extents), indices.shape)
        except (IndexError, ValueError):
            return np.array(1)  # A malformed node, which TFLite will reject.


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
            made = (maker.value(number, amplitude, invoke) for invoke in invokes)
            values = spec.values if number in kept else tuple(made)
        tensors[number] = replace(spec, values=values, name="")
    return Graph(tensors, graph.nodes, graph.inputs, graph.outputs, number=graph.number)
