"""NumPy and the runtime."""

import importlib

from delegate.backends import runtimes
from delegate.doctor import wheels
from delegate.doctor.check import Check, NoAnswer, ask
from delegate.doctor.wheels import PIP, Python
from delegate.errors import InputError

# TensorFlow takes longer to import than any case takes to run.
_LEAST_IMPORT_SECONDS = 60.0


def check_numpy(timeout: float) -> tuple[Check, str]:
    """Also returns NumPy's version, which is empty if it does not work."""
    try:
        version, folder = ask(max(timeout, _LEAST_IMPORT_SECONDS), _import_numpy)
    except NoAnswer as error:
        wanted = "'numpy<2'" if runtimes.installed() == ["tflite-runtime"] else "numpy"
        remedy = f"{PIP} --force-reinstall {wanted}"
        if Python.this().is_32_bit_arm:
            remedy = "install the distribution's python3-numpy, and let this Python see it"
        return Check("numpy", "failed", f"it does not import: {error}", remedy), ""
    return Check("numpy", "ok", f"{version} in {folder}"), version


def check_runtime(named: str | None, numpy: str, timeout: float) -> tuple[Check, str, str]:
    """Also returns a runtime that works and its version, or else two empty strings."""
    try:
        first = runtimes.choose(named)
    except InputError as error:
        return Check("runtime", "failed", error.problem, _how_to_get(named)), "", ""
    if not numpy:
        return Check("runtime", "unchecked", f"{first} is installed, and needs NumPy"), "", ""
    problems: list[str] = []
    for runtime in [named] if named else runtimes.installed():
        try:
            version = ask(max(timeout, _LEAST_IMPORT_SECONDS), _import_runtime, runtime)
        except NoAnswer as error:
            problems.append(f"{runtime} does not load: {error}".removesuffix(runtimes.SEE_DOCTOR))
            continue
        taken = runtimes.locate(runtime)
        lines = [f"{runtime} {version} in {taken.folder}"]
        if problems:
            detail = "\n".join([f"{lines[0]} works, but is not the default", *problems])
            remedy = f"give --runtime {runtime} to every command, or {_repair(first, problems[0])}"
            return Check("runtime", "warning", detail, remedy), runtime, version
        lines += [f"also installed: {copy}" for copy in runtimes.installations() if copy != taken]
        why, remedy = runtimes.doubt(runtime, named=bool(named)) or ("", "")
        detail = "\n".join(filter(None, [*lines, why]))
        return Check("runtime", "warning" if why else "ok", detail, remedy), runtime, version
    return Check("runtime", "failed", "\n".join(problems), _repair(first, problems[0])), "", ""


def _how_to_get(named: str | None) -> str:
    for copy in runtimes.installations():
        if named in (None, copy.runtime):
            return f"this environment hides the system's {copy}: install with tools/install"
    others = "".join(f"\nor give --runtime {other}" for other in runtimes.installed()[:1])
    return wheels.steps(Python.this(), named) + others


def _repair(runtime: str, problem: str) -> str:
    if runtimes.NEEDS_NUMPY_1 in problem:
        return f"{PIP} 'numpy<2'"
    reinstall = f"{PIP} --force-reinstall {runtimes.RUNTIMES[runtime][0]}"
    if runtimes.locate(runtime).is_the_systems:
        return f"if it came with the board, restore the vendor's package; if not, {reinstall}"
    return reinstall


def _import_numpy() -> tuple[str, str]:
    numpy = importlib.import_module("numpy")
    return numpy.__version__, numpy.__path__[0]


def _import_runtime(runtime: str) -> str:
    return runtimes.load(runtime)[1]
