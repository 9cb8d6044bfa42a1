"""Arithmetic on two broadcast operands."""

from collections.abc import Callable

import numpy as np

from delegate.case import Array, Case, Tensor
from delegate.errors import Unsupported, require
from delegate.operators import rewrites
from delegate.operators.accuracy import Accuracy, by_output
from delegate.operators.entry import Operator, by_type
from delegate.operators.onnx.lowering import Lowered, OnnxMapping, OnnxNode
from delegate.operators.shared import axes, broadcasts, elementwise, numerics
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.draw import Draw, Span
from delegate.operators.shared.elementwise import RELATIVE, Function, from_onnx, remapped

_QUANTISATIONS = axes.quantisations("distinct", "narrow", "unit")


def _fused(point: Point) -> dict[str, str | bool]:
    return {"fused_activation_function": point["activation"]}


def _relative(function: Function) -> Accuracy:
    return Accuracy(
        "Arm's float32 rule without its absolute term; one step, as kernels round in fixed point",
        by_output(RELATIVE),
        elementwise.unspecified(function),
    )


def _scales_freely(case: Case) -> bool:
    is_int16 = case.operands[0].data.dtype == np.int16
    return is_int16 and not case.options.get("pot_scale_int16", True)


def _add_version(case: Case) -> int:
    versions = {"float16": 6, "int16": 5, "int64": 4, "int8": 2, "qint8": 2}
    return versions.get(case.operands[0].type, 3 if _scales_freely(case) else 1)


def _sub_version(case: Case) -> int:
    dtype = case.operands[0].data.dtype
    if _scales_freely(case):
        return 5
    if dtype == np.int64:
        return 4
    return 3 if broadcasts.above_rank_4(case) else 2 if dtype == np.int8 else 1


def _sum_from_onnx(node: OnnxNode) -> Lowered:
    elementwise.require_two(node, "ADD")
    return from_onnx(np.add, 2)(node)


def _additive(
    name: str,
    function: Function,
    output_span: Span,
    version: Callable[[Case], int],
    *,
    more_types: tuple[str, ...] = (),
    more_onnx: tuple[OnnxMapping, ...] = (),
) -> Operator:
    def draft(point: Point, draw: Draw) -> Case:
        options = _fused(point)
        if point["type"] == "qint16":
            options["pot_scale_int16"] = False  # As the converter sets it.
        return Case(name, broadcasts.operands(point, draw), [draw.output(output_span)], options)

    return Operator(
        name=name,
        operands=(2, 2),
        options_table=f"{name.title()}Options",
        version=version,
        reference=elementwise.arithmetic(function),
        accuracy=Accuracy(
            "Arm's float32 rule; one step, as kernels round in fixed point",
            by_output(),
            elementwise.unspecified(function),
        ),
        axes=(
            axes.types("float32", "int32", "int64", *axes.QUANTISED, *more_types),
            *broadcasts.EXHAUSTIVE_AXES,
            axes.ACTIVATION,
            _QUANTISATIONS,
            axes.values(),
            axes.INVOKES,
        ),
        draft=draft,
        onnx=[OnnxMapping(name.title(), from_onnx(function, 2)), *more_onnx],
        rewrites=rewrites.BINARY,
    )


ADD = _additive(
    "ADD",
    np.add,
    (-6.0, 9.0),
    _add_version,
    more_types=("float16",),
    more_onnx=(OnnxMapping("Sum", _sum_from_onnx, clashes=True),),
)
SUB = _additive("SUB", np.subtract, (-7.0, 8.0), _sub_version)


def _scaling_operands(point: Point, draw: Draw) -> tuple[Tensor, Tensor]:
    """Integer factors and divisors have one digit: products fit, and quotients are seldom zero."""
    first, second = broadcasts.operands(point, draw)
    if point["type"].startswith("int"):
        second = remapped(second, lambda data: np.sign(data) * (abs(data) % 9 + 1))
    return first, second


def _mul_version(case: Case) -> int:
    first = case.operands[0]
    versions = {"float16": 8, "int16": 7, "uint32": 7, "complex64": 6, "int64": 5, "qint16": 4}
    if first.type in versions:
        return versions[first.type]
    scales = [t.quantisation.scale for t in (*case.operands, case.outputs[0]) if t.quantisation]
    if len(scales) == 3 and np.max(scales[0]) * np.max(scales[1]) >= np.max(scales[2]):
        return 3
    return 2 if first.data.dtype == np.int8 else 1


