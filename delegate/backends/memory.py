"""How much memory a process holds."""

import ctypes
import re
from pathlib import Path

from delegate.backends.execution import Memory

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
        fields = _MALLINFO().at
        heap = fields[4] + fields[7]
    return Memory(heap, field(own_status(), "VmRSS"))


if _MALLINFO := getattr(ctypes.CDLL(None), "mallinfo", None):
    _MALLINFO.restype = _Heap
