"""Having another process fork for us, because it has what the child needs and is small."""

import itertools
import os
import pickle
import signal
import socket
import time
import traceback
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from delegate.errors import InputError

# Only a process that is stuck in a driver takes this long to go, once it has been killed.
REAP_SECONDS = 10
_MOST_FILES = 4
_MOST_BYTES = 2**18


class Gone(InputError):
    """The process at the other end has ended."""

    def __str__(self) -> str:
        return "cannot start workers: their parent has ended"


def socket_pair() -> tuple[socket.socket, socket.socket]:
    """For two Forkers. Packets keep each message together with its files."""
    return socket.socketpair(type=socket.SOCK_SEQPACKET)


class Forker:
    """Either end of the socket between the two. Children go by numbers that `fork` gives out."""

    def __init__(self, end: socket.socket) -> None:
        self._socket = end
        self._numbers = itertools.count()

    def send(self, message: object, files: Sequence[int] = ()) -> None:
        try:
            socket.send_fds(self._socket, [pickle.dumps(message)], files)
        except OSError:
            raise Gone from None

    def receive(self) -> tuple[Any, list[int]]:
        try:
            packet, files, _, _ = socket.recv_fds(self._socket, _MOST_BYTES, _MOST_FILES)
            return pickle.loads(packet), files
        except (EOFError, OSError):
            raise Gone from None

    def fork(self, order: object, files: Sequence[int]) -> int:
        child = next(self._numbers)
        self.send((child, order), files)
        return child

    def reap(self, child: int, seconds: float) -> int | None:
        """A child's exit code, or None if it was still there after `seconds`, and was killed."""
        self.send((child, seconds))
        code: int | None = self.receive()[0]
        return code

    def serve(self, prepare: Callable[[Any], Callable[..., None]]) -> NoReturn:
        """`prepare` gets each order, and gives what the child is to do with the files."""
        pids: dict[int, int] = {}
        while True:
            (child, detail), files = self.receive()
            if child in pids:
                self.send(end(pids.pop(child), detail))
                continue
            work = prepare(detail)
            pids[child] = os.fork()
            if not pids[child]:
                self.close()
                run_to_exit(work, *files)
            for file in files:
                os.close(file)

    def close(self) -> None:
        self._socket.close()


def run_to_exit(work: Callable[..., None], *arguments: object) -> NoReturn:
    """All that a forked child does. It ends quietly when the other side hangs up."""
    try:
        work(*arguments)
    except (EOFError, ConnectionError, Gone):
        pass
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def end(pid: int, seconds: float) -> int | None:
    """As `Forker.reap`, for a child of this process."""
    code = _exit_code(pid, seconds)
    if code is None:
        os.kill(pid, signal.SIGKILL)
        _exit_code(pid, REAP_SECONDS)
    return code


def _exit_code(pid: int, seconds: float) -> int | None:
    deadline, pause = time.monotonic() + seconds, 0.00005
    while not (ended := os.waitpid(pid, os.WNOHANG))[0]:
        if time.monotonic() > deadline:
            return None
        time.sleep(pause)
        pause = min(pause * 1.5, 0.02)
    return os.waitstatus_to_exitcode(ended[1])
