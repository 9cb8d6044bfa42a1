"""The LSTM, for one time step and for a sequence."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from delegate.case import Case, Quantisation, Shape, Tensor
from delegate.operators.accuracy import Accuracy
from delegate.operators.entry import Operator
from delegate.operators.shared import axes, lstm, numerics, shorter, weighted
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.draw import Draw, Span

_SEQUENCE = "UNIDIRECTIONAL_SEQUENCE_LSTM"
_ASYMMETRIC = "asymmetric_quantize_inputs"
# The batch, the size of an input, the units and the time steps.
_LAYERS = {"speech": (1, 40, 128, 16)}
_CELL_STEP = 2.0**-11
_HIDDEN_SPAN, _PROJECTED_SPAN = (-0.9, 1.0), (-1.6, 2.0)
_FLAG = ("false", "true")


def _draft(name: str, point: Point, draw: Draw) -> Case:
    own = point["batch"], point["size"], point["units"], point.get("steps", 1)
    batch, size, units, steps = _LAYERS.get(point["layer"], own)
    is_integer, projects = point["type"] == "qint8", point["projection"] != "none"
    normalises, time_major = point["layer_norm"] == "true", point.get("time_major") == "true"
    outputs = units // 2 + 1 if projects else units
    outer = (batch,) if name != _SEQUENCE else (steps, batch) if time_major else (batch, steps)
    source, hidden = draw.tensor((*outer, size)), draw.output(_HIDDEN_SPAN)
    output = draw.output(_PROJECTED_SPAN) if projects else hidden

    def weights(shape: Shape, bound: float) -> Tensor:
        return weighted.drawn_weights(point, draw, shape, 0, bound)

    def vector(length: int, span: Span, type: str, scale: float) -> Tensor:
        """Of `type` and with `scale` in an integer LSTM."""
        values = draw.tensor((length,), span, type="float32", constant=True)
        if not is_integer:
            return values
        like = Tensor(np.empty(0, type), Quantisation(float(np.float32(scale))), constant=True)
        return replace(like, data=numerics.stored(numerics.real(values), like))

    inputs = {0: source}
    for gate in range(4):
        direct = inputs[lstm.INPUT_WEIGHTS[gate]] = weights((units, size), 1 / math.sqrt(size))
        inputs[lstm.RECURRENT_WEIGHTS[gate]] = weights((units, outputs), 2 / math.sqrt(outputs))
        scale = lstm.step_of(source) * lstm.step_of(direct)
        if normalises:
            norm = inputs[lstm.NORMS[gate]] = vector(units, (0.5, 1.5), "int16", 5e-5)
            scale = lstm.step_of(norm) * lstm.NORMALISED_STEP
        inputs[lstm.BIASES[gate]] = vector(units, (-1.0, 1.5), "int32", scale)
    for position in lstm.PEEPHOLES.values() if point["peepholes"] == "true" else ():
        is_hybrid = point["weights"] == "hybrid"
        inputs[position] = (
            weights((units,), 1.0) if is_hybrid else vector(units, (-1.0, 1.5), "int16", 5e-5)
        )
    if projects:
        projection = inputs[lstm.PROJECTION] = weights((outputs, units), 2 / math.sqrt(units))
        if point["projection"] == "biased":
            scale = lstm.step_of(hidden) * lstm.step_of(projection)
            inputs[lstm.PROJECTION_BIAS] = vector(outputs, (-0.3, 0.5), "int32", scale)
    cell = Tensor(np.empty(0, np.int16), Quantisation(_CELL_STEP)) if is_integer else hidden
    inputs[lstm.OUTPUT_STATE] = _state((batch, outputs), output)
    inputs[lstm.CELL_STATE] = _state((batch, units), cell)
    omitted = lstm.INPUT_GATE if point["cifg"] == "true" else ()
    options = {
        "fused_activation_function": point["activation"],
        "cell_clip": 0.5 * (point["clip"] == "cell"),
        "proj_clip": 0.25 * (point["clip"] == "projection"),
        _ASYMMETRIC: point["asymmetric"] == "true",
    } | ({"time_major": time_major} if name == _SEQUENCE else {})
    gate_step = _CELL_STEP if normalises else lstm.GATE_STEP
    sums = Tensor(np.empty(0, np.int16), Quantisation(gate_step))
    return Case(
        name,
        [None if position in omitted else inputs.get(position) for position in range(24)],
        [output],
        options,
        intermediates=(sums, sums, sums, sums, hidden) if is_integer else (),
    )


def _state(shape: Shape, like: Tensor) -> Tensor:
    return Tensor(numerics.stored(np.zeros(shape), like), like.quantisation, variable=True)


def _smaller(case: Case) -> Iterator[Case]:
    for group in (lstm.NORMS, lstm.PEEPHOLES.values(), [lstm.PROJECTION_BIAS]):
        if any(map(case.input, group)):
            inputs = [None if n in group else tensor for n, tensor in enumerate(case.inputs)]
            yield replace(case, inputs=inputs)
    matrices = (*lstm.INPUT_WEIGHTS, *lstm.RECURRENT_WEIGHTS)
    units = [(n, 0) for n in (*matrices, *lstm.PEEPHOLES.values(), *lstm.BIASES, *lstm.NORMS)]
    units += [(lstm.PROJECTION, 1), (lstm.CELL_STATE, 1)]
    outputs = [(n, 1) for n in (*lstm.RECURRENT_WEIGHTS, lstm.OUTPUT_STATE)]
    outputs += [(lstm.PROJECTION, 0), (lstm.PROJECTION_BIAS, 0)]
    for places in (
        [(0, int(case.options.get("time_major", 0))), (lstm.OUTPUT_STATE, 0), (lstm.CELL_STATE, 0)],
        [(n, -1) for n in (0, *lstm.INPUT_WEIGHTS)],
        *((units, outputs) if case.input(lstm.PROJECTION) else (units + outputs,)),
    ):
        yield from shorter.together(case, places)


def _is_small(point: Point) -> bool:
    return bool(point["layer"] == "small")


def _is_float(point: Point) -> bool:
    return bool(point["type"] == "float32")


def _lstm(name: str, table: str, hybrid_version: int, own_axes: Sequence[Axis] = ()) -> Operator:
    def version(case: Case) -> int:
        source, weights = case.operands[:2]
        is_hybrid = weights.quantisation and not source.quantisation
        return hybrid_version + bool(case.options.get(_ASYMMETRIC)) if is_hybrid else 1

    return Operator(
        name=name,
        operands=(12, 24),
        optional=lstm.OPTIONAL,
        options_table=table,
        version=version,
        reference=lstm.reference,
        state=lstm.state,
        accuracy=Accuracy(lstm.REASON, lstm.tolerance),
        axes=(
            axes.types("float32", "qint8"),
            weighted.forms("per_tensor", "hybrid"),
            weighted.ASYMMETRIC,
            Axis("cifg", _FLAG),
            Axis("peepholes", _FLAG),
            Axis("projection", ("none", "biased", "unbiased")),
            Axis("layer_norm", _FLAG),
            Axis(
                "clip",
                ("none", "cell", "projection"),
                lambda point: point["clip"] == "cell" or point["projection"] != "none",
            ),
            Axis("activation", ("TANH", "RELU", "NONE"), _is_float),
            Axis("batch", (2, 1), _is_small),
            Axis("size", (4, 17), _is_small),
            Axis("units", (5, 16, 19), _is_small),
            Axis("layer", ("small", *_LAYERS)),
            *own_axes,
            axes.INVOKES,
        ),
        draft=lambda point, draw: _draft(name, point, draw),
        shrink=_smaller,
    )


OPERATORS = (
    _lstm("LSTM", "LSTMOptions", 3),
    _lstm(
        _SEQUENCE,
        "UnidirectionalSequenceLSTMOptions",
        2,
        (Axis("steps", (3, 1), _is_small), Axis("time_major", _FLAG)),
    ),
)
