"""Loading backends, and spreading jobs over their workers."""

import collections
import contextlib
import functools
import itertools
import shlex
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import TypeAlias, TypeVar

import numpy as np

from delegate.check import native_log
from delegate.engine.examiner import Reproduced
from delegate.engine.job import Job
from delegate.engine.lane import Lane
from delegate.engine.trial import Outcome
from delegate.result import Result, Verdict
from delegate.runtime import backends
from delegate.runtime.backends import ON_CPU, Backend, Choice
from delegate.runtime.environment import this_machine
from delegate.workers.crew import Answer, cannot_load
from delegate.workers.nursery import Nursery
from delegate.workers.template import Loaded
from delegate.workers.worker import LoadError

Item = TypeVar("Item")
# Gives a slot's own lane for a backend.
LaneOf: TypeAlias = Callable[[str], Lane]

# Long enough for many cases of each operator in a row, short enough for a progress bar that moves.
_BATCH_SECONDS = 1.0
_LARGEST_BATCH = 1024
_HOW_TO_GET = {
    "library": "give --delegate LIB or set ARMNN_DELEGATE, or use docker/cross-test",
    "CpuRef": "it needs an Arm NN built with its reference backend",
    "CpuAcc": "it needs an Arm NN built with Neon; on x86, use docker/cross-test --arch arm64",
    "GpuAcc": "it needs an OpenCL GPU and an Arm NN built for it; see delegate-check doctor",
}
_QUIET = (Verdict.PASS, Verdict.UNSUPPORTED, Verdict.SKIPPED)


