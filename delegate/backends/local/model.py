"""A model that a runtime of this process has loaded, and the one loop that takes steps on it."""

import abc
import contextlib
from collections.abc import Callable, Container
from typing import Any, TypeVar

from delegate.backends import memory
from delegate.backends.execution import Execution, Placement
from delegate.backends.interface import Keep
from delegate.backends.request import Allocate, Free, Invoke, Load, Measure, Request, Step
from delegate.case import Array
from delegate.workers.trace import Stage

Value = TypeVar("Value")

# How Python shows a failure of native code. A delegate's std::bad_alloc is a MemoryError.
_NATIVE_ERRORS = (RuntimeError, ValueError, MemoryError)


class Rejected(Exception):
    """Raised by the runtime or the delegate. No other exception can become a verdict."""


def native(function: Callable[..., Value], *arguments: Any, **keywords: Any) -> Value:
    try:
        return function(*arguments, **keywords)
    except _NATIVE_ERRORS as error:
        message = str(error).strip()
    raise Rejected(message)  # Out here, so that no traceback keeps an interpreter alive.


class Model(abc.ABC):
    """Its methods raise Rejected. It is freed when the last reference to it goes."""

    # As far as is known after `allocate`, without a plan.
    placement = Placement.NONE

    @abc.abstractmethod
    def allocate(self, step: Allocate) -> None: ...

    @abc.abstractmethod
    def write(self, subgraph: int, index: int, value: Array) -> None: ...

    @abc.abstractmethod
    def invoke(self, subgraph: int) -> None: ...

    @abc.abstractmethod
    def read(self, subgraph: int, index: int) -> Array: ...

    @abc.abstractmethod
    def written_at_invoke(self, step: Invoke) -> Container[int]:
        """The outputs that cannot have been computed before the invoke."""

    @abc.abstractmethod
    def inspect(self, request: Request, execution: Execution) -> None:
        """Add the plan, and what else only the runtime knows. It is not invoked afterwards."""

    def invoke_and_wait(self, step: Invoke) -> None:
        """For timing, where an invoke may return before the device has finished."""
        self.invoke(step.subgraph)

    def feed(self, step: Invoke, *, answered_early: bool = False) -> None:
        carried = {index: self.read(*source) for index, source in step.carried.items()}
        to_fill = self.written_at_invoke(step) if answered_early else step.fills
        for index, fill in step.fills.items():
            if index in to_fill:
                # It fails if the output has no memory until invoke, or another shape than expected.
                with contextlib.suppress(Rejected):
                    self.write(step.subgraph, index, fill)
        for index, data in (*step.inputs.items(), *carried.items()):
            if data.size:
                self.write(step.subgraph, index, data)


class Slots:
    """The models that a request has loaded, and what has come of its steps so far."""

    def __init__(
        self,
        request: Request,
        execution: Execution,
        load: Callable[[Load], Model],
        enter: Callable[[Stage, bool, int], None],
        keep: Keep | None = None,
    ) -> None:
        """`enter` is told the stage, whether TFLite is alone in it, and the invoke's number."""
        self.models: dict[int, Model] = {}
        self._request, self._execution = request, execution
        self._load, self._enter, self._keep = load, enter, keep
        self._invokes = 0

    def take(self, step: Step) -> None:
        """Raises Rejected."""
        if isinstance(step, Invoke):
            self._invoke(step)
        elif isinstance(step, Measure):
            self._execution.memory.append(memory.own())
        elif isinstance(step, Free):
            self._enter(Stage.RELEASE, self._execution.in_tflite, 0)
            del self.models[step.slot]
        elif isinstance(step, Load):
            self._enter(Stage.PREPARE, self._execution.in_tflite, 0)
            self.models[step.slot] = self._load(step)
        else:
            self._enter(Stage.PREPARE, self._execution.in_tflite, 0)
            self.models[step.slot].allocate(step)
            if not step.slot:
                self._execution.placement = self.models[0].placement

    def _invoke(self, step: Invoke) -> None:
        model = self.models[step.slot]
        for _ in range(step.times):
            self._invokes += 1
            self._enter(Stage.INVOKE, model.placement is Placement.NONE, self._invokes)
            model.feed(step, answered_early=self._request.answered_early)
            model.invoke(step.subgraph)
        if not self._keep:
            self._execution.outputs.append([model.read(step.subgraph, n) for n in step.outputs])
            return
        for index in step.outputs:
            with contextlib.suppress(Rejected):
                self._keep(index, model.read(step.subgraph, index))
