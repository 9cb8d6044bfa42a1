"""What a verdict rests on. The engine gathers each piece when it is first asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from delegate.backends.execution import Execution
from delegate.backends.precision import Precision
from delegate.backends.spec import BackendSpec
from delegate.case import Array
from delegate.check.compare import Mismatch
from delegate.check.scenario import Script
from delegate.check.test import Dataset, Expected, Test
from delegate.graph.graph import Graph, Node, TensorSpec
from delegate.results.reasons import Note
from delegate.results.result import Agreement, NodeError


class BadNode(NamedTuple):
    node: Node
    mismatch: Mismatch
    # None if it cannot run alone.
    wrong_alone: bool | None
    # How its values leave float16's range, where that is allowed to be used.
    overflow: Note | None = None


@dataclass
class NodeChecks:
    """Each node in its place, on what the backend really gave it."""

    # The first one.
    bad: BadNode | None = None
    # Why some node could not be judged.
    doubt: Note | None = None
    # The graph's real outputs are what these nodes give. They may not be if it has fused nodes.
    explains: bool = False
    # A node that is right, but far from the reference's value, as TFLite's kernel is wrong.
    reference_off: Node | None = None
    growth: list[NodeError] = field(default_factory=list)
    # Every tensor, with the reference's values.
    wanted: Mapping[int, TensorSpec] = field(default_factory=dict)


class Survey(NamedTuple):
    """What came of a run over all samples."""

    # How far each answer is from the reference's, as far as the run got.
    distances: Sequence[float]
    # The answer that is furthest off, and the graph with what the backend was given for it.
    worst: Sequence[Array] = ()
    fed: Graph | None = None
    agreement: Agreement | None = None
    # The run that raised, if one did.
    failure: Execution | None = None


class Played(NamedTuple):
    """What came of a script."""

    execution: Execution
    # For each invoke: which of the script's models it was, and which of that one's invokes.
    turns: Sequence[tuple[int, int]]
    # How many invokes or reloads lie between two measures of memory.
    between: int = 0


class Evidence(Protocol):
    """On one test and one backend. What needs TFLite's own answer may raise Unsupported."""

    test: Test
    backend: BackendSpec
    # On where `expected` came from.
    remark: Note | None

    @property
    def expected(self) -> Sequence[Expected]: ...

    @property
    def actual(self) -> Execution: ...

    @property
    def plain(self) -> Execution:
        """On TFLite's optimised kernels."""

    def control(self) -> Execution | None:
        """The run without the delegate that `judge` needs, if it needs one."""

    def measured(self, precision: Precision) -> Sequence[Expected]:
        """For one node: `expected`, with each output's whole tolerance."""

    def accumulated(self, precision: Precision) -> Sequence[Expected]:
        """For several nodes: `expected`, with all that their rounding may add up to."""

    def node_checks(self, precision: Precision, *, outputs_are_right: bool) -> NodeChecks:
        """If the outputs are right, a node that is wrong alone is left to its own result."""

    def beyond_float16(self, precision: Precision) -> BadNode | None:
        """The first node that is wrong alone because float16 cannot hold its values."""

    def survey(self, dataset: Dataset) -> Survey: ...

    def played(self, script: Script) -> Played: ...

    def on(self, test: Test) -> "Evidence":
        """Another test, on the same backend."""
