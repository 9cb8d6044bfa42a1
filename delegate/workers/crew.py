"""Starting workers, and replacing those that die."""

import functools
import os
import pickle
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, TypeVar

from delegate.errors import InputError
from delegate.runtime.backends import ON_CPU, Backend
from delegate.runtime.session import Session
from delegate.workers.copies import Group, in_copies
from delegate.workers.forking import REAP_SECONDS, Forker, run_to_exit, socket_pair
from delegate.workers.template import Loaded, Order, Template
from delegate.workers.trace import Death
from delegate.workers.worker import LoadError, Worker

Answer = TypeVar("Answer")

# Arm NN keeps every network that it has loaded, so a worker's memory only grows.
CASES_PER_WORKER = 2000


class Crew:
    """Make it while this process is small: its template is forked now, and a fork costs by size.

    `rehearsal` makes a harmless task, for the template to warm up on.
    """

    def __init__(
        self,
        runtime: ModuleType,
        timeout: float,
        load_timeout: float,
        rehearsal: Callable[[], Callable[[Session], object]],
    ) -> None:
        self.deaths_at_exit: list[Death] = []
        self.timeout = timeout
        self._timeouts = timeout, load_timeout
        self._rehearsal = rehearsal
        self._shared: Order | None = None
        self._template, theirs = map(Forker, socket_pair())
        self._pid = os.fork()
        if not self._pid:
            self._template.close()
            run_to_exit(theirs.serve, Template(runtime, load_timeout).prepare)
        theirs.close()

    def survives_a_fork(self, backend: Backend) -> bool:
        """False until a worker has shown that it does."""
        return self._shared is not None and self._shared.backend == backend

    def start(self, backend: Backend) -> Worker:
        if self._shared and self.survives_a_fork(backend):
            return Worker(self._template, self._shared, *self._timeouts)
        worker = Worker(self._template, Order(backend), *self._timeouts)
        # Loading is most of a new worker's cost, so later ones share it where that is safe.
        # Threads do not survive a fork, and another backend's device may not either.
        if backend.name in ON_CPU and backend.hide_opencl and not worker.loaded.started_threads:
            self._shared = Order(backend, pickle.dumps(self._rehearsal()))
        return worker

    def close(self) -> None:
        self._template.close()
        os.waitpid(self._pid, 0)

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

    def perform(
        self, tasks: Sequence[Callable[[Session], Answer]], timeout: float | None = None
    ) -> list[Answer | Death]:
        answers: list[Answer | Death] = []
        while len(answers) < len(tasks):
            if self._worker is None or not self._worker.alive:
                try:
                    self._worker = self._crew.start(self._backend)
                except LoadError as error:
                    raise cannot_load(self._backend, error) from None
            done, death = self._worker.perform(tasks[len(answers) :], timeout or self._crew.timeout)
            answers += done
            if death and len(answers) < len(tasks):
                answers.append(death)
            if self._worker.performed >= CASES_PER_WORKER:
                self.close()
        return answers

    def close(self) -> None:
        if self._worker:
            self._crew.retire(self._worker)
            self._worker = None


class FreshWorkers:
    """For tasks that must run alone, or that are likely to kill or bloat their worker."""

    def __init__(self, crew: Crew, backend: Backend) -> None:
        self._crew = crew
        self._backend = backend
        self._original = Slot(crew, backend)

    def perform(self, groups: Sequence[Group]) -> list[Any]:
        """An answer or a Death for each task. Each group starts in a fresh worker."""
        count = sum(map(len, groups))
        if count and self._crew.survives_a_fork(self._backend):
            task = functools.partial(in_copies, groups, self._crew.timeout)
            # It times its copies itself, and each may hang both in a task and at exit.
            longest = 2 * count * (self._crew.timeout + REAP_SECONDS)
            [reply] = self._original.perform([task], longest)
            if not isinstance(reply, Death):
                self._crew.deaths_at_exit += reply[1]
                return reply[0]
        answers = []
        for tasks in groups:
            fresh = Slot(self._crew, self._backend)
            answers += fresh.perform(tasks)
            fresh.close()
        return answers

    def close(self) -> None:
        self._original.close()


def cannot_load(backend: Backend, error: LoadError) -> InputError:
    source = f" from {backend.library}" if backend.library else ""
    return InputError(f"cannot load {backend.name}{source}: {error}")
