"""One backend in one of the -j slots, as the main process sees it."""

import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any

from delegate.check import native_log
from delegate.engine.examiner import Examiner, Reproduced
from delegate.engine.job import Job
from delegate.result import Result
from delegate.runtime.backends import Backend
from delegate.runtime.session import Session
from delegate.workers.crew import Answer
from delegate.workers.host import Host
from delegate.workers.nursery import Nursery
from delegate.workers.template import Loaded
from delegate.workers.trace import Death

# A GPU driver may take longer to start than any case takes to run.
LEAST_LOAD_SECONDS = 30.0
_COUNTING = threading.Lock()


class Lane:
    """Its examiner has a process of its own, which starts on first use. Close it when done."""

    def __init__(
        self,
        nursery: Nursery,
        backend: Backend,
        timeout: float,
        warn: Callable[[str], None],
        reproduced: Reproduced,
    ) -> None:
        self._reproduced = reproduced
        self.backend = backend
        self._nursery = nursery
        self._timeouts = timeout, max(timeout, LEAST_LOAD_SECONDS)
        self._warn = warn
        self._host: Host[Examiner] | None = None

    def probe(self, variant: Backend) -> Loaded:
        """Start its first worker, on a variant of its backend. Raises LoadError."""
        return self._ask(Examiner.probe, variant)

    def perform(self, task: Callable[[Session], Answer]) -> Answer | Death:
        """Run any task, once."""
        answer: Answer | Death = self._ask(Examiner.perform, task)
        return answer

    def attempt(self, job: Job) -> Result:
        """A job's first result, which nothing has confirmed."""
        return self._ask(Examiner.attempt, job)

    def judge(self, jobs: Sequence[Job]) -> list[Result]:
        with _COUNTING:
            known = self._reproduced.copy()
        results, more = self._ask(Examiner.judge, jobs, known)
        with _COUNTING:
            self._reproduced.update(more)
        return results

    def close(self) -> None:
        if self._host:
            self._ask(Examiner.close)
            self._host.close()
            self._host = None

    def _ask(self, method: Callable[..., Answer], *arguments: Any) -> Answer:
        if self._host is None:
            make = functools.partial(Examiner, self.backend, *self._timeouts)
            self._host = Host(self._nursery, make)
        answer, deaths = self._host.ask(
            functools.partial(Examiner.apply, method=method, arguments=arguments)
        )
        for death in deaths:
            last_words = native_log.essence("\n".join(death.log.splitlines()[:2]))
            self._warn(
                f"{self.backend.name}: the process {death}, after its cases had their verdicts"
                f"{': ' * bool(last_words)}{last_words}"
            )
        return answer
