"""Operators that join tensors into one."""

import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from delegate import limits
from delegate.case import Array, Case, Shape, Tensor, Tolerance
from delegate.errors import InvalidCase, Unsupported, require
from delegate.operators.accuracy import BIT_EXACT, ONE_STEP, Accuracy
from delegate.operators.entry import Operator, by_type
from delegate.operators.onnx.lowering import Lowered, OnnxMapping, OnnxNode
from delegate.operators.shared import axes, movement, numerics
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.draw import Draw

_ANY_NUMBER = (1, sys.maxsize)
_INPUTS = Axis("inputs", (2, 1, 3, 7))
_CONSTANT = Axis("constant", ("none", "first", "last"), lambda point: point["inputs"] > 1)


def _operands(point: Point, draw: Draw, shapes: list[Shape]) -> list[Tensor]:
    constant = {"first": 0, "last": len(shapes) - 1}.get(point["constant"])
    return [draw.tensor(shape, constant=index == constant) for index, shape in enumerate(shapes)]


def _on_output_scale(tensor: Tensor, output: Tensor) -> Array:
    """Only uint8 inputs may have scales of their own."""
    if tensor.type == output.type == "quint8" and tensor.quantisation != output.quantisation:
        return numerics.stored(numerics.real(tensor), output)
    numerics.require_same_quantisation(tensor, output)
    return tensor.data


def _concatenation(case: Case) -> Array:
    tensors = case.operands
    numerics.require_same_type(*tensors)
    if numerics.activation(case) != "NONE":
        raise Unsupported("TFLite fuses no activation into CONCATENATION")
    shapes = [tensor.data.shape for tensor in tensors]
    axis = movement.dimension(movement.option(case, "axis"), len(shapes[0]))
    if len({(len(shape), shape[:axis], shape[axis + 1 :]) for shape in shapes}) > 1:
        raise InvalidCase(f"shapes {[*map(list, shapes)]} do not join along axis {axis}")
    limits.check_tensor([sum(tensor.data.size for tensor in tensors)], tensors[0].data.itemsize)
    return np.concatenate([_on_output_scale(tensor, case.outputs[0]) for tensor in tensors], axis)


def _concatenation_tolerance(case: Case) -> Tolerance | None:
    scales = {tensor.quantisation for tensor in (*case.operands, *case.outputs)}
    return ONE_STEP if len(scales) > 1 else None


def _concatenation_draft(point: Point, draw: Draw) -> Case:
    shape, axis = axes.shape(point), point["axis"] % point["rank"]
    lengths = [shape[axis]] * point["inputs"]
    if point["extents"] == "growing":
        lengths = [length + index for index, length in enumerate(lengths)]
    elif point["extents"] == "one_empty":
        lengths[1] = 0
    shapes = [(*shape[:axis], length, *shape[axis + 1 :]) for length in lengths]
    inputs = _operands(point, draw, shapes)
    return Case("CONCATENATION", inputs, [draw.output()], {"axis": point["axis"]})


def _extents_can_differ(point: Point) -> bool:
    is_empty = point["size"] == 0 and point["axis"] in (-1, point["rank"] - 1)
    return point["inputs"] > 1 and not (is_empty and point["extents"] == "one_empty")


def _scheme_fits(point: Point) -> bool:
    if point["quantisation"] == "unit":
        return axes.is_quantised(point)
    scales_differ = point["inputs"] > 1 or point["quantisation"] == "narrow"
    return bool(point["type"] == "quint8" and scales_differ)


def _concatenation_from_onnx(node: OnnxNode) -> Lowered:
    axis = node.take("axis", 1) if node.opset < 4 else node.take("axis")
    tensors = node.operands(len(node.inputs))
    numerics.require_same_type(*tensors)
    return node.moved(*tensors), {"axis": axis}


def _pack(case: Case) -> Array:
    tensors = case.operands
    numerics.require_same_type(*tensors)
    arrays = [movement.source(case, position) for position in range(len(tensors))]
    count = movement.option(case, "values_count")
    require(count == len(arrays), f"values_count is {count}, for {len(arrays)} operands")
    require(len({array.shape for array in arrays}) == 1, "the operands differ in shape")
    limits.check_tensor((count, *arrays[0].shape), arrays[0].itemsize)
    return np.stack(arrays, movement.dimension(movement.option(case, "axis"), arrays[0].ndim + 1))


def _pack_draft(point: Point, draw: Draw) -> Case:
    inputs = _operands(point, draw, [axes.shape(point)] * point["inputs"])
    options = {"values_count": len(inputs), "axis": point["axis"]}
    return Case("PACK", inputs, [draw.output()], options)


def _fewer_packed(case: Case) -> Iterator[Case]:
    for count in movement.shorter(len(case.inputs)):
        options = {**case.options, "values_count": count}
        yield replace(case, inputs=case.inputs[:count], options=options)


OPERATORS = (
    Operator(
        name="CONCATENATION",
        operands=_ANY_NUMBER,
        options_table="ConcatenationOptions",
        version=by_type(uint32=4, int16=3, int8=2),
        reference=_concatenation,
        accuracy=Accuracy(
            "bit-exact; one step where uint8 inputs are rescaled", _concatenation_tolerance
        ),
        axes=(
            axes.types(*movement.TYPES),
            axes.ranks(1),
            movement.FEW_SIZES,
            movement.positions(),
            _INPUTS,
            Axis("extents", ("equal", "growing", "one_empty"), _extents_can_differ),
            _CONSTANT,
            axes.quantisations("unit", "distinct", "narrow")._replace(when=_scheme_fits),
            axes.values(),
            axes.INVOKES,
        ),
        draft=_concatenation_draft,
        onnx=[OnnxMapping("Concat", _concatenation_from_onnx)],
    ),
    Operator(
        name="PACK",
        operands=_ANY_NUMBER,
        options_table="PackOptions",
        version=by_type(uint32=4, int16=3, int8=2),
        reference=_pack,
        accuracy=BIT_EXACT,
        axes=(
            *movement.data_axes(without=("bool", "float16")),
            axes.ranks(0, 5, first=2),
            axes.sizes(),
            movement.positions(added=1),
            _INPUTS,
            _CONSTANT,
        ),
        draft=_pack_draft,
        shrink=_fewer_packed,
    ),
)
