"""The far side of the process boundary: the nursery, and the hosts that it forks.

The nursery imports a runtime once and never loads a delegate, so a fresh host costs a fork.
"""

import functools
import gc
import importlib
import os
import resource
import signal
import socket
from collections.abc import Sequence
from types import ModuleType

from delegate.errors import InputError
from delegate.runtime import runtimes
from delegate.workers.channel import Channel
from delegate.workers.forking import Forker, Gone

# A host keeps a batch of cases alive, which at Python's default it would search over and over.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000


def serve(control_fd: int, runtime_name: str, preload: Sequence[str]) -> None:
    forker = Forker(socket.socket(fileno=control_fd))
    # Crashes are routine here, and a board has little room for their core files.
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    gc.disable()  # Imports leave next to no garbage.
    try:
        try:
            runtime, version = runtimes.load(runtime_name)
        except Exception as error:
            forker.send((None, str(error)))
            return
        for module in preload:
            importlib.import_module(module)
        gc.freeze()
        gc.enable()
        forker.send((version, ""))
        forker.serve(lambda _: functools.partial(_host, runtime))
    except Gone:
        # The main process is gone, perhaps killed outright. A hung worker must not outlive it.
        os.killpg(0, signal.SIGKILL)


def _host(runtime: ModuleType, file: int) -> None:
    channel = Channel(socket.socket(fileno=file))
    # While a child held the channel, the main process would not see this process end.
    os.register_at_fork(after_in_child=channel.close)
    guest = channel.receive()(runtime)
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    while True:
        request = channel.receive()
        try:
            channel.send((request(guest), None))
        except (InputError, OSError) as error:
            channel.send((None, error))
