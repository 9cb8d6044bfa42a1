"""NumPy and the runtime."""

import importlib
import platform
import shlex
import sys

from delegate.doctor.check import Check, NoAnswer, ask
from delegate.errors import InputError
from delegate.runtime import runtimes

# TensorFlow takes longer to import than any case takes to run.
_LEAST_IMPORT_SECONDS = 60.0
_PIP = f"{shlex.quote(sys.executable)} -m pip install"


def check_numpy(timeout: float) -> tuple[Check, str]:
    """Also returns NumPy's version, which is empty if it does not work."""
    try:
        version, folder = ask(max(timeout, _LEAST_IMPORT_SECONDS), _import_numpy)
    except NoAnswer as error:
        wanted = "'numpy<2'" if runtimes.installed() == ["tflite-runtime"] else "numpy"
        remedy = f"{_PIP} --force-reinstall {wanted}"
        if _is_32_bit_arm():
            remedy = "install the distribution's python3-numpy, and let this Python see it"
        return Check("numpy", "failed", f"it does not import: {error}", remedy), ""
    return Check("numpy", "ok", f"{version} in {folder}"), version


def check_runtime(named: str | None, numpy: str, timeout: float) -> tuple[Check, str, str]:
    """Also returns a runtime that works and its version, or else two empty strings."""
    installed = runtimes.installed()
    try:
        first = runtimes.choose(named)
    except InputError as error:
        wanted = named or ("tflite-runtime" if _is_32_bit_arm() else "litert")
        remedy = f"{_PIP} {runtimes.RUNTIMES[wanted][0]}"
        if installed:
            remedy += f", or give --runtime {installed[0]}"
        return Check("runtime", "failed", str(error).partition(":")[0], remedy), "", ""
    if not numpy:
        return Check("runtime", "unchecked", f"{first} is installed, and needs NumPy"), "", ""
    problems: list[str] = []
    for runtime in [named] if named else installed:
        try:
            version = ask(max(timeout, _LEAST_IMPORT_SECONDS), _import_runtime, runtime)
        except NoAnswer as error:
            problems.append(f"{runtime} does not load: {error}")
            continue
        if problems:
            detail = "\n".join([f"{runtime} {version} works, but is not the default", *problems])
            remedy = f"give --runtime {runtime} to every command, or {_repair(first, numpy)}"
            return Check("runtime", "warning", detail, remedy), runtime, version
        others = ", ".join(other for other in installed if other != runtime)
        detail = f"{runtime} {version}" + (f"; also installed: {others}" if others else "")
        return Check("runtime", "ok", detail), runtime, version
    return Check("runtime", "failed", "\n".join(problems), _repair(first, numpy)), "", ""


def _repair(runtime: str, numpy: str) -> str:
    if runtime == "tflite-runtime" and not numpy.startswith("1."):
        return f"{_PIP} 'numpy<2'"
    return f"{_PIP} --force-reinstall {runtimes.RUNTIMES[runtime][0]}"


def _is_32_bit_arm() -> bool:
    return sys.maxsize < 2**32 and platform.machine().startswith(("arm", "aarch64"))


def _import_numpy() -> tuple[str, str]:
    numpy = importlib.import_module("numpy")
    return numpy.__version__, numpy.__path__[0]


def _import_runtime(runtime: str) -> str:
    return runtimes.load(runtime)[1]
