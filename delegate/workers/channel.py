"""Messages between two of our processes."""

import pickle
import socket
from typing import Any


class Channel:
    """Not multiprocessing's: what that imports makes each fork dearer, and its pickles are slow."""

    def __init__(self, end: socket.socket) -> None:
        self._socket = end
        self._incoming = open(end.fileno(), "rb", closefd=False)  # noqa: SIM115

    def send(self, message: object) -> None:
        self._socket.sendall(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))

    def receive(self) -> Any:
        """Raises EOFError or ConnectionError if the other side is gone."""
        try:
            return pickle.load(self._incoming)
        except pickle.UnpicklingError:  # It died in mid-sentence.
            raise EOFError from None

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._incoming.close()
        self._socket.close()
