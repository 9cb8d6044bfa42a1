"""Spreading jobs over the workers of each backend."""

import collections
import contextlib
import functools
import itertools
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple, TypeAlias, TypeVar

from delegate import shell
from delegate.backends import choice as backends
from delegate.backends import runtimes
from delegate.backends.bench import Bench
from delegate.backends.choice import Choice
from delegate.check import verdict
from delegate.check.decide import settle
from delegate.engine.run.backend_runner import BackendRunner
from delegate.engine.run.job import Job, refusal
from delegate.engine.run.loading import Loader
from delegate.engine.run.resuming import Resuming
from delegate.engine.run.start import RuntimeServer
from delegate.errors import InputError, InternalError
from delegate.results.findings import known_faults
from delegate.results.reasons import Reason
from delegate.results.result import EXIT, Result, Verdict
from delegate.workers.worker import Answer

Item = TypeVar("Item")
# Gives the calling thread's own runner for a backend.
RunnerOf: TypeAlias = Callable[[str], BackendRunner]

# Long enough for many cases of each operator in a row, short enough for a progress bar that moves.
_BATCH_SECONDS = 1.0
_LARGEST_BATCH = 1024
_QUIET = (Verdict.PASS, Verdict.UNSUPPORTED, Verdict.SKIPPED)


class _Batch(NamedTuple):
    results: dict[int, Result]
    seconds_each: float
    # What cut it short. The results so far still count.
    error: Exception | None = None

    def in_order(self) -> Iterator[Result]:
        yield from (self.results[place] for place in sorted(self.results))
        if self.error:
            raise self.error


