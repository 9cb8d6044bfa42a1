"""A worker, as the main process sees it."""

import contextlib
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from multiprocessing.connection import Pipe
from pathlib import Path
from typing import Any, Generic, TypeVar

from delegate.errors import LoadError
from delegate.workers.fork_server import ForkServer
from delegate.workers.serving import Raised
from delegate.workers.trace import Crash, Crashed, Stage, Trace, describe_exit, new_files

State = TypeVar("State")
Answer = TypeVar("Answer")

# Arm NN keeps every network that it has loaded, so a worker's memory only grows.
TASKS_PER_PROCESS = 2000
# A GPU driver may take longer to start than any case takes to run.
LEAST_SECONDS = 30.0
# TFLite's reference kernels are that much slower than a backend. But a loop may never end.
_TIMEOUTS_FOR_THE_JUDGE = 10
_OUR_OWN = (Stage.MAKE, Stage.CHECK)
_POLL_SECONDS = 0.1
# While this many answers are due, they are left to pile up: waking for each would cost more.
_BURST, _BURST_SECONDS = 16, 0.003


class Worker(Generic[State]):
    """Performs tasks in a process that is started when needed, and again after it has died.

    `setup` makes the state that the tasks get. Both are pickled. `timeout` is for one stage.
    """

    def __init__(
        self,
        server: ForkServer,
        setup: Callable[[Trace], AbstractContextManager[State]],
        timeout: float,
        *,
        before_start: Callable[[], None],
        crashed_at_exit: Callable[[Crash], None],
    ) -> None:
        self._server = server
        self._setup = setup
        self._timeout = timeout
        self._before_start = before_start
        self._crashed_at_exit = crashed_at_exit
        self._pid = 0
        self._performed = 0

    def start(self) -> None:
        """Raises LoadError, or Crashed if the link to a board is lost."""
        if self._pid:
            return
        self._before_start()
        with contextlib.ExitStack() as stack:
            files = [stack.enter_context(file).fileno() for file in new_files()]
            self._trace = stack.enter_context(contextlib.closing(Trace(*files)))
            self._channel, theirs = map(stack.enter_context, Pipe())
            with theirs:
                self._pid = self._server.fork([theirs.fileno(), *files])
            self._resources, self._performed = stack.pop_all(), 0
        self._send(self._setup)
        if (crash := self._answer()) and crash.lost:
            raise Crashed(crash)
        if crash:
            raise LoadError(f"the process {crash}\n{crash.log}".strip(), died=True)

    def perform(self, tasks: Sequence[Callable[[State], Answer]]) -> Iterator[Answer | Crash]:
        """An answer or a Crash for each task, as it comes. What a task raises is raised here."""
        done = 0
        while done < len(tasks):
            try:
                self.start()
            except Crashed as lost:
                done += 1
                yield lost.crash
                continue
            self._send(tasks[done:])
            while self._pid and done < len(tasks):
                if len(tasks) - done > _BURST and not self._channel.poll():
                    time.sleep(_BURST_SECONDS)
                answer = self._answer()
                done, self._performed = done + 1, self._performed + 1
                yield answer
        if self._performed >= TASKS_PER_PROCESS:
            self.close()

    def close(self) -> None:
        """Let the process exit as a program would."""
        if self._pid:
            self._send([])
            if (crash := self._answer()).signal != describe_exit(0) and not crash.lost:
                self._crashed_at_exit(crash)

    def _send(self, message: object) -> None:
        with contextlib.suppress(ConnectionError):  # The next answer tells how it died.
            self._channel.send_bytes(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))

    def _answer(self) -> Any:
        seen, deadline = None, 0.0
        while not self._channel.poll(_POLL_SECONDS):
            position = self._trace.position()
            # Our own code may take any time. It only must not wait on what a delegate has left.
            if position != seen or (position.stage in _OUR_OWN and _is_working(self._pid)):
                seconds = self._timeout * (_TIMEOUTS_FOR_THE_JUDGE if position.in_judge else 1)
                least = LEAST_SECONDS * (position.stage in (Stage.LOAD, *_OUR_OWN))
                seen, deadline = position, time.monotonic() + max(seconds, least)
            elif time.monotonic() > deadline:
                return self._end(hung=True)
        try:
            answer = self._channel.recv()
        except (EOFError, OSError):
            return self._end()
        if isinstance(answer, Raised):
            self._end()
            raise answer.error
        if isinstance(answer, Crash):
            self._end()
        return answer

    def _end(self, *, hung: bool = False) -> Crash:
        with self._resources:
            pid, self._pid = self._pid, 0
            ending = describe_exit(self._server.end(pid))
            return self._trace.crash("" if hung else ending)


def _is_working(pid: int) -> bool:
    """Whether its main thread runs, waits for a core, or waits for the disk."""
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2][:1] in (b"R", b"D")
