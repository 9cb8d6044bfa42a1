"""Operators that choose, element by element, between two broadcast operands."""

import numpy as np

from delegate.case import Array, Case
from delegate.errors import InvalidCase, Unsupported, require
from delegate.operators import rewrites
from delegate.operators.accuracy import EXACT, Accuracy, by_output
from delegate.operators.entry import Operator
from delegate.operators.onnx.lowering import Lowered, OnnxMapping, OnnxNode
from delegate.operators.shared import axes, broadcasts, elementwise, numerics
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.draw import Draw
from delegate.operators.shared.elementwise import RELATIVE, Function


def _extremum_version(case: Case) -> int:
    dtype = case.operands[0].data.dtype
    if dtype == np.int16:
        return 4
    return 3 if broadcasts.above_rank_4(case) else 2 if dtype == np.int8 else 1


def _either_is_nan(case: Case) -> Array:
    first, second = case.operands
    return np.asarray(np.isnan(first.data) | np.isnan(second.data))


def _extremum(name: str, function: Function, onnx_name: str) -> Operator:
    def reference(case: Case) -> Array:
        first, second = case.operands
        elementwise.check_operands([first, second])
        require(first.data.dtype != bool, "booleans have no order")
        require(
            first.quantisation == second.quantisation,
            "the operands of this operator must have the same quantisation",
        )
        numerics.require_same_quantisation(first, *case.outputs)
        return function(first.data, second.data)

    def draft(point: Point, draw: Draw) -> Case:
        return Case(name, broadcasts.operands(point, draw), [draw.output()])

    def lower(node: OnnxNode) -> Lowered:
        if len(node.inputs) == 1:
            node.record("the only operand given twice")
            node.inputs *= 2
        elementwise.require_two(node, name)
        return elementwise.from_onnx(function, 2)(node)

    return Operator(
        name=name,
        operands=(2, 2),
        options_table="MaximumMinimumOptions",
        version=_extremum_version,
        reference=reference,
        accuracy=Accuracy(
            "exact: it picks an operand; against a NaN it may pick either",
            lambda case: EXACT,
            _either_is_nan,
        ),
        axes=(
            axes.types("float32", "int32", "int64", *axes.QUANTISED, "float16"),
            *broadcasts.AXES,
            axes.quantisations("unit"),
            axes.values(),
            axes.INVOKES,
        ),
        draft=draft,
        onnx=[OnnxMapping(onnx_name, lower)],
        rewrites=rewrites.BINARY,
    )


def _prelu(case: Case) -> Array:
    source, slopes = case.operands
    if (source.type, slopes.type) != ("qint16", "qint8"):
        numerics.require_same_type(source, slopes)
    if numerics.broadcast_shape(source, slopes) != source.data.shape:
        raise InvalidCase(f"slopes {slopes} do not broadcast to {source}")
    values = numerics.real(source)
    require(values.dtype.kind == "f", "PRELU takes floats or quantised values")
    return elementwise.answer(np.where(values >= 0, values, values * numerics.real(slopes)), case)


def _prelu_unspecified(case: Case) -> Array:
    """Zero may count as either side, which shows only under a slope that is not finite."""
    data, slopes = case.operands
    return np.asarray((data.data == 0) & ~np.isfinite(slopes.data))


def _prelu_draft(point: Point, draw: Draw) -> Case:
    shape, slopes_shape = broadcasts.shapes(point)
    data = draw.tensor(shape)
    # Like other weights, the slopes of an int16 model have 8 bits.
    type = f"qint{point['slope_bits']}" if point["type"] == "qint16" else None
    constant = point["slopes"] == "constant"
    slopes = draw.tensor(slopes_shape, (-0.5, 1.5), type=type, constant=constant)
    return Case("PRELU", [data, slopes], [draw.output((-4.5, 5.0))])


def _prelu_from_onnx(node: OnnxNode) -> Lowered:
    data, slopes = node.operands(2)
    if data.data.dtype.kind != "f":
        raise Unsupported(f"TFLite's PRELU has no plain {data.type}")
    if node.opset < elementwise.NUMPY_BROADCASTING:
        node.take("consumed_inputs", None)
        if slopes.data.size != 1 and slopes.data.shape != data.data.shape:
            raise Unsupported(f"opset {node.opset} does not say how slopes are broadcast")
    return [data, slopes], {}


PRELU = Operator(
    name="PRELU",
    operands=(2, 2),
    reference=_prelu,
    accuracy=Accuracy(
        "as MUL; zero under a slope that is not finite is not judged",
        by_output(RELATIVE),
        _prelu_unspecified,
    ),
    axes=(
        axes.types("float32", *axes.QUANTISED),
        *broadcasts.ONE_WAY_AXES,
        Axis("slopes", ("constant", "runtime")),
        Axis("slope_bits", (8, 16), lambda point: point["type"] == "qint16"),
        axes.quantisations("narrow", "unit"),
        axes.values(),
        axes.INVOKES,
    ),
    draft=_prelu_draft,
    onnx=[OnnxMapping("PRelu", _prelu_from_onnx)],
    rewrites=rewrites.BINARY,
)

OPERATORS = (
    _extremum("MAXIMUM", np.maximum, "Max"),
    _extremum("MINIMUM", np.minimum, "Min"),
    PRELU,
)
