"""Constants as models store them where that is not one element after another."""

from dataclasses import replace

import numpy as np

from delegate.errors import require
from delegate.graph.graph import SparseDimension, Sparsity, TensorSpec

# TFLite's kernels for pruned weights read blocks that fill a 128-bit vector.
_BLOCK_BYTES = 16


def as_int4(spec: TensorSpec) -> TensorSpec:
    """Two values to a byte, the first in the low half."""
    values = spec.value().ravel()
    require(spec.type == "qint8", f"only qint8 is stored as int4, not {spec.type}")
    require(((values >= -8) & (values < 8)).all(), "a value is outside the range of int4")
    halves = np.pad(values.view(np.uint8) & 15, (0, values.size % 2))
    return replace(spec, element="int4", values=(halves[::2] | halves[1::2] << 4,))


def as_float16(spec: TensorSpec) -> TensorSpec:
    require(spec.type == "float32", f"only float32 is stored as float16, not {spec.type}")
    with np.errstate(over="ignore"):
        halves = spec.value().astype(np.float16)
    require(np.array_equal(halves, spec.value(), equal_nan=True), "a value is no float16")
    return replace(spec, element="float16", values=(halves,))


def as_sparse(spec: TensorSpec) -> TensorSpec:
    """Compressed rows along the last dimension, in blocks where it holds a whole number of them."""
    values, rank = spec.value(), len(spec.shape)
    require(spec.type in ("float32", "qint8"), f"{spec.type} is not stored as sparse")
    require(rank and values.any(), "a sparse constant needs a dimension, and a value besides 0")
    width = _BLOCK_BYTES // values.itemsize
    width = 1 if spec.shape[-1] % width else width
    blocks = values.reshape(-1, spec.shape[-1] // width, width)
    kept = np.asarray(blocks.any(-1))
    segments = np.cumsum([0, *kept.sum(-1)], dtype=np.int32)
    compressed = SparseDimension(0, segments, kept.nonzero()[1].astype(np.int32))
    dimensions = (*map(SparseDimension, spec.shape[:-1]), compressed)
    sparsity = Sparsity(tuple(range(rank)), (), dimensions)
    if width > 1:
        sparsity = Sparsity(
            tuple(range(rank + 1)), (rank - 1,), (*dimensions, SparseDimension(width))
        )
    return replace(spec, values=(blocks[kept].ravel(),), sparsity=sparsity)
