"""The backends that a worker holds: the one under test, and those that it is held against."""

import contextlib
import importlib
from collections.abc import Iterator
from typing import NamedTuple

from delegate.backends.interface import Backend
from delegate.backends.local.interpreter import Interpreter, reference_kernels
from delegate.backends.spec import PLAIN, BackendSpec
from delegate.workers.trace import Trace


class Bench(NamedTuple):
    spec: BackendSpec
    # TFLite's reference kernels and its optimised ones, on this machine. They say what is right.
    reference: Backend
    plain: Backend
    # The subject's own runtime with no delegate. What fails there is not the delegate's fault.
    control: Backend
    subject: Backend

    @property
    def ahead(self) -> int:
        return self.subject.ahead


@contextlib.contextmanager
def open_bench(runtime: str, spec: BackendSpec, trace: Trace) -> Iterator[Bench]:
    """Raises LoadError."""
    reference = reference_kernels(runtime, trace)
    plain = Interpreter(runtime, PLAIN, trace, is_judge=spec != PLAIN)
    control, subject = _opened(runtime, spec, trace, plain)
    trace.take_log()
    with contextlib.closing(subject):
        yield Bench(spec, reference, plain, control, subject)


def _opened(
    runtime: str, spec: BackendSpec, trace: Trace, plain: Interpreter
) -> tuple[Backend, Backend]:
    """The control and the subject. Only the modules that they need are imported."""
    if spec.kind.is_compiler or spec.compile:
        from delegate.backends.compilers.compiling import Compiling

        module = (
            spec.kind.module if spec.kind.is_compiler else "delegate.backends.compilers.command"
        )
        compiler = importlib.import_module(module).compiler(spec)
        control, inner = (
            _opened(runtime, spec.behind_compiler, trace, plain) if spec.library else (plain, None)
        )
        return control, Compiling(spec, compiler, inner, plain, trace)
    if spec.board:
        from delegate.backends.board.backend import open_backends

        return open_backends(spec, trace)
    if spec == PLAIN:
        return plain, plain
    return plain, importlib.import_module(spec.kind.module).open_backend(runtime, spec, trace)
