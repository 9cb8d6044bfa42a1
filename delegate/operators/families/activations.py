"""Activation functions. All but the two softmaxes are elementwise."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from delegate.case import Array, Case, Quantisation, Tensor, Tolerance
from delegate.errors import Unsupported, require
from delegate.operators import rewrites
from delegate.operators.accuracy import EXACT, Accuracy, by_output
from delegate.operators.entry import Operator, by_type
from delegate.operators.onnx.lowering import Lowered, OnnxMapping, OnnxNode
from delegate.operators.shared import axes, numerics, single_input, tables
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.draw import Draw, Span

Function = Callable[[Array, Mapping[str, Any]], Array]

# Across every function's bends; close to zero; and far enough out to overflow a float32 exp().
_RANGES = {"plain": (-5.0, 7.0), "small": (-0.3, 0.5), "wide": (-100.0, 120.0)}
_RANGE = Axis(
    "range",
    tuple(_RANGES),
    lambda point: point["values"] != "large" and point["quantisation"] != "unit",
)
_EIGHT_BITS = ("qint8", "quint8")
# TFLite's quantisation specification fixes these outputs.
_PROBABILITY = {"qint8": (2**-8, -128), "quint8": (2**-8, 0), "qint16": (2**-15, 0)}
_SIGNED_UNIT = {"qint8": (2**-7, 0), "quint8": (2**-7, 128), "qint16": (2**-15, 0)}
_LOG_PROBABILITY = {"qint8": (2**-4, 127), "quint8": (2**-4, 255)}
_OPTION_VALUES: dict[str, dict[str, Any]] = {
    "alpha": {"0.2": 0.2, "0.01": 0.01, "0": 0.0, "1": 1.0, "3": 3.0, "-0.5": -0.5},
    "approximate": {"false": False, "true": True},
    "beta": {"1": 1.0, "0.25": 0.25, "3": 3.0},
}
_erfc = np.frompyfunc(math.erfc, 1, 1)
_usual = by_output()


def _leaky_relu(x: Array, options: Mapping[str, Any]) -> Array:
    return np.where(x > 0, x, x * float(np.float32(options.get("alpha", 0.0))))


def _gelu(x: Array, options: Mapping[str, Any]) -> Array:
    if options.get("approximate"):
        return np.asarray(x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))))
    return np.asarray(x / 2 * _erfc(-x / math.sqrt(2)), np.float64)


def _log_softmax(x: Array, options: Mapping[str, Any]) -> Array:
    require(x.ndim, "a softmax needs at least one dimension")
    shifted = x - x.max(-1, keepdims=True, initial=-math.inf)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(-1, keepdims=True)))


def _softmax(x: Array, options: Mapping[str, Any]) -> Array:
    require("beta" in options, "the attribute 'beta' is missing, and TFLite would take 0 for it")
    return np.asarray(np.exp(_log_softmax(x * float(np.float32(options["beta"])), options)))


def _reference(function: Function) -> Callable[[Case], Array]:
    def reference(case: Case) -> Array:
        single_input.require_reals(case)
        source, output = case.operands[0], case.outputs[0]
        # A quantised SOFTMAX may widen its output.
        like = output if source.quantisation and output.quantisation else source
        return numerics.stored(np.asarray(function(numerics.real(source), case.options)), like)

    return reference


def _any_nan(case: Case) -> Array | None:
    """A clamp may keep a NaN or not, and a softmax has no answer for a row with one."""
    return np.asarray(np.isnan(case.outputs[0].data))


def _zero_times_infinity(case: Case) -> Array | None:
    """The formula gives NaN at minus infinity, and the function's limit is as good an answer."""
    return np.asarray(np.isnan(case.outputs[0].data) & np.isinf(case.operands[0].data))


def _gelu_tolerance(case: Case) -> Tolerance:
    """In float16 arithmetic, 1 + erf(x) cancels for negative x."""
    if case.operands[0].type == "float16":
        return Tolerance(2**-9, 2**-9)
    if tables.applies(case):
        return tables.tolerance(lambda x: _gelu(x, case.options), case)
    return _usual(case)


def _softmax_table(case: Case) -> Tolerance:
    """Its exponential stops at e**-10, so each term of the sum may be two steps too large."""
    return Tolerance(4, case.operands[0].data.shape[-1] * 2**-14)


_PLAIN = Accuracy("Arm's float32 rule; one step", _usual)
_CLAMP = Accuracy(
    "floats exact, as it only clamps; one step; a NaN may be kept or clamped",
    by_output(EXACT),
    _any_nan,
)
_SMOOTH = Accuracy(
    "Arm's float32 rule; one step; any answer where the formula is 0 times infinity",
    _usual,
    _zero_times_infinity,
)
_ROWS = Accuracy(
    "Arm's float32 rule; one step; any answer for a row with NaN or no finite maximum",
    _usual,
    _any_nan,
)


