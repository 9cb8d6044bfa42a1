"""What came of a request."""

import enum
from dataclasses import dataclass, field
from typing import NamedTuple

from delegate.case import Array
from delegate.results.result import Estimate
from delegate.workers.trace import Crash, Crashed, Stage


class Placement(enum.Enum):
    """How many of the nodes the backend took. A plan, where there is one, says which."""

    ALL = enum.auto()
    SOME = enum.auto()
    NONE = enum.auto()
    UNKNOWN = enum.auto()


class PlanEntry(NamedTuple):
    """Of an execution plan: a node of the model, or a partition that replaces some."""

    node: int | None
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    subgraph: int = 0
    # A partition of the runtime's default delegate, which is not the backend's work.
    by_default: bool = False

    @property
    def is_delegated(self) -> bool:
        return self.node is None and not self.by_default


class NotRun(enum.Enum):
    """Why a model that was compiled gave no outputs."""

    ONLY_COMPILED = enum.auto()
    # Some node was declined, and nothing else can run it.
    NO_CPU = enum.auto()
    NO_STATE = enum.auto()


class Memory(NamedTuple):
    """In bytes."""

    # Given out by malloc, where the C library tells.
    heap: float
    resident: float


@dataclass
class Execution:
    # No delegate was applied.
    in_tflite: bool = False
    placement: Placement = Placement.NONE
    # A list for each invoke that completed.
    outputs: list[list[Array]] = field(default_factory=list)
    # Where the runtime raised, and with what message.
    failed_at: Stage | None = None
    message: str = ""
    # How the process that ran it died or hung, if that is not the worker itself.
    crash: Crash | None = None
    # What a delegate told TFLite's error reporter without failing.
    refusal: str = ""
    log: str = ""
    plan: list[PlanEntry] = field(default_factory=list)
    # With no plan: how many nodes it took, and of how many, in each subgraph that it took in part.
    shares: list[tuple[int, int]] = field(default_factory=list)
    not_run: NotRun | None = None
    estimate: Estimate | None = None
    # For each `Measure`.
    memory: list[Memory] = field(default_factory=list)
    # Some tensor's shape is known only at run time. Looked for only in a request with no invoke.
    dynamic: bool = False

    @property
    def delegated(self) -> bool:
        return self.placement in (Placement.ALL, Placement.SOME)

    @property
    def partly(self) -> bool:
        """Some nodes stayed on the CPU, and the runtime does not say which."""
        return self.placement is Placement.SOME and not self.plan

    @property
    def by_default(self) -> bool:
        """The runtime's default delegate ran some of what the backend declined."""
        return any(entry.by_default for entry in self.plan)

    @property
    def is_declined(self) -> bool:
        """A delegate was applied, and all was left to TFLite's own kernels."""
        return not (self.delegated or self.by_default or self.in_tflite)

    @property
    def lacks_operator(self) -> bool:
        return "unresolved custom op" in f"{self.message}{self.log}".lower()

    @property
    def is_damaged(self) -> bool:
        """TFLite's verifier rejects the file."""
        return "not a valid flatbuffer" in self.message.lower()

    def unless_crashed(self) -> "Execution":
        """A crash ends the worker's task with the answer that the worker's own death gives."""
        if self.crash:
            raise Crashed(self.crash)
        return self


def placement_in(plan: list[PlanEntry]) -> Placement:
    taken = [entry.is_delegated for entry in plan]
    return Placement.NONE if not any(taken) else Placement.ALL if all(taken) else Placement.SOME
