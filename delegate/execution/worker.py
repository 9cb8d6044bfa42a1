"""One worker process, as the main process sees it."""

import contextlib
import fcntl
import io
import os
import pickle
import signal
import socket
import tempfile
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from delegate.execution.backends import Backend
from delegate.execution.nursery import Nursery
from delegate.execution.session import LibraryError, Session
from delegate.execution.trace import Death, Stage, Trace, describe_exit

Answer = TypeVar("Answer")

# A GPU driver may take longer to start than any case takes to run.
LEAST_LOAD_SECONDS = 30.0
_POLL_SECONDS = 0.1


class LoadError(Exception):
    def __init__(self, cause: str, *, whole_library: bool = False, died: bool = False) -> None:
        super().__init__(cause)
        self.whole_library = whole_library
        self.died = died


class Worker:
    """Loads a backend and then performs tasks: picklable functions of a `Session`."""

    def __init__(self, nursery: Nursery, backend: Backend, timeout: float) -> None:
        self.alive = True
        self.performed = 0
        self._nursery = nursery
        self._timeout = timeout
        self._files = [tempfile.TemporaryFile(buffering=0) for _ in range(3)]  # noqa: SIM115
        for file in self._files:
            # So that either side may empty a file that both have open.
            fcntl.fcntl(file, fcntl.F_SETFL, os.O_APPEND)
        self._answers, stage, log = self._files
        stage.truncate(Trace.SIZE)
        self._trace = Trace(stage.fileno(), log.fileno())
        ours, theirs = socket.socketpair()
        self._channel = Connection(ours.detach())
        with theirs:
            self._pid = nursery.fork([theirs.fileno(), *(file.fileno() for file in self._files)])
        reply = self._exchange(backend, max(timeout, LEAST_LOAD_SECONDS))
        if isinstance(reply, str):
            self.armnn_library = reply
            return
        if isinstance(reply, Death):
            self.release()
            raise LoadError(f"the process {reply}\n{reply.log}".strip(), died=True)
        log_text = self._trace.take_log()
        self.close()
        # The runtime's first line only repeats the library's path.
        cause = str(reply).partition("\n")[2] if isinstance(reply, ValueError) else str(reply)
        raise LoadError(
            f"{cause}\n{log_text}".strip() or "the library refused to create a delegate",
            whole_library=isinstance(reply, LibraryError),
        )

    def perform(
        self, tasks: Sequence[Callable[[Session], Answer]]
    ) -> tuple[list[Answer], Death | None]:
        """The answers in order. If they are fewer than the tasks, the next one killed it."""
        death = self._exchange(tasks, self._timeout)
        self._answers.seek(0)
        spool = io.BytesIO(self._answers.read())
        self._answers.truncate(0)
        answers: list[Answer] = []
        try:
            while len(answers) < len(tasks):
                answers.append(pickle.load(spool))
        except (EOFError, pickle.UnpicklingError):
            if not death:
                raise
        self.performed += len(answers)
        if death:
            self.release()
        return answers, death

    def _exchange(self, request: Any, timeout: float) -> Any:
        """The reply, or a Death. The time limit starts again with each answer in the spool."""
        try:
            self._channel.send(request)
            progress, deadline = 0, time.monotonic() + timeout
            while not self._channel.poll(min(timeout, _POLL_SECONDS)):
                spooled = os.fstat(self._answers.fileno()).st_size
                if spooled != progress:
                    progress, deadline = spooled, time.monotonic() + timeout
                elif time.monotonic() > deadline:
                    return self._kill()
            return self._channel.recv()
        except (EOFError, ConnectionError):
            code = self._nursery.reap(self._pid, timeout)
            return self._kill() if code is None else self._trace.death(describe_exit(code))

    def _kill(self) -> Death:
        with contextlib.suppress(ProcessLookupError):
            os.kill(self._pid, signal.SIGKILL)
        self._nursery.reap(self._pid)
        return self._trace.death("")

    def close(self) -> Death | None:
        """Let the worker exit as a program would. Returns how it died, if that went wrong."""
        if not self.alive:
            return None
        with contextlib.suppress(ConnectionError):
            self._channel.send([])
        code = self._nursery.reap(self._pid, self._timeout)
        death = self._kill() if code is None else self._trace.death(describe_exit(code))
        self.release()
        return None if code == 0 or death.stage is Stage.LOAD else death

    def release(self) -> None:
        """Free our end, once the process is gone."""
        self.alive = False
        self._channel.close()
        self._trace.close()
        for file in self._files:
            file.close()
