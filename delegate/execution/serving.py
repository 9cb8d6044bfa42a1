"""The far side of the process boundary: the nursery, and the workers that it forks.

The nursery imports a runtime once and never loads a delegate, so a fresh worker costs a fork.
"""

import contextlib
import ctypes
import gc
import importlib
import os
import pickle
import resource
import signal
import socket
import traceback
from collections.abc import Sequence
from multiprocessing.connection import Connection
from types import ModuleType
from typing import NoReturn

from delegate.execution import runtimes
from delegate.execution.session import LibraryError, Session
from delegate.execution.trace import Stage, Trace


def serve(control_fd: int, runtime_name: str, preload: Sequence[str]) -> None:
    control = socket.socket(fileno=os.dup(control_fd))
    requests = Connection(control_fd)
    # Crashes are routine here, and a board has little room for their core files.
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    gc.disable()  # Imports leave next to no garbage.
    try:
        try:
            runtime, version = runtimes.load(runtime_name)
        except Exception as error:
            requests.send((None, str(error)))
            return
        for module in preload:
            importlib.import_module(module)
        gc.freeze()
        gc.enable()
        requests.send((version, ""))
        while True:
            pid = requests.recv()
            if pid:
                ended, status = os.waitpid(pid, os.WNOHANG)
                requests.send(os.waitstatus_to_exitcode(status) if ended else None)
                continue
            _, files, _, _ = socket.recv_fds(control, 1, 4)
            if not (pid := os.fork()):
                requests.close()
                control.close()
                _work(runtime, *files)
            for file in files:
                os.close(file)
            requests.send(pid)
    except (EOFError, ConnectionError):
        # The main process is gone, perhaps killed outright. A hung worker must not outlive it.
        os.killpg(0, signal.SIGKILL)


def _work(runtime: ModuleType, channel: int, answers: int, stage: int, log: int) -> NoReturn:
    try:
        os.dup2(log, 1)
        os.dup2(log, 2)
        with contextlib.suppress(EOFError):
            _answer_tasks(runtime, Connection(os.dup(channel)), answers, Trace(stage, log))
        # A real exit runs the delegate's static destructors, where some of them crash.
        ctypes.CDLL(None).exit(0)
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def _answer_tasks(runtime: ModuleType, channel: Connection, answers: int, trace: Trace) -> None:
    backend = channel.recv()
    try:
        session = Session(runtime, backend, trace)
    except (LibraryError, ValueError) as error:
        channel.send(error)
        return
    channel.send(session.armnn_library())
    trace.take_log()
    trace.enter(Stage.CHECK)
    with open(answers, "ab") as spool:
        while tasks := channel.recv():
            for task in tasks:
                # A file, not the socket: the answer survives a crash and wakes nobody up.
                pickle.dump(task(session), spool, pickle.HIGHEST_PROTOCOL)
                spool.flush()
            channel.send(None)
    trace.enter(Stage.EXIT)
    session.close()
