"""Standard streams that are closed, full or piped to a reader that has left."""

import contextlib
import io
import os
import sys


def prepare() -> None:
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        # Otherwise the next file to be opened would get its number, and a delegate's prints.
        if getattr(sys, name) is None:
            _to_nowhere(number)
            setattr(sys, name, open(number, "w" if number else "r", closefd=False))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # A board's console may be ASCII.


def finish() -> None:
    """Drops what cannot be written, or Python would complain of it and exit with 120."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            with contextlib.suppress(OSError):
                _to_nowhere(stream.fileno())


def _to_nowhere(number: int) -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    if nowhere != number:
        os.dup2(nowhere, number)
        os.close(nowhere)
    os.set_inheritable(number, True)
