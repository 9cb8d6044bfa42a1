"""Going on from a journal: what is known, and what must run alone because the run died."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from pathlib import Path

from delegate.backends.bench import Bench
from delegate.check.decide import settle
from delegate.engine.run.job import Job
from delegate.results.reasons import Symptom
from delegate.results.result import Result
from delegate.results.stored.journal import Journal, note_running

# A reset loses the journal's last moment, and with it the name of the test that was running.
_ALONE_AFTER_A_DEATH = 200


def _noted(path: Path, sync: bool, job: Job, bench: Bench) -> Result:
    note_running(path, (bench.spec.name, job.id), sync=sync)
    return job(bench)


class Resuming:
    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self._alone = _ALONE_AFTER_A_DEATH * journal.has_died
        self._suspects = {key for key, count in journal.deaths.items() if count == 1}

    def known(self, backend: str, job: Job) -> Result | None:
        """The result of a job that must not run again."""
        if stored := self.journal.result((backend, job.id)):
            from delegate.results.stored.saved import (
                result_from,  # Its validator is slow to import.
            )

            return result_from(stored, f"{self.journal.path}: the result of {job.id}")
        if self.journal.deaths[backend, job.id] < 2:
            return None
        return self.add(job.result(backend, settle.ended_the_run()))

    def is_careful(self, backend: str) -> bool:
        """Whether the next job runs with no other, and only once its name is on the disk."""
        return self._alone > 0 or any(name == backend for name, _ in self._suspects)

    def task(self, job: Job, *, sync: bool) -> Callable[[Bench], Result]:
        return functools.partial(_noted, self.journal.path, sync, job)

    def add(self, result: Result) -> Result:
        self.journal.note({"result": result})
        self._alone -= 1
        self._suspects.discard((result.backend, result.id))
        return result

    @contextlib.contextmanager
    def shrinking(self, failure: Result) -> Iterator[bool]:
        """Gives whether that is safe: a smaller test may end the run too."""
        name = f"shrinking {failure.backend} {failure.id}"
        is_safe = failure.symptom != Symptom.ENDED_THE_RUN and not self.journal.deaths["", name]
        if is_safe:
            self.journal.note({"running": ("", name), "process": name})
            self.journal.sync()
        yield is_safe
        self.journal.note({"done": name})
