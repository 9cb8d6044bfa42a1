"""The far side of the process boundary: the nursery, and the hosts that it forks.

The nursery imports a runtime once and never loads a delegate, so a fresh host costs a fork.
"""

import contextlib
import gc
import importlib
import os
import resource
import signal
import socket
import traceback
from collections.abc import Sequence
from multiprocessing.connection import Connection
from types import ModuleType
from typing import NoReturn

from delegate.errors import InputError
from delegate.execution import runtimes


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
            if pid := requests.recv():
                requests.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
                continue
            _, [channel], _, _ = socket.recv_fds(control, 1, 1)
            if not (pid := os.fork()):
                requests.close()
                control.close()
                _host(runtime, Connection(channel))
            os.close(channel)
            requests.send(pid)
    except (EOFError, ConnectionError):
        # The main process is gone, perhaps killed outright. A hung worker must not outlive it.
        os.killpg(0, signal.SIGKILL)


def _host(runtime: ModuleType, channel: Connection) -> NoReturn:
    # While a worker held the channel, the main process would not see this process end.
    os.register_at_fork(after_in_child=channel.close)
    try:
        with contextlib.suppress(EOFError):
            guest = channel.recv()(runtime)
            while True:
                request = channel.recv()
                try:
                    channel.send((request(guest), None))
                except (InputError, OSError) as error:
                    channel.send((None, error))
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    os._exit(1)
