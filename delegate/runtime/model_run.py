"""The task of running one model, and its answer.

Both cross to another process for each case of a sweep. They go as plain tuples, because pickling
arrays and dataclasses takes a good part of the time that the model does.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from delegate.case import Array, Shape
from delegate.runtime.backends import BUILTIN
from delegate.runtime.session import Execution, Invocation, Session
from delegate.workers.trace import Stage

_Plain: TypeAlias = tuple[Any, ...]


@dataclass(eq=False, slots=True)
class Executions:
    """Two are equal when every bit of output and every word of message is."""

    on_backend: Execution
    # On TFLite's own kernels, where the verdict needs that.
    plain: Execution | None

    def __reduce__(self) -> _Plain:
        return _executions, (_flat(self.on_backend), self.plain and _flat(self.plain))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Executions) and self.__reduce__() == other.__reduce__()


@dataclass(eq=False, slots=True)
class ModelRun:
    model: bytes
    calls: Sequence[Invocation]
    # Run TFLite's own kernels too, as Arm's suites do.
    against_plain: bool = False

    def __call__(self, session: Session) -> Executions:
        execution, plain = session.run(self.model, self.calls), None
        if execution.failed_at is Stage.PREPARE and session.backend.name != BUILTIN:
            plain = session.run(self.model, [], plain=True)
        elif self.against_plain and execution.failed_at is None:
            plain = session.run(self.model, self.calls, plain=True)
        return Executions(execution, plain)

    def __reduce__(self) -> _Plain:
        calls = [
            (_by_index(inputs), _by_index(fills), early) for inputs, fills, early in self.calls
        ]
        return _model_run, (self.model, calls, self.against_plain)


def _parts(array: Array) -> tuple[Shape, str, bytes]:
    """What `np.ndarray` takes to make a read-only copy. Tensors have native types only."""
    return array.shape, array.dtype.char, array.tobytes()


def _by_index(arrays: Mapping[int, Array]) -> list[_Plain]:
    return [(index, _parts(array)) for index, array in arrays.items()]


def _model_run(model: bytes, calls: list[_Plain], against_plain: bool) -> ModelRun:
    invocations = [
        Invocation(
            {index: np.ndarray(*parts) for index, parts in inputs},
            {index: np.ndarray(*parts) for index, parts in fills},
            early,
        )
        for inputs, fills, early in calls
    ]
    return ModelRun(model, invocations, against_plain)


def _flat(run: Execution) -> _Plain:
    outputs = [list(map(_parts, invoke)) for invoke in run.outputs]
    stage = None if run.failed_at is None else int(run.failed_at)
    return run.delegated, outputs, stage, run.message, run.refusal, run.log


def _execution(delegated: bool, outputs: list[_Plain], stage: int | None, *texts: str) -> Execution:
    arrays: list[list[Array]] = [[np.ndarray(*parts) for parts in invoke] for invoke in outputs]
    return Execution(delegated, arrays, None if stage is None else Stage(stage), *texts)


def _executions(on_backend: _Plain, plain: _Plain | None) -> Executions:
    return Executions(_execution(*on_backend), _execution(*plain) if plain else None)
