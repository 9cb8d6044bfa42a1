"""How much memory a process holds."""

import ctypes
import re
from pathlib import Path

from delegate.backends.execution import Memory
from delegate.workers.fork_server import BLOCKS_AT_HAND

STATUS = "/proc/self/status"


class _Heap(ctypes.Structure):
    """glibc's struct mallinfo. A leak shows long before a field overflows."""

    _fields_ = (("at", ctypes.c_uint * 10),)


def field(status: str, name: str) -> int:
    """In bytes, from the text of a process's STATUS file."""
    found = re.search(rf"{name}:\s*(\d+)", status)
    return int(found[1]) * 1024 if found else 0


def own_status() -> str:
    return Path(STATUS).read_text(errors="replace")


def own() -> Memory:
    heap = 0
    if _MALLINFO:
        _settle()
        fields = _MALLINFO().at
        heap = fields[4] + fields[7]
    return Memory(heap, field(own_status(), "VmRSS"))


def _settle() -> None:
    """glibc counts the small blocks that it keeps at hand as in use, so it is made to keep all."""
    for size in range(24, 1040, 16):
        for block in [_LIBC.malloc(size) for _ in range(BLOCKS_AT_HAND)]:
            _LIBC.free(block)
    _LIBC.malloc_trim(0)


_LIBC = ctypes.CDLL(None)
_LIBC.malloc.restype, _LIBC.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
if _MALLINFO := getattr(_LIBC, "mallinfo", None):
    _MALLINFO.restype = _Heap
