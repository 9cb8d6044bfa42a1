"""Functions of one operand."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from delegate.case import Array, Case, Tensor, Tolerance
from delegate.errors import InvalidCase
from delegate.operators import axes, elementwise, numerics
from delegate.operators.accuracy import EXACT, Accuracy, by_output
from delegate.operators.axes import Point
from delegate.operators.draw import SPAN, Draw, Span
from delegate.operators.elementwise import Function
from delegate.operators.entry import Operator, by_type
from delegate.operators.lowering import OnnxMapping

_REALS = ("float32", "qint8", "qint16")
_POSITIVE: Span = (0.5, 8.0)
# TFLite's int16 lookup tables have an entry for every 128th stored value.
_TABLE_STRIDE = 128

_APPROXIMATED = Accuracy("Arm's float32 rule, as kernels approximate; one step", by_output())
_WHOLE = Accuracy("exact: the answer is a whole number", lambda case: EXACT)


def _of_reals(function: Function) -> Function:
    def checked(values: Array) -> Array:
        if values.dtype.kind not in "fc":
            raise InvalidCase(f"the operand must be floats or quantised, not plain {values.dtype}")
        return function(values)

    return checked


def _rsqrt(values: Array) -> Array:
    return np.asarray(1 / np.sqrt(values))


def _signed(function: Function) -> Accuracy:
    return Accuracy(
        "exact: only the sign changes; one step where it is quantised anew",
        by_output(EXACT),
        elementwise.unspecified(function),
    )


def _table_error(function: Function, case: Case) -> Array | None:
    """How many steps TFLite's int16 table may cost each element, if the case is of that type."""
    source, output = case.operands[0], case.outputs[0]
    if source.type != "qint16" or not output.quantisation:
        return None
    scale = np.max(output.quantisation.scale)

    def exact(stored: Array) -> Array:
        return np.asarray(function(numerics.real(Tensor(stored, source.quantisation))) / scale)

    def saturated(steps: Array) -> Array:
        return np.asarray(np.clip(steps, -(2**15), 2**15))

    stored = source.data.astype(np.int32)
    offset = stored % _TABLE_STRIDE
    with np.errstate(all="ignore"):
        left, middle, right = (exact(stored - offset + _TABLE_STRIDE * n // 2) for n in range(3))
        here = saturated(exact(stored))
        chord = saturated(left) + (saturated(right) - saturated(left)) * offset / _TABLE_STRIDE
        # Entries are moved to halve the error between them, and lie up to one input step off.
        bias = abs((left + right) / 2 - middle) / 2
        drift = abs(here - saturated(exact(stored - 1)))
        return np.asarray(abs(chord - here) + bias + drift)


def _tabulated(function: Function) -> Accuracy:
    def tolerance(case: Case) -> Tolerance:
        error = _table_error(function, case)
        if error is None:
            return by_output()(case)
        # Two more for rounding the table's entries and the interpolation between them.
        return Tolerance(absolute=2 + math.ceil(error[np.isfinite(error)].max(initial=0)))

    def next_to_a_pole(case: Case) -> Array | None:
        error = _table_error(function, case)
        return None if error is None else ~np.isfinite(error)

    return Accuracy(
        f"{_APPROXIMATED.reason}; int16: the error of TFLite's interpolated table at the inputs",
        tolerance,
        next_to_a_pole,
    )


def _some_whole(data: Array) -> Array:
    """Random floats are never whole, which is where rounding up or down goes wrong."""
    fraction, whole = np.modf(data)
    return np.where(abs(fraction) < 0.25, whole, data)


def _unary(
    name: str,
    function: Function,
    types: Sequence[str],
    accuracy: Accuracy,
    *,
    spans: tuple[Span, Span] = (SPAN, SPAN),
    version: Callable[[Case], int] | None = None,
    options_table: str | None = None,
    int64: bool = True,
    onnx: bool = True,
) -> Operator:
    """`spans` are those of the operand and of the result."""

    def draft(point: Point, draw: Draw) -> Case:
        operand = elementwise.sole_operand(point, draw, spans[0])
        if accuracy is _WHOLE:
            operand = elementwise.remapped(operand, _some_whole)
        return Case(name, [operand], [draw.output(spans[1])])

    quantised = any(type in axes.QUANTISED for type in types)
    lower = elementwise.from_onnx(function, 1, int64=int64)
    return Operator(
        name=name,
        operands=(1, 1),
        options_table=options_table,
        version=version or by_type(),
        reference=elementwise.arithmetic(function),
        accuracy=accuracy,
        axes=(
            axes.types(*types),
            *elementwise.SOLE_OPERAND_AXES,
            *([axes.quantisations("narrow")] if quantised else []),
            axes.values() if quantised else axes.values("large", "special"),
            axes.INVOKES,
        ),
        draft=draft,
        onnx=[OnnxMapping(name.title(), lower)] if onnx else [],
    )


def _abs_version(case: Case) -> int:
    versions = {"int32": 5, "int16": 4, "qint16": 3}
    operand = case.operands[0]
    return versions.get(operand.type, 2 if operand.data.itemsize == 1 else 1)


OPERATORS = (
    _unary(
        "ABS",
        np.abs,
        (*_REALS, "int32", "int16"),
        _signed(np.abs),
        spans=(SPAN, (0.0, 5.0)),
        version=_abs_version,
        options_table="AbsOptions",
        int64=False,
    ),
    _unary(
        "NEG",
        np.negative,
        ("float32", "int32", "int64", "float16", "int16", "int8"),
        _signed(np.negative),
        options_table="NegOptions",
    ),
    _unary("CEIL", _of_reals(np.ceil), ("float32",), _WHOLE),
    _unary("FLOOR", _of_reals(np.floor), ("float32", "float16"), _WHOLE),
    _unary(
        "EXP",
        _of_reals(np.exp),
        _REALS,
        _tabulated(np.exp),
        spans=((-3.0, 2.0), (0.0, 7.5)),
        version=by_type(int8=2, int16=2),
        options_table="ExpOptions",
    ),
    _unary(
        "LOG",
        _of_reals(np.log),
        _REALS,
        _tabulated(np.log),
        spans=(_POSITIVE, (-0.7, 2.1)),
        version=by_type(int8=2, int16=2),
    ),
    _unary("SIN", _of_reals(np.sin), ("float32", "float16"), _APPROXIMATED, spans=((-7, 9), SPAN)),
    _unary(
        "SQRT",
        _of_reals(np.sqrt),
        _REALS,
        _APPROXIMATED,
        spans=(_POSITIVE, (0.0, 2.9)),
        version=by_type(int8=2, int16=2),
    ),
    _unary(
        "RSQRT",
        _of_reals(_rsqrt),
        _REALS,
        _tabulated(_rsqrt),
        spans=(_POSITIVE, (0.0, 1.5)),
        version=by_type(int8=2, int16=3),
        onnx=False,
    ),
)
