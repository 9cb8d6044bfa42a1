"""How this Python can get a runtime: PyPI has wheels for only some."""

import platform
import shlex
import sys
from typing import NamedTuple

from delegate.backends.runtimes import RUNTIMES

PIP = f"{shlex.quote(sys.executable)} -m pip install"
_VENDORS = "install your vendor's tflite_runtime package, and then run tools/install"
_LAST_PYTHON = {"tflite-runtime": (3, 11), "litert": (3, 14)}


class Python(NamedTuple):
    version: tuple[int, int]
    # The kernel's, which on many boards is wider than Python's.
    machine: str
    bits: int
    has_glibc: bool

    @classmethod
    def this(cls) -> "Python":
        bits = 32 if sys.maxsize < 2**32 else 64
        has_glibc = platform.libc_ver()[0] == "glibc"
        return cls(sys.version_info[:2], platform.machine(), bits, has_glibc)

    @property
    def is_32_bit_arm(self) -> bool:
        return self.bits == 32 and self.machine.startswith(("arm", "aarch64"))


def steps(python: Python, named: str | None) -> str:
    """A line for each step, to get the named runtime or else any."""
    runtime = named or ("tflite-runtime" if python.is_32_bit_arm else "litert")
    if not python.has_glibc or not python.machine.startswith(("arm", "aarch64", "x86_64")):
        return f"PyPI's runtimes are for glibc, on Arm and x86-64: {_VENDORS}"
    if python.is_32_bit_arm and runtime != "tflite-runtime":
        return f"{runtime} has no wheel for 32-bit Arm: use tflite-runtime, or a 64-bit system"
    if python.version > (last := _LAST_PYTHON.get(runtime, python.version)):
        other = "a 64-bit system" if python.is_32_bit_arm else "a later release, if there is one"
        return (
            f"{runtime} has no wheel for Python {python.version[0]}.{python.version[1]}: "
            f"use Python {last[0]}.{last[1]} or {other}\nor {_VENDORS}"
        )
    if not python.is_32_bit_arm:
        return f"{PIP} {RUNTIMES[runtime][0]}" + " 'numpy<2'" * (runtime == "tflite-runtime")
    how = "install the distribution's python3-numpy (before 2), and then run tools/install"
    if python.machine == "aarch64":
        how += ": on this 32-bit system with a 64-bit kernel, pip would ask for a 64-bit runtime"
    return how
