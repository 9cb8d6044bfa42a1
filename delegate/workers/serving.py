"""What the fork server and its workers do. `fork_server` and `worker` are the other ends."""

import collections
import contextlib
import ctypes
import gc
import importlib
import os
import pickle
import resource
import select
import signal
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, NoReturn

from delegate.errors import InputError, InternalError
from delegate.workers.trace import Crashed, Stage, Trace, take_end

MESSAGE_BYTES = 2**16
# Only a process that is stuck in a driver takes this long to go, once it has been killed.
_REAP_SECONDS = 10
_LARGEST_LOG = 2**20
_SECONDS_BETWEEN_TRIMS = 0.02
# Python's default would keep searching a batch of live tasks for garbage.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000
# A real exit runs the delegate's static destructors, where some of them crash.
_C_EXIT = ctypes.CDLL(None).exit


class Raised(NamedTuple):
    """Sent in place of an answer. A task turns what a delegate raises into its answer."""

    error: Exception


def _raised(error: Exception) -> Raised:
    is_for_the_user = isinstance(error, (InputError, OSError))
    return Raised(error if is_for_the_user else InternalError.of(error))


def serve(control: int, argument: str, modules: Sequence[str]) -> None:
    """Import the modules, and send what the first one's `warm_up(argument)` gives."""
    main = socket.socket(fileno=control)
    # Crashes are routine here, and a board has little room for their core files.
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    gc.disable()  # Imports leave next to no garbage.
    try:
        first, *_ = map(importlib.import_module, modules)
        greeting = first.warm_up(argument)
    except InputError as error:
        greeting = Raised(error)
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    gc.enable()
    with contextlib.suppress(ConnectionError):
        main.send(pickle.dumps(greeting))
        _fork_and_reap(main)
    # The main process is gone, perhaps killed outright. A hung worker must not outlive it.
    os.killpg(0, signal.SIGKILL)


def _fork_and_reap(main: socket.socket) -> None:
    """A message with files asks for a worker, and one without for the end of that process."""
    logs: dict[int, int] = {}
    while True:
        while not select.select([main], [], [], _SECONDS_BETWEEN_TRIMS)[0]:
            _trim(list(logs.values()))
        message, files, _, _ = socket.recv_fds(main, MESSAGE_BYTES, 3)
        if not message:
            return
        if not files:
            os.close(logs.pop(pid := pickle.loads(message)))
            main.send(pickle.dumps(_end(pid)))
            continue
        channel, state, log = files
        if not (pid := os.fork()):
            for file in (main.detach(), *logs.values()):
                os.close(file)
            _work(Connection(channel), Trace(state, log), log)
        logs[pid] = log
        os.close(channel)
        os.close(state)
        main.send(pickle.dumps(pid))


def _trim(logs: Sequence[int]) -> None:
    """A delegate may log without end."""
    for log in logs:
        if os.fstat(log).st_size > _LARGEST_LOG:
            with contextlib.suppress(OSError):
                os.write(log, take_end(log))


def _end(pid: int) -> int:
    """The exit code. The signal changes nothing for a process that is on its way out."""
    os.kill(pid, signal.SIGKILL)
    deadline, pause = time.monotonic() + _REAP_SECONDS, 0.00005
    while not (ended := os.waitpid(pid, os.WNOHANG))[0]:
        if time.monotonic() > deadline:
            return -signal.SIGKILL
        time.sleep(pause := min(pause * 1.5, 0.02))
    return os.waitstatus_to_exitcode(ended[1])


def _answers(tasks: Sequence[Any], state: Any, trace: Trace) -> Iterator[object]:
    """Tasks that have a `begin` are begun as many ahead as the state asks for."""
    begun: collections.deque[Callable[[], object]] = collections.deque()
    for number, task in enumerate(tasks, 1):
        trace.enter(Stage.MAKE)
        begun.append(task.begin(state) if hasattr(task, "begin") else partial(task, state))
        while len(begun) > (state.ahead if number < len(tasks) else 0):
            yield begun.popleft()()


def _work(channel: Connection, trace: Trace, log: int) -> NoReturn:
    """The first message makes the worker's state. Each later one is a list of tasks for it."""
    try:
        os.dup2(log, 1)
        os.dup2(log, 2)
        with channel.recv()(trace) as state:
            channel.send(None)
            trace.enter(Stage.MAKE)
            while tasks := channel.recv():
                for answer in _answers(tasks, state, trace):
                    channel.send_bytes(pickle.dumps(answer, pickle.HIGHEST_PROTOCOL))
            trace.enter(Stage.EXIT)
        _C_EXIT(0)
    except Crashed as other:
        channel.send(other.crash)
    except Exception as error:
        channel.send(_raised(error))
    finally:
        os._exit(1)
