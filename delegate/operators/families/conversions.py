"""Operators that change a tensor's type or quantisation."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from delegate import limits
from delegate.case import Array, Case, Quantisation, Tensor
from delegate.errors import Unsupported, require
from delegate.operators.accuracy import ARM_FLOAT32, EXACT, ONE_STEP, Accuracy
from delegate.operators.entry import Operator
from delegate.operators.onnx.lowering import Lowered, OnnxMapping, OnnxNode, fits
from delegate.operators.shared import axes, numerics, single_input
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.draw import Draw

_CAST_TYPES = ("int64", "float16", "float64", "int8", "uint8", "int16", "uint16", "uint32", "bool")
# A type that asks for a later version comes first.
_CAST_VERSIONS = {"float64": 5, "float16": 5, "uint16": 4, "int8": 3, "uint32": 2}
# The numbers of ONNX's TensorProto.DataType.
_ONNX_TYPES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
}


def _cast(case: Case) -> Array:
    data, dtype = case.operands[0].data, case.outputs[0].data.dtype
    limits.check_tensor(data.shape, dtype.itemsize)
    return (data.real if data.dtype.kind == "c" and dtype.kind != "c" else data).astype(dtype)


def _out_of_range(case: Case) -> Array | None:
    """What an integer type cannot hold may wrap or saturate."""
    data, dtype = case.operands[0].data.real, case.outputs[0].data.dtype
    if dtype.kind not in "iu":
        return None
    exact, bounds = data.astype(object), np.iinfo(dtype)
    with np.errstate(invalid="ignore"):
        return ~np.asarray((exact > bounds.min - 1) & (exact < bounds.max + 1), bool)


@functools.cache
def _common_range(*types: str) -> tuple[int, int]:
    """Whole numbers that all of these types hold, float16 included."""
    bounds = [np.iinfo(type) for type in types if "int" in type]
    return max([-40000, *(b.min for b in bounds)]), min([60000, *(b.max for b in bounds)])


def _cast_draft(point: Point, draw: Draw) -> Case:
    low, high = _common_range(point["type"], point["to"])
    # Small enough for float16 to have fractions to drop.
    source = single_input.operand(point, draw, (max(low, -100), min(high, 250)), (low, high))
    if point["to"] == "bool" != point["type"]:
        kept = draw.tensor(source.data.shape, type="bool").data
        source = single_input.changed(source, lambda data: np.where(kept, data, data.dtype.type(0)))
    return Case("CAST", [source], [draw.output(type=point["to"])])


def _keeps_hard_values(point: Point) -> bool:
    """Where the output's type cannot hold them, nothing would be checked."""
    source, target = point["type"], point["to"]
    if point["values"] == "special":
        return source.startswith("float") and "int" not in target
    if source not in ("float32", "float64", "int32", "int64", "uint32"):
        return False
    return target in ("float32", "float64", "int64") or (target == "int32" and source != "int64")


def _cast_version(case: Case) -> int:
    return max(_CAST_VERSIONS.get(t.data.dtype.name, 1) for t in (*case.operands, *case.outputs))


def _require_output(node: OnnxNode, type: str) -> None:
    require(all(t.type == type for t in node.outputs), f"the output's type must be {type}")


def _take_type(node: OnnxNode, attribute: str) -> None:
    """TFLite reads the type from the output tensor."""
    if number := node.take(attribute, 0):
        if number not in _ONNX_TYPES:
            raise Unsupported(f"no model here can hold ONNX's type {number!r}")
        _require_output(node, _ONNX_TYPES[number])


def _cast_from_onnx(node: OnnxNode) -> Lowered:
    _take_type(node, "to")
    for only_for_float8 in ("saturate", "round_mode"):
        node.take(only_for_float8, None)
    return node.operands(1), {}


def _cast_like_from_onnx(node: OnnxNode) -> Lowered:
    source, like = node.operands(2)
    _require_output(node, like.type)
    node.inputs = [source]
    node.record("the operand that only gives the type dropped")
    return _cast_from_onnx(node)


CAST = Operator(
    name="CAST",
    operands=(1, 1),
    options_table="CastOptions",
    version=_cast_version,
    reference=_cast,
    accuracy=Accuracy(
        "exact; any answer for what an integer type cannot hold", lambda _: EXACT, _out_of_range
    ),
    axes=(
        axes.types("float32", "int32", *_CAST_TYPES),
        Axis("to", ("int32", "float32", *_CAST_TYPES)),
        axes.ranks(),
        axes.sizes(),
        axes.values("large", "special")._replace(when=_keeps_hard_values),
        single_input.CONSTANT,
        axes.INVOKES,
    ),
    draft=_cast_draft,
    onnx=[OnnxMapping("Cast", _cast_from_onnx), OnnxMapping("CastLike", _cast_like_from_onnx)],
)


