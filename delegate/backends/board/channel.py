"""The pipes to a command on the board."""

import os
import select
import subprocess
import time
from collections import deque
from collections.abc import Sequence

from delegate.errors import InputError
from delegate.files import scratch_file
from delegate.workers.trace import take_end

# Scripts print it first, since a login may print anything before it.
MARK = b"delegate-check-begins\n"
_LONGEST_BANNER = 2**20
_BLOCK = 2**18


class Lost(Exception):
    """The other end is gone, silent or not understood. The message says which."""


class Channel:
    """Sending never blocks: what is queued goes out while answers are waited for."""

    def __init__(self, command: Sequence[str], patience: float) -> None:
        self.patience = patience
        self._errors = scratch_file()
        try:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                bufsize=0,
            )
        except OSError as error:
            self._errors.close()
            raise InputError(f"--board needs the command {command[0]}: {error.strerror}") from None
        assert self._process.stdin
        assert self._process.stdout
        self._pipes = self._process.stdin, self._process.stdout
        self._out, self._in = (pipe.fileno() for pipe in self._pipes)
        os.set_blocking(self._out, False)
        self._queued: deque[memoryview] = deque()
        self._received = bytearray()

    def send(self, *parts: bytes | memoryview) -> None:
        self._queued += (memoryview(part) for part in parts if len(part))
        self._write()

    def _write(self) -> None:
        try:
            while self._queued:
                done = os.write(self._out, self._queued[0])
                if not len(rest := self._queued.popleft()[done:]):
                    continue
                self._queued.appendleft(rest)
        except BlockingIOError:
            pass
        except BrokenPipeError:  # What it said last may still be on its way.
            self._queued.clear()

    def _receive(self) -> None:
        deadline = time.monotonic() + self.patience
        while True:
            waiting = select.poll()
            waiting.register(self._in, select.POLLIN)
            if self._queued:
                waiting.register(self._out, select.POLLOUT)
            if not (ready := dict(waiting.poll(1000 * max(0.0, deadline - time.monotonic())))):
                raise Lost(f"it has not answered for {self.patience:.0f} s")
            self._write()
            if self._in in ready:
                if not (data := os.read(self._in, _BLOCK)):
                    raise Lost(self._last_words())
                self._received += data
                return

    def _last_words(self) -> str:
        try:
            self._process.wait(1)
        except subprocess.TimeoutExpired:
            return "it closed its output"
        said = take_end(self._errors.fileno()).decode(errors="replace").strip()
        return "\n".join(said.splitlines()[-12:]) or "the connection closed"

    def take(self, size: int) -> bytes:
        while len(self._received) < size:
            self._receive()
        data = bytes(self._received[:size])
        del self._received[:size]
        return data

    def until(self, end: bytes) -> bytes:
        """All that comes before it."""
        while (place := self._received.find(end)) < 0:
            if len(self._received) > _LONGEST_BANNER:
                raise Lost("it prints without end, and not what was asked of it")
            self._receive()
        return self.take(place + len(end))[:place]

    def close(self, seconds: float = 0.0) -> None:
        """It gets that long to end by itself."""
        self._pipes[0].close()
        try:
            self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._pipes[1].close()
        self._errors.close()
