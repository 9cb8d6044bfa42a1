"""Building the agent for a board, once."""

import hashlib
import importlib.util
import os
import shlex
import subprocess
import sys
from pathlib import Path

from delegate import files
from delegate.errors import InputError

_SOURCES = [Path(__file__).with_name(name) for name in ("agent.c", "tflite_abi.h")]
# By the machine's number in an ELF header: our name for it, and Zig's targets for each C library.
_MACHINES = {
    62: ("x86_64", {"glibc": "x86_64-linux-gnu.2.17", "musl": "x86_64-linux-musl"}),
    183: ("aarch64", {"glibc": "aarch64-linux-gnu.2.17", "musl": "aarch64-linux-musl"}),
    40: ("armv7l", {"glibc": "arm-linux-gnueabihf.2.17", "musl": "arm-linux-musleabihf"}),
}


def architecture(header: bytes) -> str:
    """Of an ELF file, from its first 20 bytes. Empty for any other file."""
    machine = int.from_bytes(header[18:20], "little")
    return _MACHINES.get(machine, (f"machine {machine}",))[0] if header[:4] == b"\x7fELF" else ""


def agent(architecture: str, c_library: str, compiler: str) -> bytes:
    """Raises InputError."""
    command = [*(_words(compiler) or _zig(architecture, c_library)), "-Os", "-s"]
    key = hashlib.sha256(repr([command[1:], compiler, *map(Path.read_bytes, _SOURCES)]).encode())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "delegate-check")
    if not (built := cache / f"agent-{architecture}-{key.hexdigest()[:16]}").exists():
        if not compiler and not importlib.util.find_spec("ziglang"):
            raise InputError("--board needs a compiler: pip install 'delegate-check[board]'")
        files.make_folder(cache)
        partial = built.with_suffix(f".{os.getpid()}")
        command += [str(_SOURCES[0]), "-o", str(partial), "-ldl"]
        try:
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        except OSError as error:
            raise InputError(f"cannot run the compiler {command[0]}: {error.strerror}") from None
        if done.returncode or not partial.exists():
            raise InputError(f"cannot build the board's agent:\n{done.stderr[-2000:]}")
        partial.replace(built)
    return built.read_bytes()


def _words(compiler: str) -> list[str]:
    try:
        return shlex.split(compiler)
    except ValueError as error:
        raise InputError(f"--board-compiler {compiler!r}: {error}") from None


def _zig(architecture: str, c_library: str) -> list[str]:
    targets = dict(_MACHINES.values()).get(architecture, {})
    if c_library not in targets:
        raise InputError(
            f"the board is {architecture} with {c_library}, for which there is no compiler here",
            remedy="name one with --board-compiler, such as the clang of Android's NDK",
        )
    return [sys.executable, "-m", "ziglang", "cc", "-target", targets[c_library], "-dynamic"]
