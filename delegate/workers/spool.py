"""A worker's answers, written one by one so that each survives a crash in the next task."""

import contextlib
import io
import pickle
from collections.abc import Iterable
from typing import IO, Any


def write(answers: Iterable[object], file: IO[bytes]) -> None:
    pickler = pickle.Pickler(file, pickle.HIGHEST_PROTOCOL)
    for answer in answers:
        pickler.dump(answer)
        file.flush()


def read(written: bytes | bytearray) -> list[Any]:
    """Those that were written whole."""
    unpickler, answers = pickle.Unpickler(io.BytesIO(written)), []
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            answers.append(unpickler.load())
    return answers
