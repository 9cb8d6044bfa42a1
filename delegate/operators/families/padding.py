"""Operators that put a border around a tensor."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from delegate.case import Array, Case, Shape, Tensor
from delegate.errors import InvalidCase, Unsupported, require
from delegate.operators import rewrites
from delegate.operators.accuracy import BIT_EXACT
from delegate.operators.entry import Operator, by_type
from delegate.operators.onnx.lowering import Lowered, OnnxMapping, OnnxNode
from delegate.operators.shared import axes, movement, numerics
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.draw import Draw
from delegate.operators.shared.movement import Margins, Patterns

# How many elements at the edge a mirror leaves out.
_SKIPPED = {"REFLECT": 1, "SYMMETRIC": 0}
_NONE = (0, 0)

Rule: TypeAlias = Callable[[int], Margins]
_BY_RANK: dict[str, Rule] = {
    "mixed": lambda rank: [(0, 1), (1, 0), (1, 1), (2, 1), (1, 2)][-rank:],
    "none": lambda rank: [_NONE] * rank,
    "before": lambda rank: [(1, 0)] * rank,
    "after": lambda rank: [(0, 1)] * rank,
    "first_axis": lambda rank: [(1, 2), *[_NONE] * (rank - 1)],
    "last_axis": lambda rank: [*[_NONE] * (rank - 1), (2, 1)],
    "image": lambda rank: [(1, 2) if 0 < axis < rank - 1 else _NONE for axis in range(rank)],
    "wide": lambda rank: [*[_NONE] * (rank - 1), (17, 16)],
}


def _within(rule: Rule) -> Callable[[Shape], Margins]:
    """A mirror can show no more than there is."""
    return lambda widest: [
        (min(before, most), min(after, most))
        for (before, after), most in zip(rule(len(widest)), widest, strict=True)
    ]


_PADDINGS: Patterns[Margins] = Patterns("paddings", _BY_RANK, lambda point: point["rank"])
_MIRRORED: Patterns[Margins] = Patterns(
    "paddings",
    {name: _within(rule) for name, rule in _BY_RANK.items()},
    lambda point: tuple(extent - _SKIPPED[point["mode"]] for extent in axes.shape(point)),
)


def _pad(case: Case) -> Array:
    source, operand, *values = case.operands
    data, value = movement.source(case), movement.zero(source)
    if values:
        numerics.require_same_type(source, *values)
        require(values[0].data.size == 1, f"the value must be one number, not {values[0]}")
    fill = movement.source(case, 2).reshape(()) if values else value
    return movement.padded(data, movement.margins(operand, "paddings", data.ndim), fill)


def _pad_draft(point: Point, draw: Draw) -> Case:
    data = movement.drawn(point, draw, axes.shape(point))
    inputs = [data, draw.parameter(_PADDINGS[point])]
    if "value" not in point:
        return Case("PAD", inputs, [data])
    shape = (1,) if point["value"] == "vector" else ()
    value = draw.tensor(shape, constant=point["value"] != "runtime")
    return Case("PADV2", [*inputs, value], [data])


def _pad_version(case: Case) -> int:
    by_rank = 4 if case.operands[0].data.ndim > 4 else 1
    return max(by_rank, by_type(bool=5, int16=3, int8=2)(case))


def _fits_mirror(margins: Margins, shape: Shape, mode: str) -> bool:
    pairs = zip(margins, shape, strict=True)
    return all(max(pair) <= max(extent - _SKIPPED[mode], 0) for pair, extent in pairs)


def _mirror_pad(case: Case) -> Array:
    data, mode = movement.source(case), case.options.get("mode", "REFLECT")
    require(mode in _SKIPPED, "mode must be REFLECT or SYMMETRIC")
    margins = movement.margins(case.operands[1], "paddings", data.ndim)
    if not _fits_mirror(margins, data.shape, mode):
        raise InvalidCase(f"shape {list(data.shape)} is too small to mirror by {margins}")
    movement.padded_shape(data, margins)
    return np.pad(data, margins, mode.lower()) if margins else data


def _mirror_pad_draft(point: Point, draw: Draw) -> Case:
    data = movement.drawn(point, draw, axes.shape(point))
    inputs = [data, draw.parameter(_MIRRORED[point])]
    return Case("MIRROR_PAD", inputs, [data], {"mode": point["mode"]})


def _onnx_margins(node: OnnxNode, data: Array, pads: Tensor | None, on: Tensor | None) -> Margins:
    flat = movement.listed(node, "paddings" if node.opset < 2 else "pads", pads, since=11)
    listed = movement.listed(node, "axes", on, since=18)
    listed = movement.dimensions(range(data.ndim) if listed is None else listed, data.ndim)
    if flat is None or len(flat) != 2 * len(listed):
        raise InvalidCase(f"{len(listed)} axes need {2 * len(listed)} pads")
    if min(flat, default=0) < 0:
        raise Unsupported("ONNX crops where a pad is negative, and TFLite's paddings cannot be")
    pairs = {axis: (flat[index], flat[index + len(listed)]) for index, axis in enumerate(listed)}
    margins = [pairs.get(axis, _NONE) for axis in range(data.ndim)]
    movement.padded_shape(data, margins)
    return margins


def _mirror_mode(node: OnnxNode, mode: Any, margins: Margins, shape: Shape) -> str:
    if mode == "reflect":
        if not _fits_mirror(margins, shape, "REFLECT"):
            raise Unsupported("TFLite reflects only once, so a pad must be less than its extent")
        return "REFLECT"
    if mode == "edge":
        if max(map(max, margins), default=0) > 1:
            raise Unsupported("TFLite cannot repeat an edge more than once")
        node.record("an edge of one element written as a symmetric mirror")
        return "SYMMETRIC"
    require(mode == "wrap", f"unknown mode {mode!r}")
    raise Unsupported("TFLite has no padding that wraps around")


def _lowered(node: OnnxNode) -> tuple[str, Lowered]:
    pads, value, on = movement.optional_operands(node, 1, 4)
    [data], mode = node.operands(1), node.take("mode", "constant")
    margins = _onnx_margins(node, data.data, pads, on)
    if node.opset < 11:
        value = Tensor(np.array(np.float32(node.take("value", 0))).astype(data.data.dtype))
    inputs = [*node.moved(data), movement.constant(node, np.reshape(margins, (-1, 2)), "pads")]
    mode = mode.lower() if isinstance(mode, str) else mode
    if mode != "constant":
        return "MIRROR_PAD", (inputs, {"mode": _mirror_mode(node, mode, margins, data.data.shape)})
    # By its bytes, since PAD cannot write a negative zero.
    if value is None or not any(value.data.tobytes()):
        return "PAD", (inputs, {})
    numerics.require_same_type(data, value)
    node.record("value stored as a constant")
    return "PADV2", ([*inputs, Tensor(node.moved(value)[0].data, constant=True)], {})


def _from_onnx(name: str) -> list[OnnxMapping]:
    def lower(node: OnnxNode) -> Lowered:
        chosen, lowered = _lowered(node)
        if chosen != name:
            raise Unsupported(f"this padding is TFLite's {chosen}")
        return lowered

    return [OnnxMapping("Pad", lower, clashes=name == "PAD")]


def _merged(form: rewrites.Form, axis: int) -> rewrites.Form | None:
    [paddings] = form.parameters
    both = [count * form.shape[axis + 1] for count in paddings[axis]]
    fewer = [*paddings[:axis], both, *paddings[axis + 2 :]]
    return None if any(paddings[axis + 1]) else form.merged(axis, fewer)


def _merged_if_unpadded(form: rewrites.Form, axis: int) -> rewrites.Form | None:
    """A mirror would also turn the inner dimension round."""
    return None if any(form.parameters[0][axis]) else _merged(form, axis)


_OPERAND_AXES = (axes.ranks(1, 5), axes.INDEX_TYPE, axes.PARAMETERS, movement.CONSTANT)

OPERATORS = (
    Operator(
        name="PAD",
        operands=(2, 2),
        options_table="PadOptions",
        version=_pad_version,
        reference=_pad,
        accuracy=BIT_EXACT,
        axes=(*movement.data_axes(), *_OPERAND_AXES, axes.sizes(), _PADDINGS.axis),
        draft=_pad_draft,
        onnx=_from_onnx("PAD"),
        rewrites=[rewrites.int32_parameters(1), rewrites.rank_4(_merged)],
    ),
    Operator(
        name="PADV2",
        operands=(3, 3),
        options_table="PadV2Options",
        version=_pad_version,
        reference=_pad,
        accuracy=BIT_EXACT,
        axes=(
            *movement.data_axes(),
            *_OPERAND_AXES,
            axes.sizes(),
            _PADDINGS.axis,
            Axis("value", ("constant", "vector", "runtime")),
        ),
        draft=_pad_draft,
        onnx=_from_onnx("PADV2"),
        rewrites=[rewrites.int32_parameters(1), rewrites.rank_4(_merged)],
    ),
    Operator(
        name="MIRROR_PAD",
        operands=(2, 2),
        options_table="MirrorPadOptions",
        version=by_type(int16=3, int8=2),
        reference=_mirror_pad,
        accuracy=BIT_EXACT,
        axes=(
            *movement.data_axes(),
            *_OPERAND_AXES,
            axes.sizes(empty=False),
            _MIRRORED.axis,
            Axis("mode", tuple(_SKIPPED)),
        ),
        draft=_mirror_pad_draft,
        onnx=_from_onnx("MIRROR_PAD"),
        rewrites=[rewrites.int32_parameters(1), rewrites.rank_4(_merged_if_unpadded)],
    ),
)
