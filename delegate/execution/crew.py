"""Starting workers, and replacing those that die."""

import contextlib
import functools
import pickle
import signal
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import TypeVar

from delegate.errors import InputError
from delegate.execution.backends import ON_CPU, Backend
from delegate.execution.session import LibraryError, Session
from delegate.execution.trace import Death
from delegate.execution.worker import Loaded, LoadError, Worker

Answer = TypeVar("Answer")

# Arm NN keeps every network that it has loaded, so a worker's memory only grows.
_CASES_PER_WORKER = 5000


class Crew:
    """Forks workers from this process, which never gives a delegate a model."""

    def __init__(self, runtime: ModuleType, timeout: float, load_timeout: float) -> None:
        self.deaths_at_exit: list[Death] = []
        self._runtime = runtime
        self._timeout = timeout
        self._load_timeout = load_timeout
        self._forkable: Backend | None = None
        self._session: Session | None = None

    def start(self, backend: Backend) -> Worker:
        load = functools.partial(self._load, backend)
        if backend == self._forkable and not self._session:
            # Loading would be most of each new worker's cost. A worker has shown that it is safe.
            signal.setitimer(signal.ITIMER_REAL, self._load_timeout)
            with contextlib.suppress(LibraryError, ValueError):
                self._session = load()
            signal.setitimer(signal.ITIMER_REAL, 0)
        worker = Worker(load, self._timeout, self._load_timeout)
        # Threads do not survive a fork, and another backend's device may not either.
        if backend.name in ON_CPU and backend.hide_opencl and not worker.loaded.started_threads:
            self._forkable = backend
        return worker

    def _load(self, backend: Backend) -> Session:
        if self._session and self._session.backend == backend:
            return self._session
        return Session(self._runtime, backend)

    def retire(self, worker: Worker) -> None:
        if death := worker.close():
            self.deaths_at_exit.append(death)


class Slot:
    """A worker that is started when needed, and again after it died."""

    def __init__(self, crew: Crew, backend: Backend) -> None:
        self._crew = crew
        self._backend = backend
        self._worker: Worker | None = None

    def probe(self, variant: Backend) -> Loaded:
        """Start its first worker now, on a variant of its backend. Raises LoadError."""
        self._worker = self._crew.start(variant)
        return self._worker.loaded

    def perform(self, tasks: Sequence[Callable[[Session], Answer]]) -> list[Answer | Death]:
        # One by one, so that a worker which dies has not unpickled the rest for nothing.
        pickled = [pickle.dumps(task, pickle.HIGHEST_PROTOCOL) for task in tasks]
        answers: list[Answer | Death] = []
        while len(answers) < len(tasks):
            if self._worker is None or not self._worker.alive:
                try:
                    self._worker = self._crew.start(self._backend)
                except LoadError as error:
                    raise cannot_load(self._backend, error) from None
            done, death = self._worker.perform(pickled[len(answers) :])
            answers += done
            if death and len(answers) < len(tasks):
                answers.append(death)
            if self._worker.performed >= _CASES_PER_WORKER:
                self.close()
        return answers

    def close(self) -> None:
        if self._worker:
            self._crew.retire(self._worker)
            self._worker = None


def cannot_load(backend: Backend, error: LoadError) -> InputError:
    source = f" from {backend.library}" if backend.library else ""
    return InputError(f"cannot load {backend.name}{source}: {error}")