def _channels(tensor: Tensor) -> int:
    """How many scales a tensor has, or 0 if it has one for all or none."""
    scale = tensor.quantisation.scale if tensor.quantisation else None
    return len(scale) if isinstance(scale, tuple) and len(scale) > 1 else 0


def _convert(case: Case) -> Array:
    single_input.require_reals(case)
    source, output = case.operands[0], case.outputs[0]
    if case.operator == "QUANTIZE":
        require(output.quantisation, "the output of QUANTIZE must be quantised")
    else:
        require(source.quantisation or source.type == "float16", f"{source.type} is not quantised")
        output = Tensor(np.empty(0, np.float32))
    for tensor in (source, output):
        if tensor.quantisation and _channels(tensor):
            extent = source.data.shape[tensor.quantisation.axis :][:1]
            require(extent == (_channels(tensor),), "not one scale for each channel")
    limits.check_tensor(source.data.shape, output.data.itemsize)
    return numerics.stored(numerics.real(source), output)


def _per_channel(tensor: Tensor, point: Point) -> Tensor:
    if point["channels"] == "none" or not tensor.quantisation:
        return tensor
    axis = 0 if point["channels"] == "first" else point["rank"] - 1
    scale, zero_point, _ = tensor.quantisation
    assert isinstance(scale, float)
    assert isinstance(zero_point, int)
    channels = range(axes.shape(point)[axis])
    scales = tuple([float(np.float32(scale * (1 + channel % 7 / 4))) for channel in channels])
    step = 0 if tensor.data.itemsize > 1 else 3  # TFLite's int16 is symmetric.
    zero_points = tuple([zero_point + channel % 5 * step for channel in channels])
    return replace(tensor, quantisation=Quantisation(scales, zero_points, axis))


def _has_channels(point: Point) -> bool:
    return bool(
        point["rank"] > 1 if point["channels"] == "first" else point["rank"] and point["size"] > 1
    )