MUL = Operator(
    name="MUL",
    operands=(2, 2),
    options_table="MulOptions",
    version=_mul_version,
    reference=elementwise.arithmetic(np.multiply),
    accuracy=_relative(np.multiply),
    axes=(
        axes.types("float32", "int32", "int64", *axes.QUANTISED, "float16", "int16"),
        *broadcasts.AXES,
        axes.ACTIVATION,
        _QUANTISATIONS,
        axes.values(),
        axes.INVOKES,
    ),
    draft=lambda point, draw: Case(
        "MUL", _scaling_operands(point, draw), [draw.output((-15.0, 25.0))], _fused(point)
    ),
    onnx=[OnnxMapping("Mul", from_onnx(np.multiply, 2))],
    rewrites=rewrites.BINARY,
)


def _divide(dividend: Array, divisor: Array) -> Array:
    """Integers are rounded towards zero."""
    if dividend.dtype.kind not in "iu":
        return np.asarray(dividend / divisor)
    return np.asarray((dividend - np.fmod(dividend, divisor)) // divisor)


def _div(case: Case) -> Array:
    divisor = case.operands[1]
    if divisor.data.dtype.kind in "iu":
        require(numerics.real(divisor).all(), "a divisor is zero")
    return elementwise.arithmetic(_divide)(case)


def _div_draft(point: Point, draw: Draw) -> Case:
    dividend, divisor = _scaling_operands(point, draw)
    drawn = divisor

    def off_zero(data: Array) -> Array:
        values = numerics.real(Tensor(data, drawn.quantisation))
        return numerics.stored(values + np.copysign(0.5, values) * (abs(values) < 0.5), drawn)

    if divisor.quantisation:
        divisor = remapped(divisor, off_zero)
    return Case("DIV", [dividend, divisor], [draw.output((-8.0, 10.0))], _fused(point))


def _reciprocal_from_onnx(node: OnnxNode) -> Lowered:
    (divisor,) = elementwise.onnx_operands(node, 1)
    require(divisor.data.dtype.kind == "f", f"Reciprocal takes floats, not {divisor.type}")
    node.record("Reciprocal written as 1 divided by its operand")
    return [Tensor(np.ones((), divisor.data.dtype), constant=True), divisor], {}


DIV = Operator(
    name="DIV",
    operands=(2, 2),
    options_table="DivOptions",
    version=lambda case: 2 if broadcasts.above_rank_4(case) else 1,
    reference=_div,
    accuracy=_relative(_divide),
    axes=(
        axes.types("float32", "int32", *axes.QUANTISED),
        *broadcasts.AXES,
        axes.ACTIVATION,
        _QUANTISATIONS,
        axes.values(),
        axes.INVOKES,
    ),
    draft=_div_draft,
    onnx=[
        OnnxMapping("Div", from_onnx(_divide, 2, int64=False)),
        OnnxMapping("Reciprocal", _reciprocal_from_onnx),
    ],
    rewrites=rewrites.BINARY,
)


def _floor_divide(dividend: Array, divisor: Array) -> Array:
    require(divisor.all(), "a divisor is zero")
    if dividend.dtype.kind in "iu":
        return np.asarray(dividend // divisor)
    return np.asarray(np.floor(dividend / divisor))


def _floor_div_unspecified(case: Case) -> Array | None:
    """A quotient that is all but whole may be rounded to float32 before its floor is taken."""
    dividend, divisor = map(numerics.real, case.operands)
    if dividend.dtype.kind != "f":
        return elementwise.overflows(_floor_divide, [dividend, divisor])
    with np.errstate(all="ignore"):
        quotient = dividend / divisor
        gap = abs(quotient - np.rint(quotient))
    # The tolerance itself spans one unit of a large quotient, so those are still checked.
    small = abs(quotient) * RELATIVE.relative < 1
    return np.asarray(small & (gap > 0) & (gap <= abs(quotient) * 2.0**-22))


FLOOR_DIV = Operator(
    name="FLOOR_DIV",
    operands=(2, 2),
    options_table="FloorDivOptions",
    version=by_type(float32=2, int8=3, int16=3),
    reference=elementwise.arithmetic(_floor_divide),
    accuracy=Accuracy(
        "as DIV; a float quotient within rounding of a whole number is not judged",
        by_output(RELATIVE),
        _floor_div_unspecified,
    ),
    axes=(
        axes.types("float32", "int32", "int16", "int8"),
        *broadcasts.AXES,
        # Special values include zeros, which this operator refuses even as floats.
        axes.values("large"),
        axes.INVOKES,
    ),
    draft=lambda point, draw: Case("FLOOR_DIV", _scaling_operands(point, draw), [draw.output()]),
    rewrites=rewrites.BINARY,
)


def _power(base: Array, exponent: Array) -> Array:
    if exponent.dtype.kind == "i":
        require((exponent >= 0).all(), "TFLite has no integer power with a negative exponent")
    return np.asarray(np.power(base, exponent))


def _pow_draft(point: Point, draw: Draw) -> Case:
    whole = point["exponents"] == "whole"
    # Only a whole power of a negative number is real.
    spans = ((-3.0 if whole else 0.1, 5.0), (-3.0, 4.0))
    base, exponent = broadcasts.operands(point, draw, spans)
    if point["type"] == "int32":
        base = remapped(base, lambda data: np.fmod(data, 7))
        exponent = remapped(exponent, lambda data: data % 9)
    elif whole:
        exponent = remapped(exponent, np.rint)
    return Case("POW", [base, exponent], [draw.output()])


def _pow_from_onnx(node: OnnxNode) -> Lowered:
    base, exponent = elementwise.onnx_operands(node, 2)
    if base.data.dtype.kind in "iu" and (exponent.data < 0).any():
        raise Unsupported("TFLite has no integer power with a negative exponent")
    if exponent.type != base.type:
        converted = exponent.data.astype(base.data.dtype)
        if not np.array_equal(converted.astype(exponent.data.dtype), exponent.data, equal_nan=True):
            raise Unsupported(f"TFLite's POW has one type, and an exponent is no {base.type}")
        node.record(f"{exponent.type} exponents stored as {base.type}")
        exponent = Tensor(converted)
    return elementwise.computable(node, [base, exponent], _power, int64=False), {}


POW = Operator(
    name="POW",
    operands=(2, 2),
    options_table="PowOptions",
    reference=elementwise.arithmetic(_power),
    accuracy=Accuracy(
        "Arm's float32 rule, as kernels approximate", by_output(), elementwise.unspecified(_power)
    ),
    axes=(
        axes.types("float32", "int32"),
        *broadcasts.AXES,
        Axis("exponents", ("any", "whole"), lambda point: point["type"] == "float32"),
        axes.values("special"),
        axes.INVOKES,
    ),
    draft=_pow_draft,
    onnx=[OnnxMapping("Pow", _pow_from_onnx)],
    rewrites=rewrites.BINARY,
)


def _squared_difference(first: Array, second: Array) -> Array:
    return np.asarray(np.square(first - second))


def _squared_difference_draft(point: Point, draw: Draw) -> Case:
    operands = list(broadcasts.operands(point, draw))
    if (point["type"], point["values"]) == ("int32", "large"):
        # Here it is the squares that are large, and they have to fit.
        operands = [remapped(tensor, lambda data: np.fmod(data, 23_000)) for tensor in operands]
    return Case("SQUARED_DIFFERENCE", operands, [draw.output((0.0, 64.0))])


SQUARED_DIFFERENCE = Operator(
    name="SQUARED_DIFFERENCE",
    operands=(2, 2),
    options_table="SquaredDifferenceOptions",
    version=by_type(int8=2),
    reference=elementwise.arithmetic(_squared_difference),
    accuracy=_relative(_squared_difference),
    axes=(
        axes.types("float32", "int32", "qint8"),
        *broadcasts.AXES,
        _QUANTISATIONS,
        axes.values(),
        axes.INVOKES,
    ),
    draft=_squared_difference_draft,
    rewrites=rewrites.BINARY,
)

OPERATORS = (ADD, SUB, MUL, DIV, FLOOR_DIV, POW, SQUARED_DIFFERENCE)
