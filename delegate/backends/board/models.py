"""Sending a model, without the weights that the board has already."""

import functools
import hashlib
import mmap
import os
from collections.abc import Iterator

from delegate.backends.board.protocol import Message
from delegate.backends.request import Load

_SMALLEST_COPY = 1024
_SENT = 2**64 - 1


def mapped(path: str) -> mmap.mmap:
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def origin(load: Load) -> str:
    """The user's file that holds the model or its weights. Empty if that saves nothing."""
    return next((path for path, _, size in load.weights if size >= _SMALLEST_COPY), "")


def name_of(path: str) -> str:
    status = os.stat(path)
    return _name(path, status.st_ino, status.st_size, status.st_mtime_ns)


@functools.lru_cache(maxsize=8)
def _name(path: str, *version: int) -> str:
    with mapped(path) as data:
        return f"model-{hashlib.sha256(data).hexdigest()[:32]}"


def add(message: Message, load: Load, held: str) -> None:
    """`held` is the file that the agent can copy from."""
    if load.model == held:
        message.lengths(os.path.getsize(held))
        message.numbers(0)
        return
    model = load.model if isinstance(load.model, bytes) else mapped(load.model)
    parts, done = [], 0
    for position, offset, size in _copies(model, load, held):
        parts += [(position - done, _SENT, done), (size, offset, 0)]
        done = position + size
    parts.append((len(model) - done, _SENT, done))
    message.lengths(len(model))
    message.numbers(len(parts))
    for size, offset, start in parts:
        message.lengths(size, offset)
        if offset == _SENT:
            message.data(memoryview(model)[start : start + size])


def _copies(model: bytes | mmap.mmap, load: Load, held: str) -> Iterator[tuple[int, int, int]]:
    """Where in the model, and where in that file, the same bytes lie. And how many."""
    spans = [span[1:] for span in load.weights if span[0] == held and span[2] >= _SMALLEST_COPY]
    if not spans:
        return
    is_copy, done = not isinstance(model, bytes), 0
    with mapped(held) as source:
        # A copy of the file has them in their places, and a piece has them in order.
        for offset, size in sorted(set(spans)) if is_copy else spans:
            weights = source[offset : offset + size]
            position = model.find(
                weights, max(done, offset * is_copy), (offset + size) if is_copy else len(model)
            )
            if position >= 0:
                yield position, offset, size
                done = position + size
