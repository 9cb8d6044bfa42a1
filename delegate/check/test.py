"""What every command checks: a graph, its inputs, and what says whether an answer is right."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

from delegate.case import Array, Case, Tolerance
from delegate.graph.case_graph import CaseGraph
from delegate.graph.graph import Graph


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
    # Said with its verdict.
    remark: str = ""
    # Why it cannot be run, if it cannot.
    unsupported_reason: str = ""
