"""What a runtime is asked to do with a model, and what came of it."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from delegate.case import Array
from delegate.workers.trace import Stage


class Kernels(enum.Enum):
    REFERENCE = enum.auto()
    # TFLite's own, as an application with no delegate gets them.
    PLAIN = enum.auto()
    BACKEND = enum.auto()


class Invoke(NamedTuple):
    """By tensor index: what to feed, and what to fill outputs with beforehand."""

    inputs: Mapping[int, Array]
    fills: Mapping[int, Array] = {}


class Request(NamedTuple):
    # A model's bytes, or its path.
    model: bytes | str
    invokes: Sequence[Invoke]
    outputs: Sequence[int]
    # The inputs whose shapes are not those in the model, with the shapes that they get.
    resized: Mapping[int, Sequence[int]] = {}
    # TFLite's own kernels may answer while they prepare, and a fill would wipe that answer out.
    answered_early: bool = False
    with_plan: bool = False
    # The one to invoke, which a signature names.
    subgraph: int = 0
    # The outputs of the nodes of each subgraph after the first, which identify its plan.
    subgraphs: Mapping[int, Sequence[tuple[int, ...]]] = {}
    # TFLite offers the first subgraph to no delegate.
    first_is_pinned: bool = False


class Step(NamedTuple):
    """One entry of an execution plan: a node of the model, or a partition that replaces some."""

    node: int | None
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    subgraph: int = 0


@dataclass
class Execution:
    """`outputs` has a list for each invoke that completed. If the runtime raised, `failed_at`."""

    # No delegate was applied.
    in_tflite: bool = False
    delegated: bool = False
    # Some nodes stayed on the CPU, and the runtime does not say which. There is then no plan.
    partly: bool = False
    outputs: list[list[Array]] = field(default_factory=list)
    failed_at: Stage | None = None
    message: str = ""
    # What a delegate told TFLite's error reporter without failing.
    refusal: str = ""
    log: str = ""
    plan: list[Step] = field(default_factory=list)
    # Some tensor's shape is known only at run time. Looked for only in a request with no invoke.
    dynamic: bool = False
