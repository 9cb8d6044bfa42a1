"""What every backend offers. docs/contributing/adding-a-backend.md walks through it."""

import abc
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from delegate.backends.environment import Facts
from delegate.backends.execution import Execution, PlanEntry
from delegate.backends.request import Request
from delegate.case import Array

# Is handed a tensor's index and value.
Keep: TypeAlias = Callable[[int, Array], None]


class Start(NamedTuple):
    load_ms: float
    first_ms: float
    # What the model adds to the process's resident memory, at its peak.
    peak_mb: float


class Round(NamedTuple):
    start: Start
    milliseconds: list[float]


class Layer(NamedTuple):
    """A part of a partition, under the backend's own name for it."""

    name: str
    nodes: tuple[int, ...]
    milliseconds: float


class Backend(abc.ABC):
    """It lives in a worker. Making one raises LoadError."""

    # How many requests it is worth sending before the first answer is needed.
    ahead = 0

    def send(self, request: Request) -> None:  # noqa: B027
        """Start on a request that `run` will be given later."""

    @abc.abstractmethod
    def run(self, request: Request, keep: Keep | None = None) -> Execution:
        """With `keep`, the outputs may be any tensors, and are handed to it one by one."""

    @abc.abstractmethod
    def time(self, request: Request) -> Round | str:
        """Repeat the request's last step, an invoke, for a moment. Or say why it does not run.

        The steps before it are taken once, and the model stays loaded for later calls.
        """

    def time_plan(self, request: Request) -> list[tuple[PlanEntry, float]]:
        """The median of each entry, in milliseconds. `time` is not called afterwards."""
        return []

    def time_layers(self, request: Request) -> list[Layer]:
        """Asked of a backend that was made from `BackendSpec.profiling`."""
        return []

    def facts(self) -> Facts:
        return Facts()

    @abc.abstractmethod
    def libraries(self) -> dict[str, str]:
        """A digest of each native library that it has loaded, by path. It takes a while."""

    @abc.abstractmethod
    def close(self) -> None:
        """Destroy the delegate, as an application does before it exits."""
