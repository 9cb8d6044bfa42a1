"""Loading the chosen backends, and noting in the environment what was found."""

import contextlib
import functools
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from delegate.backends import runtimes
from delegate.backends.bench import Bench, open_bench
from delegate.backends.choice import Choice
from delegate.backends.environment import Facts, this_machine
from delegate.backends.place import place_for
from delegate.backends.spec import PLAIN, BackendSpec
from delegate.check import native_log
from delegate.engine.run.backend_runner import BackendRunner, cannot_load
from delegate.engine.run.start import RuntimeServer
from delegate.errors import InputError, LoadError
from delegate.workers.trace import Crash, Crashed
from delegate.workers.worker import Worker

_HOW_TO_GET_A_LIBRARY = "give --delegate LIB or set ARMNN_DELEGATE, or use docker/cross-test"


class Loader:
    def __init__(
        self, server: RuntimeServer, choice: Choice, timeout: float, exclusive: bool
    ) -> None:
        # Only one process at a time may hold the delegate. So only one thread may use workers.
        self.exclusive = exclusive
        self.environment = this_machine()
        self.environment.note_runtime(server.argument)
        if doubt := runtimes.doubt(server.argument, named=server.runtime_named):
            self.environment.warn("; ".join(doubt))
        self.environment.numpy = np.__version__
        self.environment.named = [backend.name for backend in choice.backends if choice.named]
        if choice.library_named:
            self.environment.of_named_delegate = [b.name for b in choice.backends if b.library]
        # How each backend's process first died or hung on its way out, if it did.
        self.endings: dict[str, Crash] = {}
        # The backends that load only with OpenCL hidden from them.
        self.without_opencl: set[str] = set()
        self.place = place_for(choice.board, timeout)
        self._server = server
        self._choice = choice
        self._timeout = timeout
        self._loaded: dict[str, BackendSpec] = {}
        # Each has the worker that showed that its backend loads.
        self._spare: dict[str, BackendRunner] = {}
        self._with_delegate: list[Worker[Bench]] = []

    def load(self, names: Iterable[str]) -> None:
        """Try these of the chosen backends. One that was asked for by name must load."""
        version = self._server.greeting()
        self.environment.runtime_version = self.environment.runtime_version or version
        self.place.open(self.environment)
        wanted = set(names) - {*self._loaded, *self.environment.absent}
        for backend in self._choice.backends:
            if backend.name in wanted:
                self._load(backend)
        if warning := self._choice.unused_options(self.environment.absent):
            self.environment.warn(warning)

    def _load(self, backend: BackendSpec, attempts: int = 3) -> None:
        try:
            self._note(self._started(backend))
        except LoadError as error:
            self._note_absence(backend, error)
        except Crashed as lost:
            if attempts == 1:
                problem = f"lost the board's agent while loading {backend.name}: {lost.crash.log}"
                raise InputError(problem) from None
            self.place.recover()
            self._load(backend, attempts - 1)

    def backend(self, name: str) -> BackendSpec:
        """A loaded backend, or `builtin`, which always loads."""
        return {PLAIN.name: replace(PLAIN, board=self._choice.board), **self._loaded}[name]

    def runner(self, name: str) -> BackendRunner:
        """Workers for a backend. Close the runner when it has served."""
        return self._spare.pop(name, None) or self.variant_runner(self.backend(name))

    def variant_runner(self, backend: BackendSpec) -> BackendRunner:
        """For a loaded backend with other options."""
        return BackendRunner(backend, self._worker, self.environment, self.place)

    def close(self) -> None:
        """Let each process that still holds a delegate exit as a program would."""
        for worker in self._with_delegate:
            worker.close()

    def _worker(self, backend: BackendSpec) -> Worker[Bench]:
        def before_start() -> None:
            for other in self._with_delegate if self.exclusive and holds_delegate else ():
                other.close()

        def crashed_at_exit(crash: Crash) -> None:
            # Software OpenCL does this whatever has used it, which says nothing of a board.
            if not (backend.opens_opencl and "gpu" in self.environment.emulated):
                self.endings.setdefault(backend.name, crash)
                return
            last_words = native_log.essence("\n".join(crash.log.splitlines()[:2]))
            self.environment.warn(
                f"{backend.name}: with the emulated GPU's driver loaded, the process {crash}"
                f"{': ' * bool(last_words)}{last_words}"
            )

        setup = functools.partial(open_bench, self._server.argument, self.place.located(backend))
        holds_delegate = not backend.is_embedded
        worker = Worker(
            self._server,
            setup,
            self._timeout,
            before_start=before_start,
            crashed_at_exit=crashed_at_exit,
        )
        if holds_delegate:
            self._with_delegate.append(worker)
        return worker

    def _started(self, backend: BackendSpec) -> BackendRunner:
        """Only the first worker sees OpenCL. Starting it would be most of a new worker's cost."""
        runner = self.variant_runner(replace(backend, hide_opencl=backend.opens_opencl_in_vain))
        try:
            (first := self._worker(backend)).start()
        except LoadError as error:
            if error.died and backend.opens_opencl_in_vain:
                with contextlib.suppress(LoadError):
                    runner.main.start()
                    self.without_opencl.add(backend.name)
                    self.environment.warn(
                        f"the OpenCL driver is broken: loading {backend.name} failed "
                        f"({str(error).splitlines()[0]}) until OpenCL was hidden from it; "
                        "see delegate-check doctor"
                    )
                    return runner
            raise
        if runner.backend == backend:
            runner.main = first
        else:
            first.close()
        return runner

    def _note(self, runner: BackendRunner) -> None:
        backend, environment = runner.backend, self.environment
        self._loaded[backend.name] = backend
        self._spare[backend.name] = runner
        environment.backends.append(backend.name)
        environment.options |= backend.given_options
        if isinstance(facts := runner.perform(_facts), Facts):
            environment.note(facts)
        if not backend.library:
            return
        environment.delegate = backend.library
        try:
            with contextlib.suppress(Crashed):
                if not self.exclusive:
                    runner.second.start()
        except LoadError as error:
            self.exclusive = True
            environment.warn(
                f"{backend.name} does not load in a second process, so one at a time holds it, "
                f"as with --exclusive: {native_log.essence(str(error))}"
            )

    def _note_absence(self, backend: BackendSpec, error: LoadError) -> None:
        choice, absent = self._choice, self.environment.absent
        if backend.library and error.whole_library and not choice.library_named:
            error.remedy = _HOW_TO_GET_A_LIBRARY
        if (
            (choice.named and backend.name not in choice.optional)
            or backend.is_plain
            or (choice.library_named and error.whole_library)
        ):
            raise cannot_load(backend, error) from None
        cause = native_log.essence(error.cause)
        absent[backend.name] = "; ".join(filter(None, [cause, error.remedy]))
        if error.died:
            self.environment.warn(f"{backend.name} is left out: {cause}")
        if (
            backend.library
            and choice.library_named
            and all(b.name in absent for b in choice.backends if b.library)
        ):
            raise cannot_load(backend, error) from None


def _facts(bench: Bench) -> Facts:
    return bench.subject.facts()
