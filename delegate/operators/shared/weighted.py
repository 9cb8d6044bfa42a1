"""What convolutions and matrix products share: each result is a sum of products, and a bias."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from delegate.case import Array, Case, Quantisation, Shape, Storage, Tensor, Tolerance
from delegate.errors import Unsupported, require
from delegate.operators.accuracy import ARM_FLOAT32, ONE_STEP
from delegate.operators.shared import axes, numerics
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.draw import Draw

# The sums of products of some data and some weights, with the channels last.
Sums: TypeAlias = Callable[[Array, Array], Array]

REASON = (
    "for each element, 100 + 2√n epsilons of the magnitudes of its n terms; one step; "
    "with 8-bit weights on float data, what rounding that data to 8 bits may cost"
)
_EPSILON = 2.0**-23
# The types of the weights and of the bias that go with each type of data.
_TYPES = {
    "float32": (("float32", "qint8"), ("float32",)),
    "qint8": (("qint8",), ("int32",)),
    "quint8": (("quint8",), ("int32",)),
    "qint16": (("qint8", "qint16"), ("int64", "int32")),
}
_TYPES_WITH_FORM = {
    "per_tensor": ("qint8", "qint16"),
    "per_channel": ("qint8", "qint16"),
    "hybrid": ("float32",),
    "hybrid_per_channel": ("float32",),
    "int4": ("qint8", "qint16"),
    "sparse": ("float32", "qint8"),
    "float16": ("float32",),
}
_STORAGE: dict[str, Storage] = {"int4": "int4", "sparse": "sparse", "float16": "float16"}
# Weights are scaled to their number, so that the sums lie here and cross every activation's bounds.
_OUTPUT_SPAN = (-7.0, 9.0)

TYPES = axes.types(*_TYPES)
BIAS = Axis("bias", ("constant", "absent", "runtime"))
# Whether a kernel rounds float data to 8 bits with a zero point, to go with hybrid weights.
ASYMMETRIC = Axis("asymmetric", ("false", "true"), lambda point: "hybrid" in point["weights"])
WEIGHTS_FROM = Axis(
    "weights_from", ("constant", "runtime"), lambda point: point.get("weights") not in _STORAGE
)


def forms(*names: str) -> Axis:
    """The axis `weights`. Name `per_tensor` or `per_channel` first: on float32 that stands for
    float32 weights, and on uint8 for uint8 weights with one scale."""
    return Axis("weights", names, lambda point: point["type"] in _TYPES_WITH_FORM[point["weights"]])


class Operands(NamedTuple):
    source: Tensor
    weights: Tensor
    bias: Tensor | None


def drawn(
    point: Point, draw: Draw, source_shape: Shape, weights_shape: Shape, axis: int, terms: int
) -> tuple[Operands, Tensor]:
    """The operands and what stands for the output. `axis` is where the weights have the output's
    channels, and `terms` is about how many products go into a result."""
    source = draw.tensor(source_shape)
    weights = drawn_weights(point, draw, weights_shape, axis, 2 / math.sqrt(terms or 1))
    bias = _drawn_bias(point, draw, source, weights, weights_shape[axis])
    return Operands(source, weights, bias), draw.output(_OUTPUT_SPAN)


def drawn_weights(point: Point, draw: Draw, shape: Shape, axis: int, bound: float) -> Tensor:
    """Weights of at most `bound`, as the axes `type`, `weights` and `weights_from` have them."""
    form, type = point.get("weights", "per_tensor"), point["type"]
    constant = point.get("weights_from") != "runtime"
    unit = draw.tensor(shape, (-1.0, 1.0), type="float32", constant=constant)
    if form == "sparse":
        unit = replace(unit, data=np.where(_kept(draw, shape), unit.data, np.float32(0)))
    unit = replace(unit, storage=_STORAGE.get(form, "dense"))
    if type == "float32" and not form.startswith("hybrid"):
        precision = np.float16 if form == "float16" else np.float32
        return _mapped(unit, lambda data: (data * bound).astype(precision).astype(np.float32))
    if type == "quint8":
        quantisation = Quantisation(float(np.float32(bound / 115)), 120)
        return _mapped(unit, lambda data: np.rint(data * 115 + 120).astype(np.uint8), quantisation)
    steps = 7 if form == "int4" else 127
    quantisation = Quantisation(float(np.float32(bound / steps)))
    if form.endswith("per_channel") or form == "int4":
        # Neighbours differ widely, so that a scale taken from another channel shows.
        factors = np.resize([0.5, 1.0, 0.3, 0.8, 0.4, 0.9, 0.65], shape[axis])
        scales = (factors * bound / steps).astype(np.float32).tolist()
        quantisation = Quantisation(tuple(scales), (0,) * len(scales), axis % len(shape))
    return _mapped(unit, lambda data: np.rint(data * steps).astype(np.int8), quantisation)


def _kept(draw: Draw, shape: Shape) -> Array:
    """Pruning keeps whole runs of 16 along the last dimension where they fit, as kernels want."""
    run = 16 if shape[-1] % 16 == 0 else 1
    chances = draw.tensor((*shape[:-1], shape[-1] // run), type="float32", constant=True)
    kept = chances.data > 1
    kept.flat[-1] = True
    return kept.repeat(run, -1)


def _mapped(
    tensor: Tensor, change: Callable[[Array], Array], quantisation: Quantisation | None = None
) -> Tensor:
    second = None if tensor.second is None else change(tensor.second)
    return replace(tensor, data=change(tensor.data), quantisation=quantisation, second=second)


def _drawn_bias(
    point: Point, draw: Draw, source: Tensor, weights: Tensor, channels: int
) -> Tensor | None:
    kind = point.get("bias", "absent")
    if kind == "absent":
        return None
    bias = draw.tensor((channels,), (-2.0, 3.0), type="float32", constant=kind == "constant")
    if not source.quantisation:
        return bias
    scales = _bias_scales(source, weights).astype(np.float32)
    quantisation = Quantisation(float(scales.flat[0]))
    if scales.ndim:
        quantisation = Quantisation(tuple(scales.tolist()), (0,) * channels)
    dtype = _TYPES[source.type][1][0]
    return _mapped(bias, lambda data: np.rint(data / scales).astype(dtype), quantisation)


def _bias_scales(source: Tensor, weights: Tensor) -> Array:
    assert source.quantisation
    assert weights.quantisation
    return np.asarray(np.multiply(source.quantisation.scale, weights.quantisation.scale))


def result(case: Case, operands: Operands, sums: Sums) -> Array:
    """The output: the sums and the bias, activated and stored."""
    source, weights, bias = operands
    output = case.outputs[0]
    if source.type not in _TYPES or weights.type not in _TYPES[source.type][0]:
        raise Unsupported(f"no reference for {source.type} data with {weights.type} weights")
    if output.type != source.type:
        raise Unsupported(f"no reference for {source.type} data with a {output.type} output")
    for tensor in (source, output):
        scales = tensor.quantisation.scale if tensor.quantisation else 1
        require(np.size(scales) == 1, "only weights and biases have a scale for each channel")
    if weights.quantisation:
        scales, _, axis = weights.quantisation
        counts = (1, *weights.data.shape[axis : axis + 1])
        require(np.size(scales) in counts, "the weights need one scale, or one for each channel")
    values = sums(numerics.real(source), numerics.real(weights))
    if bias:
        fits = bias.data.shape[-1:] == (bias.data.size,) == values.shape[-1:]
        require(fits, "the bias needs one value for each channel")
        values = values + _real_bias(source, weights, bias)
    return numerics.stored(numerics.activated(values, case), output)


def _real_bias(source: Tensor, weights: Tensor, bias: Tensor) -> Array:
    if bias.data.dtype.name not in _TYPES[source.type][1]:
        raise Unsupported(f"no reference for {source.type} data with a {bias.type} bias")
    if not source.quantisation:
        return numerics.real(bias).ravel()
    return integer_bias(bias, _bias_scales(source, weights))


def integer_bias(bias: Tensor, scales: Array) -> Array:
    """Kernels add it to an integer sum that has these scales, whatever its own scale says."""
    if own := bias.quantisation:
        require(
            (abs(own.scale - scales) <= scales * 1e-3).all() and not np.any(own.zero_point),
            "the bias's scale must be the input's times the weights', and its zero point 0",
        )
    return np.asarray(bias.data.ravel() * scales)


def tolerance(operands: Operands, sums: Sums, terms: int, tiled: Shape = ()) -> Tolerance:
    """Terms cancel, so an element's rounding error follows their magnitudes and not its own.

    Winograd's method computes a tile of results together, and spreads the rounding of large ones
    over their neighbours. Along the output's `tiled` axes, the largest magnitude counts for all.
    """
    source, weights, bias = operands
    if source.quantisation:
        return ONE_STEP
    data, factors = _magnitudes(source), _magnitudes(weights)
    magnitudes = sums(data, factors).max(tiled, keepdims=True, initial=0)
    if bias:
        magnitudes = magnitudes + _magnitudes(bias).ravel()
    allowed = (100 + 2 * math.sqrt(terms)) * _EPSILON * magnitudes
    if weights.quantisation:
        half_step = data.max(initial=0) / 254
        allowed = allowed + sums(np.full_like(data, half_step), factors)
    # Equal terms all round the same way, so that the error grows with their number.
    return Tolerance(allowed, max(ARM_FLOAT32.relative, terms * _EPSILON / 4))


def _magnitudes(tensor: Tensor) -> Array:
    values = numerics.real(tensor)  # A copy, which is changed in place as weights may be large.
    values[~np.isfinite(values)] = 0
    return np.asarray(np.abs(values, out=values))
