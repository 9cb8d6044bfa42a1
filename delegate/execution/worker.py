"""One worker: a forked process that runs models, and may die of it."""

import contextlib
import ctypes
import gc
import io
import os
import pickle
import select
import signal
import socket
import time
import traceback
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, NoReturn

from delegate.errors import InputError
from delegate.execution.session import LibraryError, Session
from delegate.execution.trace import Death, Stage, Trace, describe_exit, shared_file

_POLL_SECONDS = 0.1
_REAP_SECONDS = 10


class LoadError(InputError):
    def __init__(self, cause: str, *, whole_library: bool = False, died: bool = False) -> None:
        super().__init__(cause)
        self.whole_library = whole_library
        self.died = died


class Loaded(NamedTuple):
    armnn_library: str
    started_threads: bool


class Worker:
    """Loads a backend and then performs tasks: pickled functions of a `Session`."""

    def __init__(self, load: Callable[[], Session], timeout: float, load_timeout: float) -> None:
        self.alive = True
        self.performed = 0
        self._timeout = timeout
        self._answers = shared_file()
        self._trace = Trace()
        ours, theirs = socket.socketpair()
        self._channel = Connection(ours.detach())
        with theirs:
            self._pid = os.fork()
            if not self._pid:
                self._work(load, Connection(theirs.detach()))
        reply = self._reply(load_timeout)
        if isinstance(reply, Loaded):
            self.loaded = reply
            return
        if isinstance(reply, Death):
            self._release()
            raise LoadError(f"the process {reply}\n{reply.log}".strip(), died=True)
        log_text = self._trace.take_log()
        self.close()
        # The runtime's first line only repeats the library's path.
        cause = str(reply).partition("\n")[2] if isinstance(reply, ValueError) else str(reply)
        raise LoadError(
            f"{cause}\n{log_text}".strip() or "the library refused to create a delegate",
            whole_library=isinstance(reply, LibraryError),
        )

    def _work(self, load: Callable[[], Session], channel: Connection) -> NoReturn:
        try:
            gc.freeze()  # A collection would make it copy every page that it shares.
            self._channel.close()
            self._trace.capture_output()
            with contextlib.suppress(EOFError):
                self._answer_tasks(load, channel)
            # A real exit runs the delegate's static destructors, where some of them crash.
            ctypes.CDLL(None).exit(0)
        except BaseException:
            traceback.print_exc()
        os._exit(1)

    def _answer_tasks(self, load: Callable[[], Session], channel: Connection) -> None:
        try:
            session = load()
        except (LibraryError, ValueError) as error:
            channel.send(error)
            return
        session.trace = self._trace
        self._trace.take_log()
        channel.send(Loaded(session.armnn_library, session.started_threads))
        self._trace.enter(Stage.CHECK)
        spool = io.BufferedWriter(self._answers)
        while tasks := channel.recv():
            for task in tasks:
                # A file, not the socket: the answer survives a crash and wakes nobody up.
                pickle.dump(pickle.loads(task)(session), spool, pickle.HIGHEST_PROTOCOL)
                spool.flush()
            channel.send(None)
        self._trace.enter(Stage.EXIT)
        session.close()

    def perform(self, tasks: Sequence[bytes]) -> tuple[list[Any], Death | None]:
        """The answers in order. If they are fewer than the tasks, the next one killed it."""
        with contextlib.suppress(ConnectionError):
            self._channel.send(tasks)
        death = self._reply(self._timeout)
        self._answers.seek(0)
        spool = io.BytesIO(self._answers.read())
        self._answers.truncate(0)
        answers: list[Any] = []
        try:
            while len(answers) < len(tasks):
                answers.append(pickle.load(spool))
        except (EOFError, pickle.UnpicklingError):
            if not death:
                raise
        self.performed += len(answers)
        if death:
            self._release()
        return answers, death

    def _reply(self, timeout: float) -> Any:
        """The reply, or a Death. The time limit starts again with each answer in the spool."""
        progress, deadline = 0, time.monotonic() + timeout
        while not select.select([self._channel], [], [], min(timeout, _POLL_SECONDS))[0]:
            spooled = os.fstat(self._answers.fileno()).st_size
            if spooled != progress:
                progress, deadline = spooled, time.monotonic() + timeout
            elif time.monotonic() > deadline:
                return self._kill()
        try:
            return self._channel.recv()
        except (EOFError, ConnectionError):
            code = self._reap(timeout)
            return self._kill() if code is None else self._trace.death(describe_exit(code))

    def _reap(self, seconds: float) -> int | None:
        """The exit code, or None if the process is still there after `seconds`."""
        deadline, pause = time.monotonic() + seconds, 0.00005
        while not (ended := os.waitpid(self._pid, os.WNOHANG))[0]:
            if time.monotonic() > deadline:
                return None
            time.sleep(pause)
            pause = min(pause * 1.5, 0.02)
        return os.waitstatus_to_exitcode(ended[1])

    def _kill(self) -> Death:
        os.kill(self._pid, signal.SIGKILL)
        self._reap(_REAP_SECONDS)
        return self._trace.death("")

    def close(self) -> Death | None:
        """Let the worker exit as a program would. Returns how it died, if that went wrong."""
        if not self.alive:
            return None
        with contextlib.suppress(ConnectionError):
            self._channel.send([])
        code = self._reap(self._timeout)
        death = self._kill() if code is None else self._trace.death(describe_exit(code))
        self._release()
        return None if code == 0 or death.stage is Stage.LOAD else death

    def _release(self) -> None:
        """Free our end, once the process is gone."""
        self.alive = False
        for resource in (self._channel, self._trace, self._answers):
            resource.close()
