"""What an application does with a model, besides loading it once and invoking it."""

import enum
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from delegate.case import Array, Shape
from delegate.graph.graph import Graph


class Kind(str, enum.Enum):
    """The end of a result's id."""

    CACHED = "cached"
    INTERLEAVED = "interleaved"
    RESIZED = "resized"
    THREADS = "threads"
    REPEATED = "repeated"
    RELOADED = "reloaded"


class Scenario(NamedTuple):
    kind: Kind
    threads: int = 0
    # The user gave that count, so it is judged whatever becomes of the plain run.
    is_asked_for: bool = False
    # The shape of each tensor at another size of the model.
    shapes: Mapping[int, Shape] = {}

    def __str__(self) -> str:
        return f"threads={self.threads}" if self.kind is Kind.THREADS else str(self.kind.value)


class Answered(NamedTuple):
    """A graph, and what the backend gave for each of its invokes in a plain run."""

    graph: Graph
    outputs: Sequence[Sequence[Array]]


class Script(NamedTuple):
    """A scenario that is ready to run. A second model is another size, or one kept beside it."""

    kind: Kind
    models: Sequence[Answered]
