"""Having another process fork for us, because it has what the child needs and is small."""

import os
import socket
import time
import traceback
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from delegate.errors import InputError

# Only a process that is stuck in a driver takes this long to go, once it has been killed.
_REAP_SECONDS = 10
_MOST_FILES = 4


class Gone(InputError):
    """The process that forks has ended."""


class Forker:
    """Either end of the socket between the two."""

    def __init__(self, end: socket.socket) -> None:
        self._socket = end
        self.messages = Connection(os.dup(end.fileno()))

    def fork(self, order: object, files: Sequence[int]) -> int:
        return int(self._ask(0, order, files))

    def reap(self, pid: int, seconds: float = _REAP_SECONDS) -> int | None:
        """A child's exit code, or None if it is still there after `seconds`."""
        code: int | None = self._ask(pid, seconds)
        return code

    def _ask(self, pid: int, detail: object, files: Sequence[int] = ()) -> Any:
        try:
            self.messages.send((pid, detail))
            if files:
                socket.send_fds(self._socket, [b"."], files)
            return self.messages.recv()
        except (EOFError, OSError):
            raise Gone("cannot start workers: their parent has ended") from None

    def serve(self, prepare: Callable[[Any], Callable[..., None]]) -> NoReturn:
        """`prepare` gets each order, and gives what the child is to do with the files."""
        while True:
            pid, detail = self.messages.recv()
            if pid:
                self.messages.send(_exit_code(pid, detail))
                continue
            _, files, _, _ = socket.recv_fds(self._socket, 1, _MOST_FILES)
            work = prepare(detail)
            if not (pid := os.fork()):
                self.close()
                run_to_exit(work, *files)
            for file in files:
                os.close(file)
            self.messages.send(pid)

    def close(self) -> None:
        self.messages.close()
        self._socket.close()


def run_to_exit(work: Callable[..., None], *arguments: object) -> NoReturn:
    """All that a forked child does. It ends quietly when the other side hangs up."""
    try:
        work(*arguments)
    except (EOFError, ConnectionError):
        pass
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def _exit_code(pid: int, seconds: float) -> int | None:
    deadline, pause = time.monotonic() + seconds, 0.00005
    while not (ended := os.waitpid(pid, os.WNOHANG))[0]:
        if time.monotonic() > deadline:
            return None
        time.sleep(pause)
        pause = min(pause * 1.5, 0.02)
    return os.waitstatus_to_exitcode(ended[1])
