"""Comparisons and logic: the operators whose answers are booleans."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from delegate.case import Array, Case, Tensor
from delegate.errors import InvalidCase, require
from delegate.operators import rewrites
from delegate.operators.accuracy import EXACT, Accuracy
from delegate.operators.entry import Operator, by_type
from delegate.operators.onnx.lowering import Lowered, OnnxMapping, OnnxNode
from delegate.operators.shared import axes, broadcasts, elementwise, numerics
from delegate.operators.shared.axes import Point
from delegate.operators.shared.draw import Draw
from delegate.operators.shared.elementwise import Function

_NUMBERS = ("float32", "int32", "int64", *axes.QUANTISED, "float16", "int16")


def _options_table(name: str) -> str:
    return f"{name.title().replace('_', '')}Options"


def _partners(data: Array, other: Array) -> Array:
    """For each element of `data`, one of `other` that it is compared with."""
    spread = np.broadcast_arrays(data, other)[1]
    extents = (1,) * (spread.ndim - data.ndim) + data.shape
    return np.asarray(spread[tuple(map(slice, extents))]).reshape(data.shape)


def _close_to(data: Array, other: Array, choices: Array) -> Array:
    """A quarter of the elements become their partners, and a quarter their partners' neighbours."""
    if not other.size:
        return data
    partners = _partners(data, other)
    if data.dtype.kind == "f":
        neighbours = partners * data.dtype.type(1 + np.finfo(data.dtype).eps)
    else:
        neighbours = partners ^ data.dtype.type(1)
    return np.where(choices == 0, partners, np.where(choices == 1, neighbours, data))


def _close_operands(point: Point, draw: Draw) -> list[Tensor]:
    """Random operands are hardly ever equal, and would not tell LESS from LESS_EQUAL."""
    operands = list(broadcasts.operands(point, draw))
    # The operand to change has the more elements, or else can follow the other's second invoke.
    larger = max((1, 0), key=lambda n: (operands[n].data.size, not operands[n].constant))
    tensor, other = operands[larger], operands[1 - larger]
    choices = draw.indices(tensor.data.shape, 4, constant=True).data
    second = tensor.second
    if second is not None:
        second = _close_to(second, other.data if other.second is None else other.second, choices)
    data = _close_to(tensor.data, other.data, choices)
    operands[larger] = replace(tensor, data=data, second=second)
    return operands


def _too_close_to_call(case: Case) -> Array | None:
    """Operands of different scales have to be rounded to a common one."""
    first, second = case.operands
    if not first.quantisation or not second.quantisation:
        return None
    if first.quantisation.scale == second.quantisation.scale:
        return None
    step = max(np.max(first.quantisation.scale), np.max(second.quantisation.scale))
    gap = abs(numerics.real(first) - numerics.real(second))
    return np.asarray((gap > 0) & (gap < step / 2))


def _compared_from_onnx(node: OnnxNode) -> Lowered:
    operands = elementwise.onnx_operands(node, 2)
    elementwise.check_operands(operands)
    return node.widened(*operands), {}


def _comparison(
    name: str,
    function: Function,
    version: Callable[[Case], int],
    onnx: OnnxMapping,
    *,
    booleans: bool = False,
) -> Operator:
    def reference(case: Case) -> Array:
        first, second = case.operands
        elementwise.check_operands([first, second])
        require(booleans or first.data.dtype != bool, "booleans have no order")
        return function(numerics.real(first), numerics.real(second))

    def draft(point: Point, draw: Draw) -> Case:
        return Case(name, _close_operands(point, draw), [draw.output(type="bool")])

    return Operator(
        name=name,
        operands=(2, 2),
        options_table=_options_table(name),
        version=version,
        reference=reference,
        accuracy=Accuracy(
            "exact; values of different scales within half a step of each other are not judged",
            lambda case: EXACT,
            _too_close_to_call,
        ),
        axes=(
            axes.types(*_NUMBERS, *(["bool"] if booleans else [])),
            *broadcasts.AXES,
            axes.quantisations("distinct", "unit"),
            axes.values(),
            axes.INVOKES,
        ),
        draft=draft,
        onnx=[onnx],
        rewrites=rewrites.BINARY,
    )


def _require_booleans(operands: list[Tensor]) -> None:
    for tensor in operands:
        if tensor.type != "bool":
            raise InvalidCase(f"logic takes booleans, not {tensor.type}")


def _xor_from_onnx(node: OnnxNode) -> Lowered:
    operands = elementwise.onnx_operands(node, 2)
    _require_booleans(operands)
    node.record("Xor written as NOT_EQUAL")
    return operands, {}


def _logical(name: str, function: Function, count: int) -> Operator:
    def reference(case: Case) -> Array:
        _require_booleans(case.operands)
        elementwise.check_operands(case.operands)
        return function(*[tensor.data for tensor in case.operands])

    def draft(point: Point, draw: Draw) -> Case:
        if count == 1:
            return Case(name, [elementwise.sole_operand(point, draw)], [draw.output()])
        return Case(name, broadcasts.operands(point, draw), [draw.output()])

    return Operator(
        name=name,
        operands=(count, count),
        options_table=_options_table(name),
        reference=reference,
        accuracy=Accuracy("exact: booleans", lambda case: EXACT),
        axes=(
            axes.types("bool"),
            *(elementwise.SOLE_OPERAND_AXES if count == 1 else broadcasts.AXES),
            axes.INVOKES,
        ),
        draft=draft,
        onnx=[
            OnnxMapping(
                name.removeprefix("LOGICAL_").title(),
                lambda node: (elementwise.onnx_operands(node, count), {}),
            )
        ],
        rewrites=rewrites.UNARY if count == 1 else rewrites.BINARY,
    )


def _onnx(name: str) -> OnnxMapping:
    return OnnxMapping(name, _compared_from_onnx)


_XOR = OnnxMapping("Xor", _xor_from_onnx)

OPERATORS = (
    _comparison("EQUAL", np.equal, by_type(int8=2, int16=5), _onnx("Equal"), booleans=True),
    _comparison("NOT_EQUAL", np.not_equal, by_type(int8=2, int16=4), _XOR, booleans=True),
    _comparison("LESS", np.less, by_type(int8=2, int16=3), _onnx("Less")),
    _comparison("LESS_EQUAL", np.less_equal, by_type(int8=2), _onnx("LessOrEqual")),
    _comparison("GREATER", np.greater, by_type(int8=2), _onnx("Greater")),
    _comparison(
        "GREATER_EQUAL", np.greater_equal, by_type(int8=2, int16=3), _onnx("GreaterOrEqual")
    ),
    _logical("LOGICAL_AND", np.logical_and, 2),
    _logical("LOGICAL_OR", np.logical_or, 2),
    _logical("LOGICAL_NOT", np.logical_not, 1),
)