class Runner:
    """Use it as a context manager: leaving it ends every process that it started."""

    def __init__(
        self,
        server: RuntimeServer,
        choice: Choice,
        *,
        workers: int,
        timeout: float,
        exclusive: bool = False,
    ) -> None:
        # With a journal.
        self.resuming: Resuming | None = None
        # Hears of each result as soon as it is known, so in no fixed order. One call at a time.
        self.listener: Callable[[Result], None] = lambda result: None
        self._loader = Loader(server, choice, timeout, exclusive)
        self.environment = self._loader.environment
        self.load = self._loader.load
        self.backend = self._loader.backend
        self.without_opencl = self._loader.without_opencl
        self.on = self._loader.runner
        self.choice, self.place = choice, self._loader.place
        self.on_variant = self._loader.variant_runner
        self._server = server
        self._workers = workers
        self._timeout = timeout
        self._threads = ThreadPoolExecutor(workers)
        self._telling = threading.Lock()

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.close()
        self._loader.place.close()
        self._threads.shutdown(cancel_futures=True)

    def spread(
        self, work: Callable[[Item, RunnerOf], Answer], items: Iterable[Item]
    ) -> Iterator[Answer]:
        """Do the work for each item, in all the -j threads at once. Answers come in order."""
        runners: dict[tuple[int, str], BackendRunner] = {}

        def runner_of(name: str) -> BackendRunner:
            key = 0 if self._loader.exclusive else threading.get_ident(), name
            if key not in runners:
                runners[key] = self.on(name)
            return runners[key]

        def in_turn(item: Item) -> Answer:
            with self._loader.place.turn():
                return work(item, runner_of)

        pending: collections.deque[Future[Answer]] = collections.deque()
        most_pending = 1 if self._loader.exclusive else 2 * self._workers + 1
        for item in items:
            pending.append(self._threads.submit(in_turn, item))
            if len(pending) == most_pending:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
        for runner in runners.values():
            runner.close()

    def results(self, name: str, jobs: Iterable[Job]) -> Iterator[Result]:
        """A result for each job, in the jobs' order whatever the number of workers."""
        if not isinstance(jobs, list) or not any(job.early for job in jobs):
            yield from self._in_order(name, jobs)
            return
        early: collections.deque[Result] = collections.deque()
        try:
            early += self._in_order(name, [job for job in jobs if job.early])
            others = self._in_order(name, [job for job in jobs if not job.early])
            for job in jobs:
                yield early.popleft() if job.early else next(others)
            next(others, None)  # So that it closes its workers.
        except (KeyboardInterrupt, Exception):
            yield from early
            raise

    def _in_order(self, name: str, jobs: Iterable[Job]) -> Iterator[Result]:
        waiting = iter(jobs)
        if name in self.environment.absent:
            yield from (self._told(self.skipped(name, job)) for job in waiting)
            return
        if self.resuming and self.resuming.is_careful(name):
            runner = self.on(name)
            while self.resuming.is_careful(name) and (job := next(waiting, None)):
                yield from self._judged([job], runner, sync=True).in_order()
            runner.close()
        size = 1
        batches = iter(lambda: list(itertools.islice(waiting, size)), [])
        for batch in self.spread(lambda jobs, of: self._judged(jobs, of(name)), batches):
            fitting = int(_BATCH_SECONDS / (batch.seconds_each + 1e-9))
            size = max(1, min(fitting, size * 2, _LARGEST_BATCH))
            yield from batch.in_order()

    def _judged(self, jobs: Sequence[Job], runner: BackendRunner, sync: bool = False) -> _Batch:
        resuming, started, results = self.resuming, time.monotonic(), {}
        for n, job in enumerate(jobs):
            if resuming and (known := resuming.known(runner.backend.name, job)):
                results[n] = self._told(self.annotated(job, known))
        new = [n for n in range(len(jobs)) if n not in results]
        try:
            if resuming:
                runner.task_for = functools.partial(resuming.task, sync=sync)
            for place, result in runner.results([jobs[n] for n in new]):
                result = self.annotated(jobs[new[place]], result)
                results[new[place]] = self._told(resuming.add(result) if resuming else result)
        except (InputError, InternalError) as error:
            return _Batch(results, 0.0, error)
        return _Batch(results, (time.monotonic() - started) / len(jobs))

    def _told(self, result: Result) -> Result:
        with self._telling:
            self.listener(result)
        return result

    def skipped(self, name: str, job: Job) -> Result:
        why = Reason.BACKEND_ABSENT.note(backend=name, message=self.environment.absent[name])
        return job.result(name, verdict.skipped(why))

    def endings(self) -> Iterator[Result]:
        """A failure for each backend that died or hung when it was destroyed. Ask for them last."""
        self._loader.close()
        job = Job(EXIT, EXIT, "destroying the delegate", EXIT, refusal(""))
        for name in self.environment.backends:
            if self.resuming and (known := self.resuming.known(name, job)):
                yield self._told(known)
            elif crash := self._loader.endings.get(name):
                result = job.result(name, settle.when_destroyed(crash))
                yield self._told(self.resuming.add(result) if self.resuming else result)

    def libraries(self) -> dict[str, str]:
        """A digest of each native library that the backends load, by its path."""
        found: dict[str, str] = {}
        for name in self.environment.backends:
            with contextlib.closing(self.on(name)) as runner:
                answer = runner.perform(_libraries)
            # What cannot be told must not pass for the same.
            found |= (
                answer if isinstance(answer, dict) else {f"{name}'s libraries": str(time.time())}
            )
        return found

    @functools.cached_property
    def _defaults(self) -> tuple[str, str]:
        return backends.find_library(None), runtimes.choose(None)

    def annotated(self, job: Job, result: Result) -> Result:
        """Add the known fault that it matches, and the command that runs just this case."""
        result = known_faults.named(result, self.environment)
        if result.verdict in _QUIET or not job.origin:
            return result
        backend, (library, runtime) = self.backend(result.backend), self._defaults
        words = ["delegate-check", *job.origin, "--id", job.id, "--backend", backend.name]
        words += ["--threads", ",".join(map(str, self.choice.threads))] * bool(self.choice.threads)
        words += backend.board.arguments if backend.board else []
        if backend.library and (backend.library != library or backend.board or backend.compiles):
            words += ["--delegate", backend.library]
        if options := backend.given_options:
            words += ["--delegate-options", ";".join(f"{k}:{v}" for k, v in options.items())]
        words += ["--compile", backend.compile] * bool(backend.compile) + backend.precision_flags
        if self._server.argument != runtime:
            words += ["--runtime", self._server.argument]
        if result.verdict is Verdict.TIMEOUT:
            words += ["--timeout", f"{self._timeout:g}"]
        return replace(result, command=shell.command(words))


def _libraries(bench: Bench) -> dict[str, str]:
    return bench.subject.libraries()
