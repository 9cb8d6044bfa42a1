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
    subject: Backend = plain
    control = subject
    if spec.board:
        from delegate.backends.board.backend import open_backends

        control, subject = open_backends(spec, trace)
    elif spec != PLAIN:
        subject = importlib.import_module(spec.kind.module).open_backend(runtime, spec, trace)
    trace.take_log()
    with contextlib.closing(subject):
        yield Bench(spec, reference, plain, control, subject)
