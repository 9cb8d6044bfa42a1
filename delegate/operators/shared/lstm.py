"""An LSTM layer on real numbers, and how far rounding may take a kernel from it.

Rounding feeds back through the state, so a bound for the worst case soon exceeds the values
themselves. Instead the layer is run again with errors of the size of each rounding put in.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from delegate import limits
from delegate.case import Array, Case, Shape, Tensor, Tolerance
from delegate.errors import Unsupported, require
from delegate.operators.accuracy import ARM_FLOAT32
from delegate.operators.shared import numerics, weighted

# The positions of the operands, for the input, forget, cell and output gates.
INPUT_WEIGHTS, RECURRENT_WEIGHTS, BIASES = (1, 2, 3, 4), (5, 6, 7, 8), (12, 13, 14, 15)
PEEPHOLES, NORMS = {0: 9, 1: 10, 3: 11}, (20, 21, 22, 23)
PROJECTION, PROJECTION_BIAS, OUTPUT_STATE, CELL_STATE = 16, 17, 18, 19
# With CIFG, the input gate is one less the forget gate, and has none of its operands.
INPUT_GATE = (1, 5, 9, 12, 20)
OPTIONAL = frozenset((*INPUT_GATE, *PEEPHOLES.values(), PROJECTION, PROJECTION_BIAS, *NORMS))
# The scale of an integer gate's sum without layer norm, and of the normalised values with it.
GATE_STEP, NORMALISED_STEP = 2.0**-12, 2.0**-10

REASON = (
    "Arm's float32 rule or one step, and three times as far as the outputs of that time step move "
    "in 8 runs with errors of the size of each rounding put in"
)
_RUNS, _MARGIN = 8, 3
# The types of the matrices, peepholes, biases, layer norm weights and cell state, by the input's.
_TYPES = {
    ("float32", "float32"): ("float32", "float32", "float32", "float32"),
    ("float32", "qint8"): ("qint8", "float32", "float32", "float32"),
    ("qint8", "qint8"): ("qint16", "int32", "qint16", "qint16"),
}

# Gives the values with an error of this size in each.
Disturb: TypeAlias = Callable[[Array, Array | float], Array]


class State(NamedTuple):
    output: Array
    cell: Array


def _exact(values: Array, size: Array | float) -> Array:
    return values


def step_of(tensor: Tensor) -> float:
    """0 for floats."""
    return float(np.float32(np.max(tensor.quantisation.scale))) if tensor.quantisation else 0.0


def _range(tensor: Tensor) -> tuple[float, float]:
    if not tensor.quantisation:
        return -np.inf, np.inf
    bounds = np.iinfo(tensor.data.dtype)
    low, high = numerics.real(Tensor(np.array([bounds.min, bounds.max]), tensor.quantisation))
    return low, high


def _clipped(values: Array, low: float, high: float) -> Array:
    return np.asarray(np.minimum(np.maximum(values, low), high))


class Layer:
    def __init__(self, case: Case) -> None:
        self._case = case
        self._tensors = {n: tensor for n, tensor in enumerate(case.inputs) if tensor is not None}
        source = self._tensors[0]
        self._is_integer = bool(source.quantisation)
        self._is_hybrid = not self._is_integer and bool(self._tensors[2].quantisation)
        self._is_sequence = case.operator != "LSTM"
        self._check_shapes()
        self._check_types()
        self._values = {n: numerics.real(tensor) for n, tensor in self._tensors.items()}
        if self._is_integer:
            self._scale_biases()
        self.start = State(self._values[OUTPUT_STATE], self._values[CELL_STATE])

    def _check_shapes(self) -> None:
        tensors, rank = self._tensors, 3 if self._is_sequence else 2
        require(tensors[0].data.ndim == rank, f"the input must have rank {rank}")
        require(tensors[6].data.ndim == 2, "the weights must be matrices")
        steps, batch, size = self._time_major(tensors[0].data).shape
        units, outputs = tensors[6].data.shape
        require(steps * batch * size * units * outputs, "an LSTM has no empty tensors")
        limits.check_tensor((_RUNS, steps, batch, max(units, outputs)), 8)
        shapes: dict[int, Shape] = {0: tensors[0].data.shape}
        shapes |= dict.fromkeys(INPUT_WEIGHTS, (units, size))
        shapes |= dict.fromkeys(RECURRENT_WEIGHTS, (units, outputs))
        shapes |= dict.fromkeys(BIASES, (units,))
        shapes |= {OUTPUT_STATE: (batch, outputs), CELL_STATE: (batch, units)}
        for group in (PEEPHOLES.values(), NORMS):
            shapes |= dict.fromkeys(group if tensors.keys() & group else (), (units,))
        if PROJECTION in tensors or units != outputs:
            shapes[PROJECTION] = (outputs, units)
            shapes |= {PROJECTION_BIAS: (outputs,)} if PROJECTION_BIAS in tensors else {}
        if 1 not in tensors:
            shapes = {n: shape for n, shape in shapes.items() if n not in INPUT_GATE}
        for n in sorted({*shapes, *tensors}):
            wanted = f"have shape {list(shapes[n])}" if n in shapes else "be omitted"
            found = tensors[n].data.shape if n in tensors else None
            require(found == shapes.get(n), f"input {n} must {wanted}")

    def _check_types(self) -> None:
        case, tensors = self._case, self._tensors
        data, matrices = form = tensors[0].type, tensors[2].type
        if form not in _TYPES:
            raise Unsupported(f"no reference for an LSTM on {data} with {matrices} weights")
        peepholes, biases, norms, cell = _TYPES[form]
        types = {0: data, OUTPUT_STATE: data, CELL_STATE: cell, PROJECTION_BIAS: biases}
        types |= dict.fromkeys((*INPUT_WEIGHTS, *RECURRENT_WEIGHTS, PROJECTION), matrices)
        types |= dict.fromkeys(PEEPHOLES.values(), peepholes)
        types |= dict.fromkeys(BIASES, biases) | dict.fromkeys(NORMS, norms)
        for n, tensor in tensors.items():
            if tensor.type not in (types[n], f"q{biases}" if types[n] == "int32" else ""):
                raise Unsupported(f"no reference for this LSTM with input {n} as {tensor.type}")
            if tensor.quantisation and np.size(tensor.quantisation.scale) > 1:
                raise Unsupported("no reference for an LSTM with a scale for each channel")
            if tensor.quantisation and n not in (0, OUTPUT_STATE):
                require(not np.any(tensor.quantisation[1]), f"input {n} must have zero point 0")
        numerics.require_same_type(tensors[OUTPUT_STATE], case.outputs[0])
        numerics.require_same_quantisation(tensors[OUTPUT_STATE], case.outputs[0])
        if not self._is_integer:
            return
        if len(case.intermediates) != 5 or numerics.activation(case) != "TANH":
            raise Unsupported("the reference's integer LSTM has 5 intermediates, and TANH")
        used = [gate for gate, n in enumerate(NORMS) if n in tensors]
        require(
            case.intermediates[4].type == "qint8"
            and all(case.intermediates[gate].type == "qint16" for gate in used),
            "the intermediates must be four qint16 for the gates, and a qint8",
        )
        if PROJECTION not in tensors:
            numerics.require_same_quantisation(case.intermediates[4], case.outputs[0])

    def _scale_biases(self) -> None:
        steps = {n: step_of(tensor) for n, tensor in self._tensors.items()}
        scales = {PROJECTION_BIAS: steps.get(PROJECTION, 0) * step_of(self._case.intermediates[4])}
        for bias, weights, norm in zip(BIASES, INPUT_WEIGHTS, NORMS, strict=True):
            scales[bias] = steps.get(norm, 0) * NORMALISED_STEP or steps.get(weights, 0) * steps[0]
        for n in scales.keys() & steps:
            self._values[n] = weighted.integer_bias(self._tensors[n], np.array(scales[n]))

    def _time_major(self, values: Array) -> Array:
        if not self._is_sequence:
            return values[None]
        return values if self._case.options.get("time_major") else values.swapaxes(0, 1)

    def as_output(self, values: Array) -> Array:
        """From time-major order."""
        return self._time_major(values) if self._is_sequence else np.asarray(values[0])

    def run(self, state: State, disturb: Disturb = _exact) -> tuple[Array, State]:
        """The outputs in time-major order, and the last state."""
        case, tensors, values = self._case, self._tensors, self._values
        # What a sigmoid or a tanh may be off by.
        error = GATE_STEP if self._is_integer else ARM_FLOAT32.relative
        cell_range = self._bounds(CELL_STATE, "cell_clip")
        output_range = self._bounds(OUTPUT_STATE, "proj_clip" if PROJECTION in tensors else "")
        (output, cell), outputs = state, []
        for data in self._time_major(values[0]):
            data = self._multiplied(data, 0, disturb)
            output = self._multiplied(output, step_of(tensors[OUTPUT_STATE]), disturb)

            def gate(number: int, cell: Array) -> Array:
                sums = self._gate(number, data, output, cell, disturb)  # noqa: B023
                opened = self._activated(sums) if number == 2 else (1 + np.tanh(sums / 2)) / 2
                return disturb(opened, error)

            forget = gate(1, cell)
            cell = forget * cell + (gate(0, cell) if 1 in tensors else 1 - forget) * gate(2, cell)
            cell = _clipped(disturb(cell, step_of(tensors[CELL_STATE])), *cell_range)
            output = gate(3, cell) * disturb(self._activated(cell), error)
            if PROJECTION in tensors:
                hidden = case.intermediates[4] if self._is_integer else tensors[0]
                output = self._multiplied(
                    _clipped(output, *_range(hidden)), step_of(hidden), disturb
                )
                output = output @ values[PROJECTION].T + values.get(PROJECTION_BIAS, 0)
            output = _clipped(output, *output_range)
            outputs.append(output)
        return np.stack(outputs), State(output, cell)

    def _bounds(self, position: int, option: str) -> tuple[float, float]:
        low, high = _range(self._tensors[position])
        clip = float(np.float32(self._case.options.get(option, 0)))
        require(clip >= 0, f"{option} is negative")
        return (max(low, -clip), min(high, clip)) if clip else (low, high)

    def _multiplied(self, values: Array, step: float, disturb: Disturb) -> Array:
        """The values as they go into a matrix product."""
        if self._is_integer:
            return disturb(values, step / 2)
        if self._is_hybrid:
            return disturb(values, abs(values).max(-1, keepdims=True) / 254)
        return disturb(values, abs(values) * ARM_FLOAT32.relative)

    def _gate(self, gate: int, data: Array, output: Array, cell: Array, disturb: Disturb) -> Array:
        values = self._values
        bias, norm = values[BIASES[gate]], values.get(NORMS[gate])
        sums = data @ values[INPUT_WEIGHTS[gate]].T + (bias if norm is None else 0)
        others = [output @ values[RECURRENT_WEIGHTS[gate]].T]
        if PEEPHOLES.get(gate) in values:
            others.append(cell * values[PEEPHOLES[gate]])
        step = GATE_STEP if self._is_integer else 0
        if self._is_integer and norm is not None:
            step = step_of(self._case.intermediates[gate])
        limit = step * 2**15 or np.inf
        for term in others:
            # A kernel may hold each partial sum in 16 bits too.
            sums = term + (sums if disturb is _exact else _clipped(sums, -limit, limit))
        sums = _clipped(disturb(sums, step), -limit, limit)
        if norm is None:
            return sums
        sums = sums - sums.mean(-1, keepdims=True)
        sums = sums / np.sqrt(np.square(sums).mean(-1, keepdims=True) + 1e-8)
        return np.asarray(disturb(sums, NORMALISED_STEP if self._is_integer else 0) * norm + bias)

    def _activated(self, values: Array) -> Array:
        if numerics.activation(self._case) == "TANH":
            return np.asarray(np.tanh(values))
        return numerics.activated(values, self._case)


def reference(case: Case) -> Array:
    options = ("fused_activation_function", "cell_clip", "proj_clip", "time_major")
    numerics.refuse_other_options(case, *options, "asymmetric_quantize_inputs")
    layer = Layer(case)
    outputs, _ = layer.run(layer.start)
    return numerics.stored(layer.as_output(outputs), case.outputs[0])


def state(case: Case) -> dict[int, Array]:
    layer = Layer(case)
    last = zip((OUTPUT_STATE, CELL_STATE), layer.run(layer.start)[1], strict=True)
    return {n: numerics.stored(values, like) for n, values in last if (like := case.input(n))}


def tolerance(case: Case) -> Tolerance:
    layer, random = Layer(case), np.random.RandomState(0)

    def disturb(values: Array, size: Array | float) -> Array:
        signs = random.randint(2, size=(_RUNS, *values.shape[-2:])) * 2 - 1
        return np.asarray(values + signs * size)

    exact, last = layer.run(layer.start)
    disturbed, drifted = layer.run(layer.start, disturb)
    if layer.start.cell.any():
        # An earlier invoke left about as much error in the state as this one does.
        start = (a + b - c for a, b, c in zip(layer.start, drifted, last, strict=True))
        disturbed, _ = layer.run(State(*start), disturb)
    moved = abs(disturbed - exact[:, None]).max((1, 3))[..., None]
    allowed = _MARGIN * layer.as_output(np.nan_to_num(moved, posinf=0))
    if step := step_of(case.outputs[0]):
        return Tolerance(1 + allowed / step)
    return Tolerance(ARM_FLOAT32.absolute + allowed, ARM_FLOAT32.relative)
