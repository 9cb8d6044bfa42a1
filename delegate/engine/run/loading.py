"""Loading the chosen backends, and noting in the environment what was found."""

import contextlib
import functools
import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from delegate.backends import choice as backends
from delegate.backends import runtimes
from delegate.backends.choice import BackendSpec, Choice
from delegate.backends.environment import this_machine
from delegate.backends.local.session import Session
from delegate.check import native_log
from delegate.engine.run.backend_runner import BackendRunner, cannot_load
from delegate.engine.run.start import RuntimeServer
from delegate.errors import LoadError
from delegate.workers.trace import Crash
from delegate.workers.worker import Worker

_IS_A_SWITCH = re.compile(r"\d*|true|false|yes|no|on|off", re.IGNORECASE)
_HOW_TO_GET = {
    "library": "give --delegate LIB or set ARMNN_DELEGATE, or use docker/cross-test",
    "CpuRef": "it needs an Arm NN built with its reference backend",
    "CpuAcc": "it needs an Arm NN built with Neon; on x86, use docker/cross-test --arch arm64",
    "GpuAcc": "it needs an OpenCL GPU and an Arm NN built for it; see delegate-check doctor",
}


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
        self._server = server
        self._choice = choice
        self._timeout = timeout
        self._loaded: dict[str, BackendSpec] = {}
        # Each has the worker that showed that its backend loads.
        self._spare: dict[str, BackendRunner] = {}
        self._with_delegate: list[Worker[Session]] = []

    def load(self, names: Iterable[str]) -> None:
        """Try these of the chosen backends. One that was asked for by name must load."""
        self.environment.runtime_version = self._server.greeting()
        wanted = set(names) - {*self._loaded, *self.environment.absent}
        for backend in self._choice.backends:
            if backend.name in wanted:
                try:
                    self._note(self._started(self._without_cache(backend)))
                except LoadError as error:
                    self._note_absence(backend, error)
        if warning := self._choice.unused_options(self.environment.absent):
            self.environment.warn(warning)

    def backend(self, name: str) -> BackendSpec:
        """A loaded backend, or `builtin`, which always loads."""
        return {backends.BUILTIN: BackendSpec(backends.BUILTIN), **self._loaded}[name]

    def runner(self, name: str) -> BackendRunner:
        """Workers for a backend. Close the runner when it has served."""
        return self._spare.pop(name, None) or self.variant_runner(self.backend(name))

    def variant_runner(self, backend: BackendSpec) -> BackendRunner:
        """For a loaded backend with other options."""
        return BackendRunner(backend, self._worker)

    def _worker(self, backend: BackendSpec) -> Worker[Session]:
        def before_start() -> None:
            for other in self._with_delegate if self.exclusive and holds_delegate else ():
                other.close()

        def crashed_at_exit(crash: Crash) -> None:
            last_words = native_log.essence("\n".join(crash.log.splitlines()[:2]))
            self.environment.warn(
                f"{backend.name}: the process {crash}, after its cases had their verdicts"
                f"{': ' * bool(last_words)}{last_words}"
            )

        setup = functools.partial(Session, self._server.argument, backend)
        holds_delegate = backend.name not in backends.EMBEDDED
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

    def _without_cache(self, backend: BackendSpec) -> BackendSpec:
        """Some delegates keep one compiled graph in a file, and load it for any model."""
        keys = [key for key in backend.options if "cache" in key.lower()]
        if all(_IS_A_SWITCH.fullmatch(backend.options[key]) for key in keys):
            return backend
        self.environment.warn(
            f"left out of --delegate-options: {', '.join(keys)}; a cached graph would be loaded "
            "in place of the next one, so every graph was compiled anew"
        )
        return replace(backend, options={k: v for k, v in backend.options.items() if k not in keys})

    def _started(self, backend: BackendSpec) -> BackendRunner:
        """Only the first worker sees OpenCL. Starting it would be most of a new worker's cost."""
        runner = BackendRunner(replace(backend, hide_opencl=backend.on_cpu), self._worker)
        try:
            (first := self._worker(backend)).start()
        except LoadError as error:
            if error.died and backend.on_cpu:
                with contextlib.suppress(LoadError):
                    runner.main.start()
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
        if backend.name == backends.WEBGPU and isinstance(
            gpu := runner.perform(Session.gpu), tuple
        ):
            environment.note_gpu(*gpu)
        if not backend.library:
            return
        environment.delegate = backend.library
        if not environment.armnn_release and isinstance(
            found := runner.perform(Session.armnn), tuple
        ):
            file, environment.armnn_release, environment.compute_library = found
            environment.armnn = file or None
        try:
            if not self.exclusive:
                runner.second.start()
        except LoadError as error:
            self.exclusive = True
            environment.warn(
                f"{backend.name} does not load in a second process, so one at a time holds it, "
                f"as with --exclusive: {native_log.essence(str(error))}"
            )
        if backend.armnn_backends and not backends.is_armnn(backend.library):
            environment.warn(
                f"{backend.library} does not look like Arm NN, so {backend.name} may mean "
                "nothing to it; --backend external is for other delegates"
            )

    def _note_absence(self, backend: BackendSpec, error: LoadError) -> None:
        choice, absent = self._choice, self.environment.absent
        if choice.named and error.whole_library and not choice.library_named:
            raise LoadError(f"{cannot_load(backend, error)}; {_HOW_TO_GET['library']}") from None
        if choice.named or (choice.library_named and error.whole_library):
            raise cannot_load(backend, error) from None
        remedy = _HOW_TO_GET.get("library" if error.whole_library else backend.name)
        cause = native_log.essence(str(error))
        absent[backend.name] = "; ".join(filter(None, [cause, remedy]))
        if error.died:
            self.environment.warn(f"{backend.name} is left out: {cause}")
        if choice.library_named and all(b.name in absent for b in choice.backends if b.library):
            raise cannot_load(backend, error) from None
