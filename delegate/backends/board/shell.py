"""Asking a board's shell. The scripts need no more than BusyBox's."""

import contextlib
import json
from pathlib import Path
from typing import NamedTuple

from delegate.backends.board.address import Board
from delegate.backends.board.channel import MARK, Channel

BEGIN = f"echo {MARK.decode().strip()}; "
# A login may wait for a password, or for the shell's start-up files.
LOGIN_SECONDS = 120.0
_END = "delegate-check-ends"


def ask(board: Board, script: str, *arguments: str) -> bytes:
    """What it prints. Raises Lost."""
    whole = f"{BEGIN}{{ {script}\n}} 2>/dev/null; echo {_END}"
    with contextlib.closing(Channel(board.command(whole, *arguments), LOGIN_SECONDS)) as channel:
        channel.until(MARK)
        return channel.until(_END.encode())


class Installed(NamedTuple):
    """What workers need to know of the current connection."""

    # The agent's folder on the board.
    folder: str
    runtime: str
    architecture: str

    def save(self, board: Board) -> None:
        (partial := Path(board.folder, "partial")).write_text(json.dumps(self))
        partial.replace(Path(board.folder, "installed"))

    @classmethod
    def on(cls, board: Board) -> "Installed":
        return cls(*json.loads(Path(board.folder, "installed").read_text()))
