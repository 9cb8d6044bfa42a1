"""The process that workers are copies of, and what a worker does.

It never gives a delegate a model, so each copy is as fresh as a new process.
"""

import contextlib
import ctypes
import functools
import gc
import pickle
import signal
import socket
from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple

from delegate.runtime.backends import BUILTIN, Backend
from delegate.runtime.session import LibraryError, Session
from delegate.workers import spool
from delegate.workers.channel import Channel
from delegate.workers.trace import Stage, Trace, shared_file

_C_EXIT = ctypes.CDLL(None).exit


def exit_as_a_program() -> None:
    """A real exit runs the delegate's static destructors, where some of them crash."""
    _C_EXIT(0)


class Order(NamedTuple):
    backend: Backend
    # Set where workers may share one loading of the backend: a pickled task to rehearse.
    rehearsal: bytes | None = None


class Loaded(NamedTuple):
    armnn_library: str
    started_threads: bool


class Template:
    def __init__(self, runtime: ModuleType, load_timeout: float) -> None:
        self._runtime = runtime
        self._load_timeout = load_timeout
        self._shared: Session | None = None

    def prepare(self, order: Order) -> Callable[..., None]:
        if order.rehearsal and not self._shared:
            signal.setitimer(signal.ITIMER_REAL, self._load_timeout)
            with contextlib.suppress(LibraryError, ValueError):  # The worker will report it.
                self._shared = Session(self._runtime, order.backend)
            signal.setitimer(signal.ITIMER_REAL, 0)
            self._rehearse(order.rehearsal)
            gc.freeze()
        return functools.partial(self._work, order.backend)

    def _rehearse(self, task: bytes) -> None:
        """Code that has run before does less, and dirties fewer pages. No delegate takes part."""
        session = Session(self._runtime, Backend(BUILTIN))
        with shared_file(Trace.SIZE) as stage, shared_file() as log:
            session.trace = Trace(stage.fileno(), log.fileno())
            for _ in range(20):
                pickle.dumps(pickle.loads(task)(session), pickle.HIGHEST_PROTOCOL)
            session.trace.close()

    def _work(self, backend: Backend, channel: int, answers: int, stage: int, log: int) -> None:
        trace = Trace(stage, log)
        trace.capture_output()
        with contextlib.suppress(EOFError):
            self._answer_tasks(backend, Channel(socket.socket(fileno=channel)), answers, trace)
        exit_as_a_program()

    def _answer_tasks(self, backend: Backend, channel: Channel, answers: int, trace: Trace) -> None:
        session = self._shared
        if session is None or session.backend != backend:
            try:
                session = Session(self._runtime, backend)
            except (LibraryError, ValueError) as error:
                channel.send(error)
                return
        session.trace = trace
        trace.take_log()
        channel.send(Loaded(session.armnn_library, session.started_threads))
        trace.enter(Stage.CHECK)
        with open(answers, "ab") as file:
            while tasks := channel.receive():
                # A file, not the socket: each answer survives a crash and wakes nobody up.
                spool.write((task(session) for task in tasks), file)
                channel.send(None)
        trace.enter(Stage.EXIT)
        session.close()
