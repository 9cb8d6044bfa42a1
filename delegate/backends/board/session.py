"""One process of the agent, as a worker sees it."""

import struct
from collections import deque
from dataclasses import dataclass

from delegate.backends.board.address import Board
from delegate.backends.board.channel import MARK, Channel, Lost
from delegate.backends.board.protocol import Answer, Message, Reader, Step
from delegate.backends.board.shell import BEGIN, LOGIN_SECONDS, Installed
from delegate.workers.trace import Crash, Stage, Trace, describe_exit

_DATA, _BEAT, _DIED = range(3)
_FRAME, _ENDING = struct.Struct("<2I"), struct.Struct("<5I")
_LARGEST_FRAME = 2**16
# The agent speaks several times a second, whatever the delegate does.
_SILENT_SECONDS = 15.0
# Someone ended the agent, or the kernel did for want of memory.
_KILLED = ("SIGKILL", "SIGTERM", "SIGHUP", "SIGINT")


class _Died(Exception):
    def __init__(self, crash: Crash) -> None:
        self.crash = crash


@dataclass
class Ticket:
    message: Message
    answer: Answer | Crash | None = None


class Session:
    """Answers come in order. Once the process has died, that is the answer to all that follows."""

    def __init__(self, board: Board, trace: Trace, *, hide_opencl: bool) -> None:
        self.installed = Installed.on(board)
        setting = "OCL_ICD_VENDORS=/dev/null OCL_ICD_FILENAMES= " * hide_opencl
        script = f'cd "$1" && {{ {BEGIN}{setting}exec ./agent serve "$2"; }}'
        command = board.command(script, self.installed.folder, f"{board.timeout:f}")
        self._channel, self._trace = Channel(command, LOGIN_SECONDS), trace
        self.waiting: deque[Ticket] = deque()
        self._data, self._read = b"", 0
        self._has_begun = False
        self.crash: Crash | None = None

    def send(self, message: Message) -> Ticket:
        return self.take_on(Ticket(message))

    def take_on(self, ticket: Ticket) -> Ticket:
        self.waiting.append(ticket)
        if not self.crash:
            self._channel.send(*ticket.message.parts)
        return ticket

    def answer(self, ticket: Ticket) -> Answer | Crash:
        while ticket.answer is None and not self.crash:
            first = self.waiting.popleft()
            try:
                first.answer = Reader(self._take, first.message.most_bytes).read()
            except _Died as died:
                first.answer = self.crash = died.crash
            except Lost as why:
                self.crash = Crash(Stage.INVOKE, "", False, str(why), lost=True)
        self._trace.enter(Stage.CHECK)
        found = ticket.answer or self.crash
        assert found
        return found

    def _take(self, size: int) -> bytes:
        if self._read + size > len(self._data):
            parts = [self._data[self._read :]]
            missing = size - len(parts[0])
            while missing > 0:
                parts.append(self._frame())
                missing -= len(parts[-1])
            self._data, self._read = b"".join(parts), 0
        self._read += size
        return self._data[self._read - size : self._read]

    def _log_in(self) -> None:
        self._trace.enter(Stage.LOAD, in_judge=True)  # No delegate has a part in it.
        try:
            self._channel.until(MARK)
        except Lost as why:
            raise Lost(f"the login failed: {why}") from None
        self._has_begun, self._channel.patience = True, _SILENT_SECONDS

    def _frame(self) -> bytes:
        if not self._has_begun:
            self._log_in()
        kind, size = _FRAME.unpack(self._channel.take(_FRAME.size))
        if kind > _DIED or size > _LARGEST_FRAME or (kind == _DIED and size < _ENDING.size):
            raise Lost("its answer is garbled")
        data = self._channel.take(size)
        self._trace.enter(Stage.CHECK)  # The agent keeps the time limit, so the worker is not hung.
        if kind == _DIED:
            raise _Died(_crash(data))
        return data if kind == _DATA else b""

    def close(self) -> Crash | None:
        """Let the process exit as a program would. Gives how it died, if it did."""
        crash = None
        if not self.crash and not self.waiting:
            (message := Message()).step(Step.EXIT, 0)
            answer = self.answer(self.send(message.ended()))
            crash = (
                answer if isinstance(answer, Crash) and answer.signal != describe_exit(0) else None
            )
        self._channel.close(1 if self.crash else 0)
        return crash


def _crash(data: bytes) -> Crash:
    has_hung, status, stage, in_tflite, invoke = _ENDING.unpack_from(data)
    signal = "" if has_hung else describe_exit(-(status & 0x7F) or status >> 8 & 0xFF)
    log = data[_ENDING.size :].decode(errors="replace").strip()
    # Between two requests, only what a delegate has left running can end the process.
    at = Stage.CHECK if stage == Stage.MAKE else Stage(min(stage, Stage.EXIT))
    number = invoke if at is Stage.INVOKE else 0
    return Crash(at, signal, bool(in_tflite), log, False, number, signal in _KILLED)