def _fewer_channels(case: Case) -> Iterator[Case]:
    """The scales have to follow the dimension that they lie along."""
    source, output = case.operands[0], case.outputs[0]
    quantisation = output.quantisation if _channels(output) else source.quantisation
    if not quantisation or not isinstance(quantisation.scale, tuple):
        return
    scales, zero_points, axis = quantisation.scale, quantisation.zero_point, quantisation.axis
    if not isinstance(zero_points, tuple):
        zero_points = (zero_points,) * len(scales)

    def with_scales(data: Tensor, new: Quantisation) -> Case:
        if _channels(output):
            return replace(case, inputs=[data], outputs=[replace(output, quantisation=new)])
        return replace(case, inputs=[replace(data, quantisation=new)])

    yield with_scales(source, Quantisation(scales[0], zero_points[0]))
    if axis:
        inner = single_input.changed(source, lambda data: data[0])
        yield with_scales(inner, Quantisation(scales, zero_points, axis - 1))
    for count in sorted({n for n in (2, len(scales) // 2, len(scales) - 1) if 1 < n < len(scales)}):
        cut = single_input.changed(
            source, functools.partial(np.take, indices=range(count), axis=axis)
        )
        yield with_scales(cut, Quantisation(scales[:count], zero_points[:count], axis))


def _quantisation_from_onnx(node: OnnxNode) -> tuple[Tensor, Quantisation]:
    source, scale, *zero_point = node.operands(3 if len(node.inputs) > 2 else 2)
    axis, rank = node.take("axis", 1), source.data.ndim
    if node.take("block_size", 0):
        raise Unsupported("TFLite's tensors have a scale for each channel, not for each block")
    if scale.type != "float32":
        raise Unsupported(f"TFLite's scales are float32, not {scale.type}")
    if not (scale.data > 0).all():
        raise Unsupported("TFLite's scales are positive")
    zeros = numerics.real(zero_point[0]) if zero_point else np.zeros(scale.data.shape, int)
    require(zeros.dtype.kind in "iu", "a zero point must be an integer")
    require(scale.data.ndim < 2 and zeros.size == scale.data.size, "scales and zero points differ")
    node.record("scale and zero point stored as the tensor's quantisation")
    if scale.data.size == 1:
        return source, Quantisation(scale.data.item(), zeros.item())
    require(-rank <= axis < rank, f"axis {axis} is out of range at rank {rank}")
    require(source.data.shape[axis] == zeros.size, "not one scale for each channel")
    return source, Quantisation(tuple(scale.data.tolist()), tuple(zeros.tolist()), axis % rank)


def _quantize_from_onnx(node: OnnxNode) -> Lowered:
    source, quantisation = _quantisation_from_onnx(node)
    _take_type(node, "output_dtype")
    node.take("saturate", None)  # It concerns only float8.
    if source.type != "float32" or node.take("precision", 0) not in (0, 1):
        raise Unsupported("TFLite's QUANTIZE divides float32 values in float32")
    node.outputs = [replace(tensor, quantisation=quantisation) for tensor in node.outputs]
    scales: Any = np.array(quantisation.scale, np.float32)
    if scales.ndim:
        scales = scales.reshape(-1, *[1] * (source.data.ndim - quantisation.axis - 1))
    if (np.abs(source.data / scales) % 2 == 0.5).any():
        raise Unsupported("a value lies halfway, where ONNX rounds to even and TFLite away from 0")
    return [source], {}


def _dequantize_from_onnx(node: OnnxNode) -> Lowered:
    source, quantisation = _quantisation_from_onnx(node)
    if node.take("output_dtype", 0) not in (0, 1):
        raise Unsupported("TFLite's DEQUANTIZE gives only float32")
    if source.type == "int32":
        if not fits(source.data, np.int16):
            raise Unsupported("TFLite's DEQUANTIZE has no int32, and a value exceeds int16")
        node.record("int32 narrowed to int16")
        source = replace(source, data=source.data.astype(np.int16))
    return [replace(source, quantisation=quantisation)], {}


def _quantize_draft(point: Point, draw: Draw) -> Case:
    source = single_input.operand(point, draw)
    output = draw.output((-3.5, 4.5), type=point["to"])
    if point["quantisation"] == "same":
        output = draw.output(type=point["to"])
    return Case("QUANTIZE", [source], [_per_channel(output, point)])


def _dequantize_draft(point: Point, draw: Draw) -> Case:
    source = _per_channel(single_input.operand(point, draw), point)
    return Case("DEQUANTIZE", [source], [draw.output(type="float32")])


def _quantize_version(case: Case) -> int:
    output = case.outputs[0]
    return 3 if _channels(output) else 2 if output.data.dtype == np.int16 else 1


def _dequantize_version(case: Case) -> int:
    source = case.operands[0]
    versions = {"qint16": 3, "float16": 3, "qint8": 5 if _channels(source) else 2}
    return versions.get(source.type, 1)


_CHANNELS = ("none", "first", "last")

QUANTIZE = Operator(
    name="QUANTIZE",
    operands=(1, 1),
    options_table="QuantizeOptions",
    version=_quantize_version,
    reference=_convert,
    accuracy=Accuracy(
        "one step, as kernels round halves either way; any answer for NaN",
        lambda _: ONE_STEP,
        lambda case: np.isnan(case.operands[0].data),
    ),
    axes=(
        axes.types("float32", *axes.QUANTISED, "float16"),
        Axis("to", axes.QUANTISED, lambda p: (p["type"], p["to"]) != ("qint16", "quint8")),
        axes.ranks(),
        axes.sizes(),
        Axis("channels", _CHANNELS, lambda p: p["type"] == "float32" and _has_channels(p)),
        axes.quantisations("same", "narrow", "unit")._replace(
            when=lambda point: point["quantisation"] != "same" or axes.is_quantised(point)
        ),
        axes.values(),
        single_input.CONSTANT,
        axes.INVOKES,
    ),
    draft=_quantize_draft,
    onnx=[OnnxMapping("QuantizeLinear", _quantize_from_onnx)],
    shrink=_fewer_channels,
)

DEQUANTIZE = Operator(
    name="DEQUANTIZE",
    operands=(1, 1),
    options_table="DequantizeOptions",
    version=_dequantize_version,
    reference=_convert,
    accuracy=Accuracy(
        "Arm's float32 rule; exact from float16",
        lambda case: ARM_FLOAT32 if case.operands[0].quantisation else EXACT,
    ),
    axes=(
        axes.types(*axes.QUANTISED, "float16"),
        axes.ranks(),
        axes.sizes(),
        Axis("channels", _CHANNELS, lambda p: p["type"].endswith("8") and _has_channels(p)),
        axes.quantisations("unit"),
        axes.values("limits", "special"),
        single_input.CONSTANT,
        axes.INVOKES,
    ),
    draft=_dequantize_draft,
    onnx=[OnnxMapping("DequantizeLinear", _dequantize_from_onnx)],
    shrink=_fewer_channels,
)

OPERATORS = (CAST, QUANTIZE, DEQUANTIZE)
