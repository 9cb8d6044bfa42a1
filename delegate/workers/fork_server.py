"""The process that forks workers, as the main process sees it."""

import contextlib
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from typing import Any

from delegate.errors import ForkServerEnded
from delegate.files import scratch_file
from delegate.workers.serving import MESSAGE_BYTES, Raised
from delegate.workers.trace import describe_exit, take_end

_BOOTSTRAP = (
    "import sys; fd, argument, modules, *sys.path = sys.argv[1:];"
    "from delegate.workers.serving import serve; serve(int(fd), argument, modules.split())"
)
BLOCKS_AT_HAND = 500
_ALLOCATOR = (
    # Each interpreter makes and frees hundreds of small blocks for its table of operators, and
    # glibc keeps only seven of a size at hand.
    f"glibc.malloc.tcache_count={BLOCKS_AT_HAND}",
    # A large case's arrays would go back to the kernel, and be faulted in again for the next.
    f"glibc.malloc.mmap_threshold={4 * 2**20}",
    f"glibc.malloc.trim_threshold={16 * 2**20}",
)


def tuned_environment() -> dict[str, str]:
    # The user's own settings come last, and so win.
    tunables = [*_ALLOCATOR, os.environ.get("GLIBC_TUNABLES")]
    return os.environ | {
        "OPENBLAS_NUM_THREADS": "1",
        "GLIBC_TUNABLES": ":".join(filter(None, tunables)),
    }


class ForkServer:
    """Starts importing at once, while the caller gets on with reading cases.

    It imports the `modules`, and calls `warm_up(argument)` of the first. It never loads a
    delegate, so each worker is as fresh as a new process. Safe to use from several threads.
    """

    def __init__(self, modules: Sequence[str], argument: str) -> None:
        self.argument = argument
        self._greeting = ""
        self._lock = threading.Lock()
        self._log = scratch_file()
        # Packets keep each message together with its files.
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        arguments = [str(theirs.fileno()), argument, " ".join(modules), *map(str, sys.path)]
        with theirs:
            self._process = subprocess.Popen(
                # -u unbuffers C's stdout too, so a delegate's last words reach its log.
                [sys.executable, "-u", "-c", _BOOTSTRAP, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                # Ctrl-C is for the main process alone, and one signal ends this whole group.
                start_new_session=True,
                env=tuned_environment(),
            )

    def greeting(self) -> str:
        """What `warm_up` gave. Waits for it."""
        with self._lock:
            self._greeting = self._greeting or self._reply()
        return self._greeting

    def fork(self, files: Sequence[int]) -> int:
        """A new worker's process id."""
        self.greeting()
        return self._ask(None, files)

    def end(self, pid: int) -> int:
        """Kill a worker if it is still there. Gives its exit code."""
        return self._ask(pid, [])

    def _ask(self, message: object, files: Sequence[int]) -> int:
        with self._lock:
            with contextlib.suppress(ConnectionError):
                socket.send_fds(self._socket, [pickle.dumps(message)], files)
            return int(self._reply())

    def _reply(self) -> Any:
        try:
            reply = pickle.loads(self._socket.recv(MESSAGE_BYTES))
        except (EOFError, ConnectionError):
            ending = describe_exit(self._process.wait())
            log = take_end(self._log.fileno()).decode(errors="replace")
            message = f"the process that starts workers ended with {ending}\n{log}"
            raise ForkServerEnded(message.strip()) from None
        if isinstance(reply, Raised):
            raise reply.error
        return reply

    def close(self) -> None:
        """End the fork server and every worker, whatever they are doing."""
        if self._socket.fileno() < 0:
            return
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        with self._lock:
            self._socket.close()
            self._log.close()
