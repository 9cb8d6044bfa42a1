"""Functions of one operand."""

from collections.abc import Callable, Sequence

import numpy as np

from delegate.case import Array, Case, Tolerance
from delegate.errors import InvalidCase
from delegate.operators import rewrites
from delegate.operators.accuracy import EXACT, Accuracy, by_output
from delegate.operators.entry import Operator, by_type
from delegate.operators.onnx.lowering import OnnxMapping
from delegate.operators.shared import axes, elementwise, tables
from delegate.operators.shared.axes import Point
from delegate.operators.shared.draw import SPAN, Draw, Span
from delegate.operators.shared.elementwise import Function

_REALS = ("float32", "qint8", "qint16")
_POSITIVE: Span = (0.5, 8.0)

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


def _tabulated(function: Function) -> Accuracy:
    def tolerance(case: Case) -> Tolerance:
        return tables.tolerance(function, case) if tables.applies(case) else by_output()(case)

    def next_to_a_pole(case: Case) -> Array | None:
        return ~np.isfinite(tables.error(function, case)) if tables.applies(case) else None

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
        rewrites=rewrites.UNARY,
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
