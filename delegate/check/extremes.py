"""Causes of a difference that lie in a node's own numbers, or in TFLite, and not in a delegate."""

import math
from collections.abc import Sequence

import numpy as np

from delegate.case import Array
from delegate.check import tolerance
from delegate.check.compare import differs, largest
from delegate.check.test import Expected
from delegate.graph.graph import Graph, TensorSpec
from delegate.results.reasons import Note, Reason

_LARGEST_FLOAT16 = float(np.finfo(np.float16).max)
# An error of this share of the largest value is not rounding.
GROSS = 2.0**-4
# Fixed-point kernels shift by the ratio of two scales, and 32 bits hold no more.
_SANE_SCALES = (2.0**-32, 2.0**32)


def beyond_float16(graph: Graph, expected: Sequence[Expected]) -> Note | None:
    """Says which of a node's values float16 cannot hold, if any."""
    return (
        fed_beyond_float16(graph)
        or angle_beyond_float16(graph)
        or _too_large(
            Reason.OUTPUT_BEYOND_FLOAT16, [value for each in expected for value in each.outputs]
        )
    )


def angle_beyond_float16(graph: Graph) -> Note | None:
    """Of a SIN or COS, as in a rotary embedding at a late position."""
    if graph.nodes[-1].operator not in ("SIN", "COS"):
        return None
    return as_angle(graph.tensors[graph.nodes[-1].inputs[0]])


def as_angle(spec: TensorSpec) -> Note | None:
    """Says so if float16's values are too far apart at its size to tell angles apart."""
    most = max((largest(spec.value(n)) for n in range(len(spec.values))), default=0)
    step = 2.0 ** (math.frexp(most)[1] - 11)
    note = Reason.ANGLE_BEYOND_FLOAT16.note(value=f"{most:.2g}", step=f"{step:g}")
    return note if step > GROSS and most <= _LARGEST_FLOAT16 else None


def fed_beyond_float16(graph: Graph) -> Note | None:
    specs = [spec for n, spec in graph.tensors.items() if spec.constant or n in graph.inputs]
    floats = [spec for spec in specs if spec.element == "float32" and not spec.sparsity]
    return _too_large(
        Reason.OPERAND_BEYOND_FLOAT16, [e.value(n) for e in floats for n in range(len(e.values))]
    )


def as_result(spec: TensorSpec) -> Note | None:
    """Says so if it is too large for float16."""
    return _too_large(Reason.OUTPUT_BEYOND_FLOAT16, list(map(spec.value, range(len(spec.values)))))


def _too_large(reason: Reason, values: Sequence[Array]) -> Note | None:
    floats = (np.fmax(np.abs(value), 0) for value in values if value.dtype == np.float32)
    most = max((float(sizes.max(initial=0)) for sizes in floats), default=0)
    # Two digits, which give no weight away.
    return reason.note(value=f"{most:.2g}") if most > _LARGEST_FLOAT16 else None


def absurd_scale(graph: Graph) -> Note | None:
    """Of a run-time tensor. Pruned channels of weights often have tiny scales, and do no harm."""
    low, high = _SANE_SCALES
    for role, numbers in (("output", graph.outputs), ("input", graph.inputs)):
        for spec in map(graph.tensors.__getitem__, numbers):
            scales = spec.scales.scale.tolist() if spec.scales else ()
            if absurd := [scale for scale in scales if not low <= scale <= high]:
                return Reason.ABSURD_SCALE.note(role=role, scale=f"{absurd[0]:.2g}")
    return None


def dispute(
    graph: Graph, expected: Sequence[Expected], actual: Sequence[Sequence[Array]]
) -> Note | None:
    """For an answer that is right where TFLite's own kernels agree, but perhaps not elsewhere."""
    for each, outputs in zip(expected, actual, strict=True):
        for n, (wanted, got) in enumerate(zip(each.outputs, outputs, strict=True)):
            allowed, disputed = tolerance.bound_of(graph, each, n)
            if not each.case and disputed is not None and differs(wanted, got, allowed).any():
                return Reason.KERNELS_DISAGREE.note(count=int(disputed.sum()), size=disputed.size)
    return None
