"""Arithmetic that the references share. Quantised operators are defined on real numbers."""

from typing import Any

import numpy as np

from delegate import limits
from delegate.case import Array, Case, Shape, Tensor
from delegate.errors import InvalidCase, Unsupported, require

_ACTIVATION_RANGES = {"RELU": (0, None), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}


def _parameters(tensor: Tensor, rank: int) -> tuple[Any, Any]:
    """The scale, as the float32 that the model stores, and the zero point."""
    assert tensor.quantisation
    scale, zero_point, axis = tensor.quantisation
    if not isinstance(scale, tuple):
        return float(np.float32(scale)), zero_point
    along_axis = (-1,) + (1,) * (rank - axis - 1)
    scales = np.array(scale, np.float32).astype(np.float64)
    return scales.reshape(along_axis), np.reshape(zero_point, along_axis)


def real(tensor: Tensor) -> Array:
    """What a tensor stands for: float64, except that plain integers and booleans stay."""
    data = tensor.data
    if data.dtype.kind == "f":
        return data.astype(np.float64)
    if not tensor.quantisation:
        return data
    scale, zero_point = _parameters(tensor, data.ndim)
    return np.asarray((data.astype(np.float64) - zero_point) * scale)


def stored(values: Array, like: Tensor) -> Array:
    """Real values in a tensor's type. Quantising rounds halves away from zero and saturates."""
    dtype = like.data.dtype
    if like.quantisation and dtype.kind in "iu":
        scale, zero_point = _parameters(like, values.ndim)
        steps = values / scale
        bounds = np.iinfo(dtype)
        values = np.trunc(steps + np.copysign(0.5, steps)) + zero_point
        values = np.minimum(np.maximum(values, bounds.min), bounds.max)
    return np.asarray(values).astype(dtype)


def refuse_other_options(case: Case, *modelled: str) -> None:
    """An option that is left at zero is at its default."""
    for name, value in case.options.items():
        if name not in modelled and value not in (0, "NONE"):
            raise Unsupported(f"no reference for {case.operator} with {name}={value}")


def activation(case: Case) -> str:
    return str(case.options.get("fused_activation_function", "NONE"))


def activated(values: Array, case: Case) -> Array:
    name = activation(case)
    if name == "NONE":
        return values
    if name not in _ACTIVATION_RANGES:
        raise Unsupported(f"TFLite does not fuse the activation {name} into {case.operator}")
    low, high = _ACTIVATION_RANGES[name]
    values = np.maximum(values, low)
    return values if high is None else np.minimum(values, high)


def broadcast_shape(first: Tensor, second: Tensor) -> Shape:
    shapes = first.data.shape, second.data.shape
    if shapes[0] == shapes[1]:
        return shapes[0]
    try:
        shape = np.broadcast(first.data, second.data).shape
    except ValueError:
        raise InvalidCase(
            f"shapes {list(shapes[0])} and {list(shapes[1])} do not broadcast"
        ) from None
    limits.check_tensor(shape, first.data.itemsize)
    return shape


def require_same_type(*tensors: Tensor) -> None:
    if len({(tensor.data.dtype, tensor.quantisation is None) for tensor in tensors}) > 1:
        raise InvalidCase(f"types differ: {', '.join(tensor.type for tensor in tensors)}")


def require_same_quantisation(source: Tensor, *outputs: Tensor) -> None:
    """Operators that move data copy it as it is stored, whatever the output's scale says."""
    for output in outputs:
        require(
            output.quantisation == source.quantisation,
            "an output of this operator must have its input's quantisation",
        )


def integers(tensor: Tensor, name: str) -> Array:
    """An operand that holds indices, counts or axes."""
    if tensor.data.dtype.kind != "i":
        raise InvalidCase(f"{name} must be signed integers, not {tensor.type}")
    return tensor.data
