"""The process that forks hosts, as the main process sees it."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import Any

from delegate.errors import InputError
from delegate.execution import runtimes
from delegate.execution.trace import LOG_LIMIT, describe_exit

_BOOTSTRAP = (
    "import sys; fd, runtime, preload, *sys.path = sys.argv[1:];"
    "from delegate.execution.serving import serve; serve(int(fd), runtime, preload.split())"
)


class Closed(Exception):
    """The nursery was closed under a thread that was still using it."""


class Nursery:
    """Starts importing the runtime at once, while the caller gets on with reading cases.

    `preload` names modules that hosts and workers will need. Safe to use from several threads.
    """

    def __init__(self, runtime: str | None, preload: Sequence[str] = ()) -> None:
        self.runtime = runtimes.choose(runtime)
        self.default_runtime = runtimes.choose(None)
        self._version = ""
        self._closed = False
        self._lock = threading.Lock()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._socket, theirs = socket.socketpair()
        self._requests = Connection(os.dup(self._socket.fileno()))
        arguments = [str(theirs.fileno()), self.runtime, " ".join(preload), *map(str, sys.path)]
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
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            )

    def version(self) -> str:
        """The runtime's version. Waits until it is imported."""
        with self._lock:
            if not self._version:
                try:
                    version, problem = self._requests.recv()
                except (EOFError, OSError):
                    version, problem = None, self.last_words(self._process.wait())
                if not version:
                    raise InputError(f"the runtime {self.runtime} does not load: {problem}")
                self._version = version
        return self._version

    def fork(self, channel: int) -> int:
        self.version()
        return int(self._ask(0, [channel]))

    def reap(self, pid: int) -> int:
        """The exit code of a host whose channel is closed."""
        return int(self._ask(pid))

    def _ask(self, pid: int, files: Sequence[int] = ()) -> Any:
        with self._lock:
            try:
                self._requests.send(pid)
                if files:
                    socket.send_fds(self._socket, [b"."], files)
                return self._requests.recv()
            except (EOFError, OSError):
                if self._closed:
                    raise Closed from None
                ending = self.last_words(self._process.wait())
                raise InputError(f"cannot start workers: {ending}") from None

    def last_words(self, code: int) -> str:
        """How the nursery or a host ended, with what they printed."""
        self._log.seek(0)
        log = self._log.read()[-LOG_LIMIT:].decode(errors="replace").strip()
        return f"the process ended with {describe_exit(code)}\n{log}".strip()

    def close(self) -> None:
        """End the nursery and every host and worker, whatever they are doing."""
        if self._closed:
            return
        self._closed = True
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        with self._lock:
            for resource in (self._requests, self._socket, self._log):
                resource.close()
