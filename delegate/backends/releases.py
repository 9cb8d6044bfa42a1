"""Which Arm NN and Compute Library a delegate brought into this process."""

import contextlib
import ctypes
import mmap
import os
import re
from pathlib import Path

# Arm NN's library knows only its ABI version. These are the releases that brought one in.
_RELEASES = {(27, 0): "21.11", (32, 0): "23.02", (33, 0): "23.08", (34, 0): "24.11"}
_GET_VERSION = "_ZN5armnn10GetVersionB5cxx11Ev"
# Compute Library is a library of its own, or is linked into Arm NN or one of its backends.
_MAY_HOLD_COMPUTE_LIBRARY = re.compile(r"arm_compute|armnn|^Arm_\w+_backend", re.IGNORECASE)
_BUILD_INFORMATION = b"arm_compute_version="


class _ShortString(ctypes.Structure):
    """libstdc++'s std::string, which keeps up to 15 characters in itself."""

    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_size_t), ("text", ctypes.c_char * 16))


def armnn(library: str) -> tuple[str, str]:
    """The ABI version and the path of the Arm NN that the delegate brings in."""
    loaded, path, version = ctypes.CDLL(library), "", ""
    for file in mapped_files():
        if name := re.search(r"/libarmnn\.so((?:\.\d+)*)$", file):
            path, version = file, name[1][1:]
            break
    if get_version := getattr(loaded, _GET_VERSION, None):
        get_version.restype = _ShortString
        version = get_version().text.decode()
    return version, path


def release_of(version: str) -> str:
    """Such as `23.08` or `after 24.11`, from Arm NN's ABI version."""
    numbers = (*map(int, version.split(".")), 0)[:2]
    for position, (known, release) in enumerate(_RELEASES.items()):
        if numbers == known:
            return release
        if numbers < known:
            earlier = f"after {list(_RELEASES.values())[position - 1]} and " if position else ""
            return f"{earlier}before {release}"
    return f"after {release}"


def compute_library() -> str:
    """As its build named itself, such as `v24.11`. Empty if none is loaded, or it does not say."""
    for path in mapped_files():
        if _MAY_HOLD_COMPUTE_LIBRARY.search(os.path.basename(path)):
            with (
                contextlib.suppress(OSError),
                open(path, "rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
            ):
                if (start := content.find(_BUILD_INFORMATION)) >= 0:
                    found = re.search(rb"=([\w.+-]*)", content[start : start + 80])
                    return found[1].decode() if found else ""
    return ""


def mapped_files() -> list[str]:
    maps = os.fsdecode(Path("/proc/self/maps").read_bytes())
    return list(dict.fromkeys(re.findall(r" (/.*)$", maps, re.MULTILINE)))
