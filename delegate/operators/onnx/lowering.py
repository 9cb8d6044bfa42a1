"""Exact rewrites of an ONNX node as one TFLite node. Each one is recorded."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from delegate.case import Array, Tensor
from delegate.errors import InvalidCase, Unsupported

_REQUIRED: Any = object()


@dataclass
class OnnxNode:
    """A node while it is being lowered. What is left in `attributes` must be TFLite's own."""

    inputs: list[Tensor | None]
    outputs: list[Tensor]
    attributes: dict[str, Any]
    opset: int
    lowerings: list[str] = field(default_factory=list)

    def record(self, lowering: str) -> None:
        if lowering not in self.lowerings:
            self.lowerings.append(lowering)

    def take(self, attribute: str, default: Any = _REQUIRED) -> Any:
        if attribute not in self.attributes and default is _REQUIRED:
            raise InvalidCase(f"the attribute {attribute!r} is missing")
        return self.attributes.pop(attribute, default)

    def operands(self, count: int) -> list[Tensor]:
        """The inputs of an operator that has no optional ones."""
        present = [tensor for tensor in self.inputs if tensor is not None]
        if not len(present) == len(self.inputs) == count:
            raise InvalidCase(f"the operator takes {count} operands, not {len(present)}")
        return present

    def int32(self, tensor: Tensor, name: str) -> Tensor:
        """Indices or counts as int32. ONNX demands int64, which few delegates take."""
        if tensor.data.dtype.kind != "i":
            raise InvalidCase(f"{name} must be signed integers, not {tensor.type}")
        if tensor.data.dtype == np.int32 or not fits(tensor.data, np.int32):
            return tensor
        self.record(f"{tensor.type} {name} narrowed to int32")
        return Tensor(tensor.data.astype(np.int32))

    def parameter(self, tensor: Tensor, name: str) -> Tensor:
        """An operand that decides the output's shape, which a delegate must know in advance."""
        narrowed = self.int32(tensor, name)
        self.record(f"{name} stored as a constant")
        return replace(narrowed, constant=True)

    def from_end(self, indices: Array, extents: int | Sequence[int]) -> Array:
        """TFLite has no negative indices."""
        # An index below the start stays as it is, for the reference to name.
        wraps = (indices < 0) & (indices >= np.negative(extents))
        if not wraps.any():
            return indices
        self.record("negative indices counted from the start")
        return np.where(wraps, indices + extents, indices).astype(indices.dtype)

    def moved(self, *tensors: Tensor) -> list[Tensor]:
        """Data that is only moved, in a type that carries it unchanged. The outputs follow."""
        self.outputs = [self._carrier(tensor) for tensor in self.outputs]
        return [self._carrier(tensor) for tensor in tensors]

    def _carrier(self, tensor: Tensor) -> Tensor:
        if tensor.type == "float16":
            self.record("float16 widened to float32")
            return Tensor(tensor.data.astype(np.float32))
        if tensor.type in ("uint16", "uint32", "uint64"):
            self.record(f"{tensor.type} viewed as {tensor.type[1:]}")
            return Tensor(tensor.data.view(tensor.type[1:]))
        return tensor

    def widened(self, *tensors: Tensor) -> list[Tensor]:
        """Integers for arithmetic, in a type that TFLite computes in. The outputs follow.

        TFLite reads 8 and 16 bits as quantised, and has no unsigned arithmetic.
        """
        self.outputs = [self._wide(tensor) for tensor in self.outputs]
        return [self._wide(tensor) for tensor in tensors]

    def _wide(self, tensor: Tensor) -> Tensor:
        if tensor.data.dtype.kind not in "iu" or tensor.type in ("int32", "int64"):
            return tensor
        wide = "int32" if tensor.data.itemsize < 4 else "int64"
        if not fits(tensor.data, wide):
            raise Unsupported(f"TFLite has no {tensor.type} arithmetic, and a value exceeds {wide}")
        self.record(f"{tensor.type} widened to {wide}")
        return Tensor(tensor.data.astype(wide))


def fits(values: Array, type: Any) -> bool:
    bounds = np.iinfo(type)
    return not values.size or bounds.min <= int(values.min()) <= int(values.max()) <= bounds.max


# The TFLite node's inputs and options. Its outputs are what the lowering left in the node.
Lowered: TypeAlias = tuple[Sequence[Tensor | None], Mapping[str, Any]]


def unchanged(node: OnnxNode) -> Lowered:
    return node.inputs, {}


@dataclass(frozen=True)
class OnnxMapping:
    """`lower` raises Unsupported, with the reason, where no single node means exactly the same."""

    operator: str
    lower: Callable[[OnnxNode], Lowered] = unchanged
    domains: tuple[str, ...] = ("",)
    # TFLite has an operator of this very name that reads the same operands in another way.
    clashes: bool = False