def _tabulated(accuracy: Accuracy, error: str, rule: Callable[[Case], Tolerance]) -> Accuracy:
    reason = f"{accuracy.reason}; int16 {error}, as TFLite interpolates in a table"
    return replace(
        accuracy,
        reason=reason,
        tolerance=lambda case: rule(case) if tables.applies(case) else _usual(case),
    )


def _plain(node: OnnxNode) -> Lowered:
    return node.operands(1), {}


def _clip(bounds: Span) -> OnnxMapping:
    def lower(node: OnnxNode) -> Lowered:
        require(1 <= len(node.inputs) <= (1 if node.opset < 11 else 3), "wrong number of operands")
        source, low, high = [*node.inputs, None, None][:3]
        if node.opset < 11:
            given = node.take("min", -math.inf), node.take("max", math.inf)
        else:
            given = low.data.item() if low else -math.inf, high.data.item() if high else math.inf
        if given != bounds:
            raise Unsupported("TFLite's RELUs clip only to [0, inf], [0, 6] and [-1, 1]")
        node.record("the bounds implied by the operator")
        return [source], {}

    return OnnxMapping("Clip", lower)


def _leaky_relu_from_onnx(node: OnnxNode) -> Lowered:
    return node.operands(1), {"alpha": node.take("alpha", 0.01)}


def _elu_from_onnx(node: OnnxNode) -> Lowered:
    if node.take("alpha", 1.0) != 1:
        raise Unsupported("TFLite's ELU has no alpha other than 1")
    return _plain(node)


def _gelu_from_onnx(node: OnnxNode) -> Lowered:
    meanings = {"none": False, "tanh": True, False: False, True: True}
    approximate = node.take("approximate", "none")
    require(approximate in meanings, f"approximate cannot be {approximate!r}")
    return node.operands(1), {"approximate": meanings[approximate]}


def _fast_gelu_from_onnx(node: OnnxNode) -> Lowered:
    if len(node.inputs) == 2:
        raise Unsupported("TFLite's GELU adds no bias")
    return node.operands(1), {"approximate": True}


def _rows_from_onnx(node: OnnxNode) -> Lowered:
    """Before opset 13, a row is everything from `axis` on; since then, that one dimension."""
    (source,) = node.operands(1)
    shape, axis = source.data.shape, node.take("axis", 1 if node.opset < 13 else -1)
    require(-len(shape) <= axis < len(shape), f"axis {axis} is out of range at rank {len(shape)}")
    outer, inner = shape[:axis], shape[axis:]
    if len(inner) == 1:
        return [source], {}
    if node.opset >= 13 and math.prod(inner[1:]) != 1:
        raise Unsupported("TFLite's softmaxes run along the last dimension only")
    require(all(t.data.shape == shape for t in node.outputs), "the output has another shape")
    node.record("the dimensions from axis on merged into one")
    rows = (*outer, math.prod(inner))
    source, *node.outputs = (replace(t, data=t.data.reshape(rows)) for t in (source, *node.outputs))
    return [source], {}


def _softmax_from_onnx(node: OnnxNode) -> Lowered:
    return _rows_from_onnx(node)[0], {"beta": node.take("beta", 1.0)}


def _activation(
    name: str,
    function: Function,
    types: Sequence[str],
    accuracy: Accuracy,
    *onnx: OnnxMapping,
    version: Callable[[Case], int] = by_type(),  # noqa: B008
    fixed: Mapping[str, tuple[float, int]] | None = None,
    option: str | None = None,
    table: str | None = None,
    lowest_rank: int = 0,
) -> Operator:
    """`fixed` is the output's quantisation for each type, where a model has no choice."""
    spans: dict[tuple[Any, ...], Span] = {}

    def output_span(span: Span, options: Mapping[str, Any]) -> Span:
        key = (span, *options.values())
        if key not in spans:
            values = function(np.linspace(*span, 257), options)
            # Rounded, so that the last bits of a machine's libm do not reach the model.
            spans[key] = round(float(values.min()), 3), round(float(values.max()), 3)
        return spans[key]

    def draft(point: Point, draw: Draw) -> Case:
        span = _RANGES[point["range"]]
        options = {option: _OPTION_VALUES[option][point[option]]} if option else {}
        source = output = single_input.operand(point, draw, span)
        if source.quantisation and fixed:
            output = Tensor(source.data, Quantisation(*fixed[point["type"]]))
        elif source.quantisation:
            output = single_input.output(point, draw, source, output_span(span, options))
        return Case(name, [source], [output], options)

    return Operator(
        name=name,
        operands=(1, 1),
        options_table=table,
        version=version,
        reference=_reference(function),
        accuracy=accuracy,
        axes=(
            axes.types("float32", *types),
            axes.ranks(lowest_rank),
            axes.sizes(),
            *([Axis(option, tuple(_OPTION_VALUES[option]))] if option else []),
            _RANGE,
            axes.quantisations(*(() if fixed else ("same", "narrow")), "unit"),
            axes.values(),
            single_input.CONSTANT,
            axes.INVOKES,
        ),
        draft=draft,
        onnx=onnx,
        rewrites=() if name.endswith("SOFTMAX") else rewrites.UNARY,
    )


