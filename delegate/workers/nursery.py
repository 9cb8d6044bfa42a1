"""The process that forks hosts, as the main process sees it."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence

from delegate.errors import InputError
from delegate.runtime import runtimes
from delegate.workers.forking import Forker, Gone, socket_pair
from delegate.workers.trace import LOG_LIMIT, describe_exit

_BOOTSTRAP = (
    "import sys; fd, runtime, preload, *sys.path = sys.argv[1:];"
    "from delegate.workers.serving import serve; serve(int(fd), runtime, preload.split())"
)
_EXIT_SECONDS = 10
_ALLOCATOR = (
    # Each interpreter makes and frees hundreds of small blocks for its table of operators, and
    # glibc keeps only seven of a size at hand.
    "glibc.malloc.tcache_count=500",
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
        ours, theirs = socket_pair()
        self._forker = Forker(ours)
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
                env=tuned_environment(),
            )

    def version(self) -> str:
        """The runtime's version. Waits until it is imported."""
        with self._lock:
            if not self._version:
                try:
                    version, problem = self._forker.receive()[0]
                except Gone:
                    version, problem = None, self.last_words(self._process.wait())
                if not version:
                    raise InputError(f"the runtime {self.runtime} does not load: {problem}")
                self._version = version
        return self._version

    def fork(self, channel: int) -> int:
        self.version()
        with self._asking():
            return self._forker.fork(None, [channel])

    def reap(self, host: int) -> int:
        """The exit code of a host whose channel is closed."""
        with self._asking():
            code = self._forker.reap(host, _EXIT_SECONDS)
        return -signal.SIGKILL if code is None else code

    @contextlib.contextmanager
    def _asking(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except Gone as error:
                if self._closed:
                    raise Closed from None
                raise InputError(f"{error}: {self.last_words(self._process.wait())}") from None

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
            for resource in (self._forker, self._log):
                resource.close()
