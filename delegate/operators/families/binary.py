"""Arithmetic on two broadcast operands."""

from collections.abc import Callable

import numpy as np

from delegate.case import Array, Case
from delegate.errors import Unsupported, require
from delegate.operators import axes, broadcasts, numerics
from delegate.operators.accuracy import Accuracy, by_output
from delegate.operators.axes import Point
from delegate.operators.draw import Draw, Span
from delegate.operators.entry import Operator
from delegate.operators.lowering import Lowered, OnnxMapping, OnnxNode, fits

Function = Callable[[Array, Array], Array]


def _reference(function: Function) -> Callable[[Case], Array]:
    def reference(case: Case) -> Array:
        first, second = case.operands
        numerics.require_same_type(first, second)
        require(first.data.dtype != bool, "booleans have no arithmetic")
        numerics.broadcast_shape(first, second)
        values = function(numerics.real(first), numerics.real(second))
        output = case.outputs[0]
        like = output if output.data.dtype == first.data.dtype else first
        return numerics.stored(numerics.activated(values, case), like)

    return reference


def _unspecified(function: Function) -> Callable[[Case], Array | None]:
    """Integer overflow may wrap or saturate, and a fused activation may keep or clamp a NaN."""

    def unspecified(case: Case) -> Array | None:
        first, second = case.operands
        if first.quantisation:
            return None
        if first.data.dtype.kind == "f":
            clamps = numerics.activation(case) != "NONE"
            return np.isnan(function(first.data, second.data)) if clamps else None
        exact = np.asarray(function(first.data.astype(object), second.data.astype(object)))
        bounds = np.iinfo(first.data.dtype)
        return np.asarray((exact < bounds.min) | (exact > bounds.max), bool)

    return unspecified


def _draft(name: str, output_span: Span) -> Callable[[Point, Draw], Case]:
    def draft(point: Point, draw: Draw) -> Case:
        options = {"fused_activation_function": point["activation"]}
        if point["type"] == "qint16":
            options["pot_scale_int16"] = False  # As the converter sets it.
        return Case(name, broadcasts.operands(point, draw), [draw.output(output_span)], options)

    return draft


def _from_onnx(function: Function) -> Callable[[OnnxNode], Lowered]:
    def lower(node: OnnxNode) -> Lowered:
        original = node.operands(2)
        numerics.require_same_type(*original)
        numerics.broadcast_shape(*original)
        first, second = node.widened(*original)
        narrow = original[0].data.dtype
        if first.data.dtype != narrow and not fits(function(first.data, second.data), narrow):
            raise Unsupported(f"the result wraps around in ONNX's {narrow}, which TFLite lacks")
        return [first, second], {}

    return lower


def _scales_freely(case: Case) -> bool:
    is_int16 = case.operands[0].data.dtype == np.int16
    return is_int16 and not case.options.get("pot_scale_int16", True)


def _add_version(case: Case) -> int:
    versions = {"float16": 6, "int16": 5, "int64": 4, "int8": 2, "qint8": 2}
    return versions.get(case.operands[0].type, 3 if _scales_freely(case) else 1)


def _sub_version(case: Case) -> int:
    first, second = (tensor.data for tensor in case.operands)
    if _scales_freely(case):
        return 5
    if first.dtype == np.int64:
        return 4
    if first.shape != second.shape and max(first.ndim, second.ndim) > 4:
        return 3
    return 2 if first.dtype == np.int8 else 1


def _additive(
    name: str, function: Function, output_span: Span, version: Callable[[Case], int], *extra: str
) -> Operator:
    return Operator(
        name=name,
        operands=(2, 2),
        options_table=f"{name.title()}Options",
        version=version,
        reference=_reference(function),
        accuracy=Accuracy(
            "Arm's float32 rule; one step, as kernels round in fixed point",
            by_output(),
            _unspecified(function),
        ),
        axes=(
            axes.types("float32", "int32", "int64", *axes.QUANTISED, *extra),
            axes.ranks(),
            axes.sizes(),
            *broadcasts.AXES,
            axes.ACTIVATION,
            axes.quantisations("distinct", "narrow", "unit"),
            axes.values(),
            axes.INVOKES,
        ),
        draft=_draft(name, output_span),
        onnx=[OnnxMapping(name.title(), _from_onnx(function))],
    )


OPERATORS = (
    _additive("ADD", np.add, (-6.0, 9.0), _add_version, "float16"),
    _additive("SUB", np.subtract, (-7.0, 8.0), _sub_version),
)
