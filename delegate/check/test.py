"""What every command checks: a graph, its inputs, and what says whether an answer is right."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

from delegate.case import Array, Case, Tolerance
from delegate.check.scenario import Script
from delegate.graph.case_graph import CaseGraph
from delegate.graph.graph import Graph
from delegate.results.reasons import Note


class Bound(NamedTuple):
    """For one output. No tolerance demands the same bits."""

    tolerance: Tolerance | None
    # The elements on which correct kernels may differ.
    unspecified: Array | None = None


class Expected(NamedTuple):
    """What one invoke should give, and all that its tolerance follows from."""

    outputs: Sequence[Array]
    # The same invoke as a case of one operator, whose own rule then gives the tolerance.
    case: Case | None = None
    # What TFLite's optimised kernels gave, where its reference kernels were asked.
    optimised: Sequence[Array] | None = None
    # For each output, where its tolerance had to be measured.
    bounds: Sequence[Bound] | None = None


class Carry(NamedTuple):
    """Outputs that an application feeds back, such as a language model's cache."""

    # For each input that gets one, that output. The input holds what the first invoke gets.
    pairs: Mapping[int, int]
    # Another signature, with its inputs, that runs first; and which of its outputs those get.
    prefill: Graph | None = None
    from_prefill: Mapping[int, int] = {}


class Terms(NamedTuple):
    """What it takes to give an answer in classes, objects, pixels or tokens."""

    labels: Sequence[str] = ()
    min_score: float = 0.5
    # Of a language model's tokens.
    positions: Sequence[int] = ()
    # The user wants the worst sample drawn.
    pictures: bool = False


class Dataset(NamedTuple):
    """The graph's inputs hold a value for each sample, and `outputs` the reference's answers."""

    graph: Graph
    names: Sequence[str]
    # With it, the samples are the steps of one run.
    carry: Carry | None = None

    @property
    def outputs(self) -> list[int]:
        """What is carried on shows in the later steps, unless there is nothing else."""
        carried = self.carry.pairs.values() if self.carry else ()
        return [n for n in self.graph.outputs if n not in carried] or list(self.graph.outputs)


@dataclass(frozen=True, eq=False)
class Test:
    """The graph's inputs hold their values for each invoke."""

    __test__ = False  # Not one of pytest's.

    graph: Graph
    # For each invoke. None leaves it to TFLite's reference kernels and our NumPy reference.
    expected: Sequence[Expected] | None = None
    _: KW_ONLY
    # The case that it was made from, if it was.
    case: Case | None = None
    # Or the cases, joined.
    cases: CaseGraph | None = None
    # Compare with TFLite's own kernels too, as Arm's suites do.
    against_plain: bool = False
    # Its weights and inputs are a user's, so a reproducer gets others.
    private: bool = False
    # It may also be run with its inner tensors as outputs.
    check_intermediates: bool = True
    # The user's files that its invokes are fed from, as far as they go.
    samples: Sequence[str] = ()
    # All of the user's samples, where the graph holds only a few of them.
    dataset: Dataset | None = None
    # For a whole model, whose answer is then also given in them.
    terms: Terms | None = None
    # The runtime's default delegate gets what the backend declines, as in an application.
    as_shipped: bool = False
    # It fails if any of these does: itself at other sizes, its subgraphs, or what of it can run.
    parts: "Sequence[Part]" = ()
    # It was compiled for an NPU, so only a delegate can run it.
    compiled: bool = False
    # The model that it was compiled from, with the same inputs.
    reference: Graph | None = None
    # It is run like this, and held to its own plain run.
    script: Script | None = None
    # Said with its verdict.
    remark: Note | None = None
    # Why a right answer would show nothing.
    doubt: Note | None = None
    # Why it cannot be run, if it cannot.
    unsupported_reason: Note | None = None

    @property
    def is_one_node(self) -> bool:
        """A case's graph may have others that only unpack its weights."""
        return bool(self.case) or self.graph.is_one_node

    def of(self, graph: Graph) -> "Test":
        """A piece of it, or itself on other inputs."""
        return Test(
            graph,
            private=self.private,
            as_shipped=self.as_shipped,
            check_intermediates=self.check_intermediates,
        )


class Part(NamedTuple):
    test: Test
    # What sets it apart.
    note: Note
