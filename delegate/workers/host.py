"""A process that has the runtime, and keeps one object for the main process."""

import socket
from collections.abc import Callable
from types import ModuleType
from typing import Generic, TypeVar, cast

from delegate.errors import InputError
from delegate.workers.channel import Channel
from delegate.workers.nursery import Nursery

Guest = TypeVar("Guest")
Reply = TypeVar("Reply")


class Host(Generic[Guest]):
    """`make_guest` gets the runtime. It is pickled, as are requests and their replies."""

    def __init__(self, nursery: Nursery, make_guest: Callable[[ModuleType], Guest]) -> None:
        self._nursery = nursery
        ours, theirs = socket.socketpair()
        self._channel = Channel(ours)
        with theirs:
            self._number = nursery.fork(theirs.fileno())
        self._channel.send(make_guest)

    def ask(self, request: Callable[[Guest], Reply]) -> Reply:
        """An InputError or OSError that the request raises there is raised here."""
        try:
            self._channel.send(request)
            reply, error = self._channel.receive()
        except (EOFError, ConnectionError):
            ending = self._nursery.last_words(self._nursery.reap(self._number))
            raise InputError(f"cannot run cases: {ending}") from None
        if error:
            raise error
        return cast(Reply, reply)

    def close(self) -> None:
        self._channel.close()
        self._nursery.reap(self._number)
