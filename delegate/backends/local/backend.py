"""What the backends that run in the worker itself have in common."""

import abc
import hashlib
import mmap
from pathlib import Path

from delegate.backends import releases
from delegate.backends.execution import Execution
from delegate.backends.interface import Backend, Keep, Round
from delegate.backends.local.model import Model, Rejected, Slots
from delegate.backends.local.timing import Timed
from delegate.backends.request import Load, Request
from delegate.workers.trace import Stage, Trace


class LocalBackend(Backend):
    """A crash or a hang here is the worker's own, and its trace tells the stage."""

    def __init__(self, trace: Trace, *, in_tflite: bool = False, is_judge: bool = False) -> None:
        """`in_tflite`: it applies no delegate. `is_judge`: it is run to learn what is right."""
        self.trace = trace
        self.in_tflite = in_tflite
        self._is_judge = is_judge
        self._timed: Timed | None = None

    @abc.abstractmethod
    def load(self, step: Load, request: Request, *, keep_all: bool = False) -> Model:
        """Raises Rejected. With `keep_all`, no tensor's memory is used for another."""

    def _enter(self, stage: Stage, in_tflite: bool, invoke: int = 0) -> None:
        self.trace.enter(stage, in_tflite, self._is_judge, invoke)

    def _slots(self, request: Request, execution: Execution, keep: Keep | None = None) -> Slots:
        def load(step: Load) -> Model:
            return self.load(step, request, keep_all=keep is not None)

        return Slots(request, execution, load, self._enter, keep)

    def run(self, request: Request, keep: Keep | None = None) -> Execution:
        slots = self._slots(request, execution := Execution(self.in_tflite), keep)
        try:
            for step in request.steps:
                slots.take(step)
            if 0 in slots.models:
                slots.models[0].inspect(request, execution)
        except Rejected as error:
            execution.failed_at, execution.message = self.trace.position().stage, str(error)
        self._enter(Stage.RELEASE, self.in_tflite)
        slots.models.clear()
        self.trace.enter(Stage.MAKE if self.in_tflite else Stage.CHECK)
        execution.log = self.trace.take_log()
        return execution

    def timed(self, request: Request) -> Timed:
        """Raises Rejected. It stays for the worker's later tasks."""
        if not self._timed:
            self._timed = Timed(request, self._slots(request, Execution()), self.trace)
        return self._timed

    def time(self, request: Request) -> Round | str:
        try:
            return self.timed(request).round()
        except Rejected as error:
            return str(error)

    def libraries(self) -> dict[str, str]:
        paths = filter(releases.is_library, releases.mapped_files())
        return {path: _digest(Path(path)) for path in paths}

    def close(self) -> None:
        self._timed = None


def _digest(path: Path) -> str:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return hashlib.sha256(content).hexdigest()[:16]
