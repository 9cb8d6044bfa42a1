"""One worker process, as the host sees it."""

import contextlib
import os
import select
import socket
import time
from collections.abc import Callable, Sequence
from typing import Any

from delegate.errors import InputError
from delegate.runtime.session import LibraryError, Session
from delegate.workers import spool
from delegate.workers.channel import Channel
from delegate.workers.forking import Forker
from delegate.workers.template import Loaded, Order
from delegate.workers.trace import Death, Stage, Trace, describe_exit, shared_file

_POLL_SECONDS = 0.1


class LoadError(InputError):
    def __init__(self, cause: str, *, whole_library: bool = False, died: bool = False) -> None:
        super().__init__(cause)
        self.whole_library = whole_library
        self.died = died


class Worker:
    """Loads a backend and then performs tasks: picklable functions of a `Session`."""

    def __init__(self, template: Forker, order: Order, timeout: float, load_timeout: float) -> None:
        self.alive = True
        self.performed = 0
        self._template = template
        self._timeout = timeout
        self._files = shared_file(), shared_file(Trace.SIZE), shared_file()
        self._answers, stage, log = self._files
        self._trace = Trace(stage.fileno(), log.fileno())
        ours, theirs = socket.socketpair()
        self._channel = Channel(ours)
        with theirs:
            files = [file.fileno() for file in (theirs, *self._files)]
            self._number = template.fork(order, files)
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

    def perform(
        self, tasks: Sequence[Callable[[Session], Any]], timeout: float
    ) -> tuple[list[Any], Death | None]:
        """The answers in order. If they are fewer than the tasks, the next one killed it."""
        with contextlib.suppress(ConnectionError):
            self._channel.send(tasks)
        death = self._reply(timeout)
        self._answers.seek(0)
        answers = spool.read(self._answers.read())
        self._answers.truncate(0)
        if len(answers) < len(tasks) and not death:
            raise InputError("cannot run cases: a worker's answers are unreadable")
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
                return self._end(0)
        try:
            return self._channel.receive()
        except (EOFError, ConnectionError):
            return self._end(timeout)

    def _end(self, seconds: float) -> Death:
        code = self._template.reap(self._number, seconds)
        return self._trace.death("" if code is None else describe_exit(code))

    def close(self) -> Death | None:
        """Let the worker exit as a program would. Returns how it died, if that went wrong."""
        if not self.alive:
            return None
        with contextlib.suppress(ConnectionError):
            self._channel.send([])
        death = self._end(self._timeout)
        self._release()
        return None if death.signal == describe_exit(0) or death.stage is Stage.LOAD else death

    def _release(self) -> None:
        """Free our end, once the process is gone."""
        self.alive = False
        for resource in (self._channel, self._trace, *self._files):
            resource.close()
