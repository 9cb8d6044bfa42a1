"""What a worker leaves behind for the host, so that it outlives a crash."""

import enum
import fcntl
import io
import mmap
import os
import signal
import tempfile
from dataclasses import dataclass

LOG_LIMIT = 8192
_SIGNAL_NAMES = {each.value: each.name for each in signal.Signals}


class Stage(enum.IntEnum):
    LOAD = 0
    CHECK = 1  # Our own code, between calls into the runtime.
    PREPARE = 2
    INVOKE = 3
    RELEASE = 4
    EXIT = 5

    def __str__(self) -> str:
        return self.name.lower()


@dataclass(frozen=True)
class Death:
    """How a worker ended. `signal` is empty when we ended it for taking too long."""

    stage: Stage
    signal: str
    in_tflite: bool
    log: str

    def __str__(self) -> str:
        return f"{f'died with {self.signal}' if self.signal else 'hung'} at {self.stage}"


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exit status {code}"
    return _SIGNAL_NAMES.get(-code, f"signal {-code}")


def shared_file(size: int = 0) -> io.FileIO:
    """A nameless file that two processes may both add to, and either may empty."""
    file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
    fcntl.fcntl(file, fcntl.F_SETFL, os.O_APPEND)
    file.truncate(size)
    return file


class Trace:
    """The stage, in shared memory, and the file that is the worker's stdout and stderr."""

    SIZE = 2

    def __init__(self, stage_file: int, log_file: int) -> None:
        self._shared = mmap.mmap(stage_file, self.SIZE)
        self._log = log_file

    def capture_output(self) -> None:
        os.dup2(self._log, 1)
        os.dup2(self._log, 2)

    def enter(self, stage: Stage, in_tflite: bool = False) -> None:
        """`in_tflite` says that no delegate has a part in this stage."""
        self._shared[0] = stage
        self._shared[1] = in_tflite

    def take_log(self) -> str:
        """What native code has printed since the last call, or the end of it."""
        size = os.lseek(self._log, 0, os.SEEK_END)
        if not size:
            return ""
        text = os.pread(self._log, LOG_LIMIT, max(0, size - LOG_LIMIT))
        os.ftruncate(self._log, 0)
        return text.decode(errors="replace").strip()

    def death(self, signal: str) -> Death:
        return Death(Stage(self._shared[0]), signal, bool(self._shared[1]), self.take_log())

    def close(self) -> None:
        self._shared.close()
