"""What a worker leaves behind for the main process, so that it outlives a crash."""

import enum
import fcntl
import io
import mmap
import os
import signal
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from delegate.files import needing_scratch_space, scratch_file

LOG_LIMIT = 8192
_SIGNAL_NAMES = {each.value: each.name for each in signal.Signals}
# The stage, whether TFLite is alone in it, whether it is there as the judge, the invoke's number,
# and how many stages have been entered.
_STATE = struct.Struct("B??IQ")


class Stage(enum.IntEnum):
    LOAD = 0
    MAKE = 1  # Our own code, before a delegate has seen the test.
    COMPILE = 2
    PREPARE = 3
    INVOKE = 4
    RELEASE = 5
    CHECK = 6  # Our own code, in memory that a delegate may have damaged.
    EXIT = 7

    def __str__(self) -> str:
        return self.name.lower()


@dataclass(frozen=True)
class Crash:
    """How a worker ended. `signal` is empty when we ended it for taking too long."""

    stage: Stage
    signal: str
    in_tflite: bool
    log: str
    # The run was one that says what is right, so the backend had no part in it.
    in_judge: bool = False
    # Of the request's invokes, from 1. It is 0 at any other stage.
    invoke: int = 0
    # The board stopped answering, or its agent was killed. That need not be the task's doing.
    lost: bool = False

    def __str__(self) -> str:
        how = f"died with {self.signal}" if self.signal else "hung"
        return f"{how} at {self.stage}"


class Crashed(Exception):
    """Ends a task and its worker, for the death of another process that the task relied on."""

    def __init__(self, crash: Crash) -> None:
        self.crash = crash


class Position(NamedTuple):
    """It changes whenever the worker gets on."""

    stage: Stage
    in_judge: bool
    entered: int


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exit status {code}"
    return _SIGNAL_NAMES.get(-code, f"signal {-code}")


def new_files() -> tuple[io.FileIO, io.FileIO]:
    """The two nameless files of a Trace."""
    state, log = scratch_file(), scratch_file()
    # Written and not just sized: on a full disk, mapped memory with no block behind it is SIGBUS.
    with needing_scratch_space():
        state.write(bytes(_STATE.size))
    fcntl.fcntl(log, fcntl.F_SETFL, os.O_APPEND)
    return state, log


def take_end(log: int) -> bytes:
    """Empty a log, and give its last words."""
    size = os.lseek(log, 0, os.SEEK_END)
    if not size:
        return b""
    end = os.pread(log, LOG_LIMIT, max(0, size - LOG_LIMIT))
    os.ftruncate(log, 0)
    return end


class Trace:
    """The stage, in shared memory, and the file that is the worker's stdout and stderr."""

    def __init__(self, state: int, log: int) -> None:
        self._shared = mmap.mmap(state, _STATE.size)
        self._log = log
        self._entered = 0

    def enter(
        self, stage: Stage, in_tflite: bool = False, in_judge: bool = False, invoke: int = 0
    ) -> None:
        """`in_tflite` says that no delegate has a part in this stage. See `Crash` for the rest."""
        self._entered += 1
        _STATE.pack_into(self._shared, 0, stage, in_tflite, in_judge, invoke, self._entered)

    def position(self) -> Position:
        stage, _, in_judge, _, entered = _STATE.unpack_from(self._shared)
        return Position(Stage(stage), in_judge, entered)

    def take_log(self) -> str:
        """What native code has printed since the last call, or the end of it."""
        return take_end(self._log).decode(errors="replace").strip()

    def crash(self, signal: str) -> Crash:
        stage, in_tflite, in_judge, invoke, _ = _STATE.unpack_from(self._shared)
        return Crash(Stage(stage), signal, in_tflite, self.take_log(), in_judge, invoke)

    def close(self) -> None:
        self._shared.close()


def printed_by(function: Callable[[], object]) -> str:
    """All of it. A worker's log keeps only its end."""
    log = os.dup(1)
    with scratch_file() as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
        try:
            function()
        finally:
            for stream in (1, 2):
                os.dup2(log, stream)
            os.close(log)
        file.seek(0)
        return file.read().decode(errors="replace")
