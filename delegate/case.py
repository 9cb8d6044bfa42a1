"""A case: one TFLite operator, its operands and the answer expected. Plain, frozen data."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]
Storage: TypeAlias = Literal["dense", "int4", "sparse", "float16"]

TYPE_NAMES: Mapping[np.dtype[Any], str] = {
    np.dtype(name): name
    for name in (
        *("bool", "float16", "float32", "float64", "complex64", "complex128"),
        *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    )
}


class Quantisation(NamedTuple):
    """real = scale * (stored - zero_point). Tuples give one pair for each index of `axis`."""

    scale: float | tuple[float, ...]
    zero_point: int | tuple[int, ...] = 0
    axis: int = 0


class Tolerance(NamedTuple):
    """Values agree within absolute + relative * max(|expected|, |actual|), in stored units."""

    absolute: float | Array = 0.0
    relative: float = 0.0


@dataclass(frozen=True, eq=False)
class Tensor:
    """An operand or an expected output.

    A `constant` is stored in the model; other inputs are fed at run time. A `variable` is state
    that the operator keeps. `second` is the tensor's data on a second invoke of the same model.

    `data` always holds the dense values, and `storage` says how the model stores a constant: int8
    as `int4`, float32 as `float16` behind a DEQUANTIZE, or either as `sparse`.
    `same_as` is the position of an earlier input that is this very tensor, not just an equal one.
    """

    data: Array
    quantisation: Quantisation | None = None
    _: KW_ONLY
    constant: bool = False
    variable: bool = False
    second: Array | None = None
    storage: Storage = "dense"
    same_as: int | None = None

    def __post_init__(self) -> None:
        if type(self.data) is not np.ndarray:
            object.__setattr__(self, "data", np.asarray(self.data))

    @property
    def type(self) -> str:
        """The element type, with a `q` before a quantised one: `float32`, `qint8`."""
        name = TYPE_NAMES.get(self.data.dtype) or str(self.data.dtype)
        return f"q{name}" if self.quantisation else name

    def __str__(self) -> str:
        if self.same_as is not None:
            return f"same as input {self.same_as}"
        role = "const " if self.constant else "variable " if self.variable else ""
        role += "" if self.storage == "dense" else f"{self.storage} "
        return f"{role}{self.type}[{','.join(map(str, self.data.shape))}]"


@dataclass(frozen=True, eq=False)
class Case:
    """One node, under TFLite's name for the operator and its schema's names for the options.

    `None` among the inputs is an omitted operand. `version`, `tolerance` and `options_table`
    replace the operator's own. `lowerings` lists the rewrites that made it from an ONNX node.
    `intermediates` stand for the types and quantisation of values inside the operator.
    """

    operator: str
    inputs: Sequence[Tensor | None]
    outputs: Sequence[Tensor]
    options: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    name: str = ""
    suite: str = ""
    id: str = ""
    lowerings: tuple[str, ...] = ()
    version: int | None = None
    tolerance: Tolerance | None = None
    options_table: str | None = None
    # Why a loaded case cannot be expressed, if it cannot.
    unsupported: str = ""
    intermediates: Sequence[Tensor] = ()
    # The expected values are to be computed, and `outputs` only stand for their types.
    from_reference: bool = False

    @property
    def operands(self) -> list[Tensor]:
        """The inputs that are present."""
        return [tensor for tensor in self.inputs if tensor is not None]

    def input(self, position: int) -> Tensor | None:
        """None if it is omitted, which the last inputs may be by leaving them off."""
        return self.inputs[position] if position < len(self.inputs) else None

    def __str__(self) -> str:
        inputs = ", ".join(str(tensor or "omitted") for tensor in self.inputs)
        options = "".join(f", {name}={value}" for name, value in self.options.items())
        return f"{self.operator}({inputs}{options}) -> {', '.join(map(str, self.outputs))}"
