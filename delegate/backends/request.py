"""What a backend is asked to do: a short list of steps, as an application would take them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from delegate.case import Array
from delegate.graph.graph import Graph


class Load(NamedTuple):
    """Make an interpreter. Several can be alive at once, each in a `slot` of its own."""

    # A model's bytes, or its path.
    model: bytes | str
    slot: int = 0
    # The outputs of the nodes of each subgraph after the first, which identify its plan.
    subgraphs: Mapping[int, Sequence[tuple[int, ...]]] = {}
    # TFLite offers the first subgraph to no delegate.
    first_is_pinned: bool = False
    # For a subgraph after the first that is invoked: its signature's key, and one output's name
    # and index. TFLite's C API reaches it only by names.
    signatures: Mapping[int, tuple[str, str, int]] = {}
    # Where the model's weights are in the user's file: its path, an offset and a size for each.
    weights: Sequence[tuple[str, int, int]] = ()
    # The subgraph that will be invoked, for a compiler.
    graph: Graph | None = None


class Allocate(NamedTuple):
    """Resize the inputs in `shapes`, and allocate. It comes before a subgraph's first invoke."""

    shapes: Mapping[int, Sequence[int]] = {}
    subgraph: int = 0
    slot: int = 0


class Invoke(NamedTuple):
    """Tensors go by their indices in the subgraph."""

    inputs: Mapping[int, Array]
    # Those to read afterwards.
    outputs: Sequence[int]
    # What outputs hold beforehand, so that one which is not written shows.
    fills: Mapping[int, Array] = {}
    # Inputs that get what an output of the same interpreter holds: its subgraph and index.
    carried: Mapping[int, tuple[int, int]] = {}
    subgraph: int = 0
    slot: int = 0
    # In a row, with the outputs read after the last.
    times: int = 1


class Measure(NamedTuple):
    """Note how much memory the process holds."""


class Free(NamedTuple):
    slot: int = 0


Step: TypeAlias = Load | Allocate | Invoke | Measure | Free


class Request(NamedTuple):
    """What is still loaded after the last step is freed."""

    steps: Sequence[Step]
    # TFLite's own kernels may answer while they prepare, and a fill would wipe that answer out.
    answered_early: bool = False
    # Read the execution plan of slot 0, after the last step.
    with_plan: bool = False
    # The runtime's default delegate gets what the backend declines, as in an application.
    as_shipped: bool = False

    @property
    def invokes(self) -> list[Invoke]:
        return [step for step in self.steps if isinstance(step, Invoke)]

    def invoking(self, invokes: Sequence[Invoke]) -> "Request":
        """With these invokes, after all of its other steps."""
        others = [step for step in self.steps if not isinstance(step, Invoke)]
        return self._replace(steps=[*others, *invokes])