class Runner:
    """Use it as a context manager: leaving it ends every process that it started."""

    def __init__(self, nursery: Nursery, choice: Choice, *, workers: int, timeout: float) -> None:
        self.choice = choice
        self.environment = this_machine()
        self.environment.runtime = nursery.runtime
        self.environment.numpy = np.__version__
        self.environment.named = [backend.name for backend in choice.backends if choice.named]
        self._nursery = nursery
        self._workers = workers
        self._timeout = timeout
        self._loaded: dict[str, Backend] = {}
        self._spare: dict[str, Lane] = {}
        self._reproduced: dict[str, Reproduced] = {}
        self._threads = ThreadPoolExecutor(workers)

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *exception: object) -> None:
        self._nursery.close()
        self._threads.shutdown(cancel_futures=True)

    def load(self, names: Iterable[str]) -> None:
        """Try these of the chosen backends. One that was asked for by name must load."""
        self.environment.runtime_version = self._nursery.version()
        wanted = set(names) - {*self._loaded, *self.environment.absent}
        for backend in self.choice.backends:
            if backend.name not in wanted:
                continue
            # The probe sees to OpenCL. Starting it again would be most of a new worker's cost.
            lane = self._new_lane(replace(backend, hide_opencl=backend.name in ON_CPU))
            try:
                self._note(lane, self._probe(lane, backend))
            except LoadError as error:
                lane.close()
                if self.choice.named or (self.choice.library_named and error.whole_library):
                    raise cannot_load(backend, error) from None
                remedy = _HOW_TO_GET.get("library" if error.whole_library else backend.name)
                cause = native_log.essence(str(error))
                self.environment.absent[backend.name] = "; ".join(filter(None, [cause, remedy]))
                if error.died:
                    self.environment.warn(f"{backend.name} is left out: {cause}")
                if self.choice.library_named and self._none_loads():
                    raise cannot_load(backend, error) from None

    def _none_loads(self) -> bool:
        delegated = [backend.name for backend in self.choice.backends if backend.library]
        return all(name in self.environment.absent for name in delegated)

    def _probe(self, lane: Lane, backend: Backend) -> Loaded:
        try:
            return lane.probe(backend)
        except LoadError as error:
            if not error.died or backend.name not in ON_CPU:
                raise
            with contextlib.suppress(LoadError):
                loaded = lane.probe(lane.backend)
                self.environment.warn(
                    f"the OpenCL driver is broken: loading {backend.name} failed "
                    f"({str(error).splitlines()[0]}) until OpenCL was hidden from it; "
                    "see delegate-check doctor"
                )
                return loaded
            raise

    def _note(self, lane: Lane, loaded: Loaded) -> None:
        backend, environment = lane.backend, self.environment
        self._loaded[backend.name] = backend
        self._spare[backend.name] = lane
        environment.backends.append(backend.name)
        if not backend.library:
            return
        environment.delegate = backend.library
        environment.armnn = loaded.armnn_library or None
        environment.options = _given_options(backend)
        if backend.name in backends.ARMNN and not backends.is_armnn(backend.library):
            environment.warn(
                f"{backend.library} does not look like Arm NN, so {backend.name} may mean "
                "nothing to it; --backend external is for other delegates"
            )

    def _new_lane(self, backend: Backend) -> Lane:
        reproduced = self._reproduced.setdefault(backend.name, collections.Counter())
        return Lane(self._nursery, backend, self._timeout, self.environment.warn, reproduced)

    def backend(self, name: str) -> Backend:
        """A loaded backend, or `builtin`, which always loads."""
        return Backend(name) if name == backends.BUILTIN else self._loaded[name]

    def lane(self, name: str) -> Lane:
        """Workers for a backend. Close the lane when it has served."""
        return self._spare.pop(name, None) or self._new_lane(self.backend(name))

    def spread(
        self, work: Callable[[Item, LaneOf], Answer], items: Iterable[Item]
    ) -> Iterator[Answer]:
        """Do the work for each item, in all the -j slots at once. Answers come in order."""
        lanes: dict[tuple[int, str], Lane] = {}

        def lane_of(name: str) -> Lane:
            key = threading.get_ident(), name
            if key not in lanes:
                lanes[key] = self.lane(name)
            return lanes[key]

        pending: collections.deque[Future[Answer]] = collections.deque()
        for item in items:
            pending.append(self._threads.submit(work, item, lane_of))
            if len(pending) == 4 * self._workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
        for lane in lanes.values():
            lane.close()

    def results(self, name: str, jobs: Iterable[Job]) -> Iterator[Result]:
        """A result for each job, in the jobs' order whatever the number of workers."""
        if name in self.environment.absent:
            yield from (self.skipped(name, job) for job in jobs)
            return

        def judge(batch: Sequence[Job], lane_of: LaneOf) -> tuple[Iterator[Result], float]:
            started = time.monotonic()
            # The commands are added lazily, so that the lane does not wait for them.
            results = map(self.with_command, batch, lane_of(name).judge(batch))
            return results, (time.monotonic() - started) / len(batch)

        waiting, size = iter(jobs), 1
        batches = iter(lambda: list(itertools.islice(waiting, size)), [])
        for results, seconds_each in self.spread(judge, batches):
            fitting = int(_BATCH_SECONDS / (seconds_each + 1e-9))
            size = max(1, min(fitting, size * 2, _LARGEST_BATCH))
            yield from results

    def skipped(self, name: str, job: Job) -> Result:
        detail = f"{name} is absent: {self.environment.absent[name]}"
        return job.result(name, Outcome(Verdict.SKIPPED, detail))

    @functools.cached_property
    def _usual_library(self) -> str | None:
        return backends.find_library(None)

    def with_command(self, job: Job, result: Result) -> Result:
        """Add the command that runs just this case, where someone may want to."""
        if result.verdict in _QUIET or not job.origin:
            return result
        backend = self._loaded[result.backend]
        words = ["delegate-check", *job.origin, "--id", job.id, "--backend", backend.name]
        if backend.library and backend.library != self._usual_library:
            words += ["--delegate", backend.library]
        if options := _given_options(backend):
            words += ["--delegate-options", ";".join(f"{k}:{v}" for k, v in options.items())]
        if self._nursery.runtime != self._nursery.default_runtime:
            words += ["--runtime", self._nursery.runtime]
        if result.verdict is Verdict.TIMEOUT:
            words += ["--timeout", f"{self._timeout:g}"]
        return replace(result, command=shlex.join(words))


def _given_options(backend: Backend) -> dict[str, str]:
    ours = ("backends",) if backend.name in backends.ARMNN else ()
    return {key: value for key, value in backend.options.items() if key not in ours}
