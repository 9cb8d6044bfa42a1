"""ONNX's Gemm as FULLY_CONNECTED, and its MatMul as BATCH_MATMUL."""

import itertools

import numpy as np

from delegate.case import Array, Tensor
from delegate.errors import Unsupported, require
from delegate.operators.onnx.lowering import Lowered, OnnxNode

_HIGHEST_RANK = 5


def _require_floats(*tensors: Tensor) -> None:
    for tensor in tensors:
        if tensor.type != "float32":
            raise Unsupported(f"TFLite multiplies no matrices of {tensor.type}")


def gemm(node: OnnxNode) -> Lowered:
    first, second, *rest = node.operands(3 if len(node.inputs) > 2 else 2)
    _require_floats(first, second, *rest)
    require(first.data.ndim == second.data.ndim == 2, "Gemm multiplies two matrices")
    # Case files give attributes in lower case.
    if node.take("transA", node.take("transa", 0)):
        node.record("A transposed")
        first = Tensor(first.data.T.copy())
    if not node.take("transB", node.take("transb", 0)):
        node.record("B transposed into weights")
        second = Tensor(second.data.T.copy())
    weights, beta = _scaled(node, second.data, "alpha", node.take("alpha", 1)), node.take("beta", 1)
    if not rest:
        return [first, weights, None], {}
    addend = np.broadcast_to(rest[0].data, (len(first.data), len(second.data)))
    if (addend != addend[:1]).any():
        raise Unsupported("TFLite adds the same bias to every row, and C's rows differ")
    if rest[0].data.shape != addend.shape[1:]:
        node.record("C broadcast to a bias")
    return [first, weights, _scaled(node, addend[0].copy(), "beta", beta)], {}


def _scaled(node: OnnxNode, data: Array, name: str, factor: float) -> Tensor:
    if factor == 1:
        return Tensor(data)
    exact = data.astype(np.float64) * float(np.float32(factor))
    if (exact != exact.astype(np.float32)).any():
        raise Unsupported(f"TFLite has no {name}, and multiplying it in would round")
    node.record(f"{name} multiplied in")
    return Tensor(exact.astype(np.float32))


def matmul(node: OnnxNode) -> Lowered:
    first, second = node.operands(2)
    _require_floats(first, second)
    if second.data.ndim == 1:
        node.record("a vector B made a column")
        second = Tensor(second.data[:, None])
        node.outputs = [Tensor(output.data[..., None]) for output in node.outputs]
    if first.data.ndim == 1:
        node.record("a vector A made a row")
        first = Tensor(first.data[None])
        node.outputs = [Tensor(output.data[..., None, :]) for output in node.outputs]
    if max(first.data.ndim, second.data.ndim) > _HIGHEST_RANK:
        first, second = _merged(node, first.data, second.data)
    return [first, second], {}


def _merged(node: OnnxNode, first: Array, second: Array) -> tuple[Tensor, Tensor]:
    """Neighbouring batch dimensions become one, where both operands broadcast along them alike."""
    outer = np.broadcast_shapes(first.shape[:-2], second.shape[:-2])
    padded = ((1,) * (len(outer) + 2 - data.ndim) + data.shape[:-2] for data in (first, second))
    pairs = [pair for pair in zip(*padded, strict=True) if pair != (1, 1)]
    runs = itertools.groupby(pairs, lambda pair: (pair[0] == 1, pair[1] == 1))
    extents = np.array([np.prod(list(run), axis=0) for _, run in runs], int).reshape(-1, 2)
    if len(extents) + 2 > _HIGHEST_RANK:
        raise Unsupported(f"TFLite multiplies matrices in tensors of up to rank {_HIGHEST_RANK}")
    node.record("batch dimensions merged")

    def reshaped(data: Array, batches: Array) -> Tensor:
        return Tensor(data.reshape(*batches, *data.shape[-2:]))

    # An output of another shape stays as it is, for the reference to name.
    node.outputs = [
        reshaped(output.data, extents.max(1)) if output.data.shape[:-2] == outer else output
        for output in node.outputs
    ]
    return reshaped(first, extents[:, 0]), reshaped(second, extents[:, 1])
