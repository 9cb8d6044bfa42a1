"""What the elementwise operators share: their reference, their data and their way from ONNX."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from delegate.case import Array, Case, Tensor, Tolerance
from delegate.errors import Unsupported, require
from delegate.operators.accuracy import ARM_FLOAT32
from delegate.operators.onnx.lowering import Lowered, OnnxNode, fits
from delegate.operators.shared import axes, numerics
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.draw import SPAN, Draw, Span

# One array for each operand: real values as float64, or plain integers as they are.
Function: TypeAlias = Callable[..., Array]

# Where nothing cancels, a small result is as accurate as a large one and needs no absolute term.
RELATIVE = Tolerance(relative=ARM_FLOAT32.relative)
# Until this opset, ONNX broadcast only when an attribute asked for it, and by rules of its own.
NUMPY_BROADCASTING = 7

SOLE_OPERAND_AXES = (
    axes.ranks(),
    axes.sizes(),
    Axis("constant", ("none", "data"), lambda point: point["invokes"] == 1),
)


def sole_operand(point: Point, draw: Draw, span: Span = SPAN) -> Tensor:
    return draw.tensor(axes.shape(point), span, constant=point["constant"] == "data")


def check_operands(tensors: Sequence[Tensor]) -> None:
    if len(tensors) == 2:
        numerics.require_same_type(*tensors)
        numerics.broadcast_shape(*tensors)


def answer(values: Array, case: Case) -> Array:
    """Real results as the case's output stores them, after any fused activation."""
    first, output = case.operands[0], case.outputs[0]
    like = output if output.data.dtype == first.data.dtype else first
    if like.quantisation:
        require(not np.isnan(values).any(), "a result is NaN, which cannot be quantised")
    return numerics.stored(numerics.activated(values, case), like)


def arithmetic(function: Function) -> Callable[[Case], Array]:
    """The reference that applies `function` to the operands' real values."""

    def reference(case: Case) -> Array:
        operands = case.operands
        check_operands(operands)
        require(operands[0].data.dtype != bool, "booleans have no arithmetic")
        return answer(function(*map(numerics.real, operands)), case)

    return reference


def overflows(function: Function, arrays: Sequence[Array]) -> Array:
    """Where a result does not fit the integer type of the arrays."""
    with np.errstate(all="ignore"):
        wrapped = function(*arrays)
        rough = function(*[array.astype(np.float64) for array in arrays])
    # Wrapping moves a result by the type's whole range, far more than float64's rounding does.
    return np.asarray(abs(rough - wrapped) > 2.0 ** (8 * arrays[0].itemsize - 1))


def unspecified(function: Function) -> Callable[[Case], Array | None]:
    """Integer overflow may wrap or saturate, and a fused activation may keep or clamp a NaN."""

    def where(case: Case) -> Array | None:
        first, arrays = case.operands[0], [tensor.data for tensor in case.operands]
        if first.quantisation:
            return None
        if first.data.dtype.kind in "iu":
            return overflows(function, arrays)
        if numerics.activation(case) == "NONE":
            return None
        with np.errstate(all="ignore"):
            return np.asarray(np.isnan(function(*arrays)))

    return where


def remapped(tensor: Tensor, change: Function) -> Tensor:
    """A drawn operand with other data, on both invokes."""
    dtype = tensor.data.dtype
    second = None if tensor.second is None else np.asarray(change(tensor.second), dtype)
    return replace(tensor, data=np.asarray(change(tensor.data), dtype), second=second)


def onnx_operands(node: OnnxNode, count: int) -> list[Tensor]:
    """A node's operands, which broadcast as NumPy's do whatever the opset."""
    operands = node.operands(count)
    if node.opset >= NUMPY_BROADCASTING:
        return operands
    node.take("consumed_inputs", None)  # A hint that an input's memory may be reused.
    if count == 1:
        return operands
    first, second = operands
    broadcast, axis = node.take("broadcast", 0), node.take("axis", None)
    require(
        broadcast or first.data.shape == second.data.shape,
        f"shapes differ, and opset {node.opset} does not broadcast them unasked",
    )
    if broadcast and axis is not None and second.data.size != 1:
        trailing = first.data.ndim - second.data.ndim - axis
        require(axis >= 0 and trailing >= 0, f"the second operand does not fit at axis {axis}")
        if trailing:
            node.record("axis folded into the second operand's shape")
            second = Tensor(second.data.reshape(second.data.shape + (1,) * trailing))
    return [first, second]


def computable(
    node: OnnxNode, operands: Sequence[Tensor], function: Function, *, int64: bool = True
) -> list[Tensor]:
    """The operands in a type in which TFLite gets ONNX's result. `int64`: its kernel has that."""
    check_operands(operands)
    original = operands[0].type
    carried = node.widened(*operands)
    if carried[0].type == "int64" and not int64:
        if not all(fits(tensor.data, np.int32) for tensor in (*carried, *node.outputs)):
            raise Unsupported(f"TFLite's kernel has no {original}, and a value exceeds int32")
        node.record("int64 narrowed to int32")
        carried = [Tensor(tensor.data.astype(np.int32)) for tensor in carried]
        node.outputs = [Tensor(tensor.data.astype(np.int32)) for tensor in node.outputs]
    if carried[0].type != original and overflows(function, [t.data for t in operands]).any():
        raise Unsupported(f"the result wraps around in ONNX's {original}, which TFLite lacks")
    return carried


def from_onnx(
    function: Function, count: int, *, int64: bool = True
) -> Callable[[OnnxNode], Lowered]:
    """The lowering of an ONNX operator that computes `function` of `count` operands."""
    return lambda node: (computable(node, onnx_operands(node, count), function, int64=int64), {})


def require_two(node: OnnxNode, name: str) -> None:
    """For ONNX's operators that take any number of operands."""
    if len(node.inputs) not in (0, 2):
        raise Unsupported(f"TFLite's {name} takes two operands, not {len(node.inputs)}")
