"""What a check found, and the process that keeps its crashes and hangs to itself."""

import faulthandler
import multiprocessing
import os
import resource
import signal
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, Literal, TypeVar

from delegate.workers.trace import LOG_LIMIT, describe_exit

Answer = TypeVar("Answer")
Status = Literal["ok", "warning", "absent", "failed", "unchecked"]


@dataclass(frozen=True)
class Check:
    """docs/reference/formats.md describes each field."""

    name: str
    status: Status
    detail: str
    remedy: str = ""


class NoAnswer(Exception):
    """A question raised, or its process died or hung. The message says which."""


def ask(timeout: float, question: Callable[..., Answer], *arguments: object) -> Answer:
    """Call `question` in a new process. Call this before starting any thread, as it forks."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    with ours, tempfile.TemporaryFile() as log:
        process = context.Process(
            target=_answer, args=(theirs, log.fileno(), timeout, question, arguments)
        )
        with theirs:
            process.start()
        try:
            if not ours.poll(timeout):
                ending = f"gave no answer in {timeout:g} s"
            else:
                answer: Answer | NoAnswer = ours.recv()
                if isinstance(answer, NoAnswer):
                    raise answer
                return answer
        except EOFError:
            process.join(timeout)
            ending = f"died with {describe_exit(process.exitcode or 0)}"
        finally:
            process.kill()
            process.join()
        log.seek(0)
        last_words = log.read()[-LOG_LIMIT:].decode(errors="replace")
    raise NoAnswer(f"the process {ending}\n{last_words}".strip())


def _answer(
    channel: Connection, log: int, timeout: float, question: Callable[..., Any], arguments: Any
) -> None:
    os.dup2(log, 1)
    os.dup2(log, 2)
    faulthandler.disable()  # Python's stack would bury the last words of a library.
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    # A hung driver must not outlive a main process that was killed outright.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(int(timeout) + 5)
    try:
        channel.send(question(*arguments))
    except Exception as error:
        channel.send(NoAnswer(str(error).strip() or type(error).__name__))
