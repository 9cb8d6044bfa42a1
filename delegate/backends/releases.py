"""Which Arm NN and Compute Library a delegate brought into this process."""

import contextlib
import ctypes
import mmap
import os
import re
from collections.abc import Iterable
from pathlib import Path

from delegate.backends.environment import Facts

# Arm NN's library knows only its ABI version. These are the releases that brought one in.
_RELEASES = {(27, 0): "21.11", (32, 0): "23.02", (33, 0): "23.08", (34, 0): "24.11"}
MAPS = "/proc/self/maps"
_GET_VERSION = "_ZN5armnn10GetVersionB5cxx11Ev"
# Compute Library is a library of its own, or is linked into Arm NN or one of its backends.
_MAY_HOLD_COMPUTE_LIBRARY = re.compile(r"arm_compute|armnn|^Arm_\w+_backend", re.IGNORECASE)
_BUILD_INFORMATION = b"arm_compute_version="


class _ShortString(ctypes.Structure):
    """libstdc++'s std::string, which keeps up to 15 characters in itself."""

    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_size_t), ("text", ctypes.c_char * 16))


def armnn(library: str) -> tuple[str, str]:
    """The ABI version and the path of the Arm NN that the delegate brings in."""
    loaded = ctypes.CDLL(library)
    version, path = armnn_among(mapped_files())
    if get_version := getattr(loaded, _GET_VERSION, None):
        get_version.restype = _ShortString
        version = get_version().text.decode()
    return version, path


def armnn_among(files: Iterable[str]) -> tuple[str, str]:
    """As far as its file's name tells."""
    names = (re.search(r"/libarmnn\.so((?:\.\d+)*)$", file) for file in files)
    return next(((name[1][1:], name.string) for name in names if name), ("", ""))


def facts(version: str, path: str, compute_library: str) -> Facts:
    found = {
        "armnn": os.path.basename(path),
        "armnn_release": release_of(version) if re.fullmatch(r"\d+(\.\d+)*", version) else "",
        "compute_library": compute_library,
    }
    return Facts({name: value for name, value in found.items() if value})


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
                    return compute_library_in(content[start : start + 80])
    return ""


def compute_library_in(build_information: bytes) -> str:
    found = re.match(_BUILD_INFORMATION + rb"([\w.+-]*)", build_information)
    return found[1].decode() if found else ""


def mapped_files() -> list[str]:
    return files_in(os.fsdecode(Path(MAPS).read_bytes()))


def files_in(maps: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r" (/.*)$", maps, re.MULTILINE)))


def is_library(path: str) -> bool:
    return bool(re.search(r"\.so[.\d]*$", path))
