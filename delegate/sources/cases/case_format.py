"""The structure of a case file: ONNX Runtime Web's, with TFLite's additions.

schema/case-file.schema.json is generated from these types.
"""

from dataclasses import dataclass, field
from typing import Annotated, Any

# Constraints are pairs of a key of pydantic's core schema and its value.
_NonNegative = Annotated[float, ("ge", 0), ("allow_inf_nan", False)]


@dataclass
class QuantisationEntry:
    scale: float | list[float]
    zeroPoint: int | list[int] = 0
    axis: int = 0


@dataclass
class TensorEntry:
    """`data` is flat, in row-major order, or null for an omitted operand."""

    data: list[Any] | None
    type: str
    dims: list[Annotated[int, ("ge", 0)]] | None = None
    name: str = ""
    quantisation: QuantisationEntry | None = None
    constant: bool | None = None
    variable: bool = False
    second: list[Any] | None = None
    storage: str = "dense"
    sameAs: Annotated[int, ("ge", 0)] | None = None


@dataclass(kw_only=True)
class OutputEntry(TensorEntry):
    """If no output has `data`, the expected values are computed."""

    data: list[Any] | None = None


@dataclass
class ToleranceEntry:
    absolute: _NonNegative = 0.0
    relative: _NonNegative = 0.0


@dataclass
class CaseEntry:
    inputs: list[TensorEntry]
    outputs: list[OutputEntry] | None = None
    name: str = ""
    tolerance: ToleranceEntry | None = None
    intermediates: list[TensorEntry] = field(default_factory=list)


@dataclass
class AttributeEntry:
    name: str
    data: Any
    type: str = ""


@dataclass
class OpsetEntry:
    """In the domain "tflite" nothing is lowered, and `version` is the operator's version."""

    domain: str = ""
    version: Annotated[int, ("ge", 1), ("lt", 2**31)] | None = None


@dataclass
class ResultEntry:
    """A tensor that a node makes. Its shape follows from the node."""

    name: str
    type: str
    quantisation: QuantisationEntry | None = None


@dataclass
class NodeEntry:
    """One of TFLite's operators. `inputs` has names of tensors, and null for an omitted one."""

    operator: str
    inputs: list[str | None]
    outputs: list[ResultEntry]
    attributes: list[AttributeEntry] = field(default_factory=list)


@dataclass
class SuiteEntry:
    """With `nodes`, the operator is "graph"."""

    operator: str
    cases: list[CaseEntry]
    name: str = ""
    attributes: list[AttributeEntry] = field(default_factory=list)
    opset: OpsetEntry | None = None
    optionsTable: str | None = None
    nodes: list[NodeEntry] = field(default_factory=list)
    # These two steer ONNX Runtime's own optimiser and test runner, and change no answer.
    inputShapeDefinitions: Any = None
    platformCondition: str = ""


_ENTRIES = (
    *(SuiteEntry, OpsetEntry, AttributeEntry, CaseEntry),
    *(ToleranceEntry, TensorEntry, QuantisationEntry, NodeEntry, ResultEntry),
)
# Each key under its lower-case spelling, and the spellings that TFLite's users bring.
KEYS = {name.lower(): name for entry in _ENTRIES for name in entry.__annotations__} | {
    "quantization": "quantisation",
    "zero_point": "zeroPoint",
}