OPERATORS = (
    _activation(
        "RELU",
        lambda x, _: np.maximum(x, 0),
        axes.QUANTISED,
        _CLAMP,
        OnnxMapping("Relu", _plain),
        _clip((0, math.inf)),
        version=by_type(int8=2, uint8=2, int16=3),
    ),
    _activation(
        "RELU6",
        lambda x, _: np.minimum(np.maximum(x, 0), 6),
        axes.QUANTISED,
        _CLAMP,
        _clip((0, 6)),
        version=by_type(int8=2, int16=3),
    ),
    _activation(
        "RELU_N1_TO_1",
        lambda x, _: np.minimum(np.maximum(x, -1), 1),
        _EIGHT_BITS,
        _CLAMP,
        _clip((-1, 1)),
    ),
    _activation(
        "LEAKY_RELU",
        _leaky_relu,
        axes.QUANTISED,
        _SMOOTH,
        OnnxMapping("LeakyRelu", _leaky_relu_from_onnx),
        version=by_type(int16=2),
        option="alpha",
        table="LeakyReluOptions",
    ),
    _activation(
        "ELU",
        lambda x, _: np.where(x < 0, np.expm1(x), x),
        ["qint8"],
        _PLAIN,
        OnnxMapping("Elu", _elu_from_onnx),
    ),
    _activation(
        "GELU",
        _gelu,
        (*axes.QUANTISED, "float16"),
        Accuracy(
            f"{_SMOOTH.reason}; float16 two epsilons, as the formula cancels; "
            "int16 two steps and the error of TFLite's interpolated table",
            _gelu_tolerance,
            _zero_times_infinity,
        ),
        OnnxMapping("Gelu", _gelu_from_onnx, ("", "com.microsoft")),
        OnnxMapping("FastGelu", _fast_gelu_from_onnx, ("com.microsoft",)),
        version=by_type(int8=2, uint8=2),
        option="approximate",
        table="GeluOptions",
    ),
    _activation(
        "HARD_SWISH",
        lambda x, _: x * np.minimum(np.maximum(x + 3, 0), 6) / 6,
        _EIGHT_BITS,
        _SMOOTH,
        OnnxMapping("HardSwish", _plain),
        table="HardSwishOptions",
    ),
    _activation(
        "LOGISTIC",
        lambda x, _: 1 / (1 + np.exp(-x)),
        (*axes.QUANTISED, "float16"),
        _tabulated(_PLAIN, "two steps", lambda _: Tolerance(2)),
        OnnxMapping("Sigmoid", _plain),
        version=by_type(int8=2, int16=3),
        fixed=_PROBABILITY,
    ),
    _activation(
        "TANH",
        lambda x, _: np.tanh(x),
        (*axes.QUANTISED, "float16"),
        _tabulated(_PLAIN, "four steps", lambda _: Tolerance(4)),
        OnnxMapping("Tanh", _plain),
        version=by_type(int8=2, int16=3),
        fixed=_SIGNED_UNIT,
    ),
    _activation(
        "SOFTMAX",
        _softmax,
        (*axes.QUANTISED, "float16"),
        _tabulated(_ROWS, "four steps and up to two for each term", _softmax_table),
        OnnxMapping("Softmax", _softmax_from_onnx),
        version=by_type(int8=2, int16=3),
        fixed=_PROBABILITY,
        option="beta",
        table="SoftmaxOptions",
        lowest_rank=1,
    ),
    _activation(
        "LOG_SOFTMAX",
        _log_softmax,
        _EIGHT_BITS,
        _ROWS,
        OnnxMapping("LogSoftmax", _rows_from_onnx),
        version=by_type(int8=2),
        fixed=_LOG_PROBABILITY,
        table="LogSoftmaxOptions",
        lowest_rank=1,
    ),
)
