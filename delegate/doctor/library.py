"""The delegate's library: its file, what it depends on, its entry points and its Arm NN."""

import ctypes
import os
import platform
import re
import shlex
from pathlib import Path

from delegate.backends import choice as backends
from delegate.backends import releases
from delegate.doctor import abi, elf
from delegate.doctor.check import Check, NoAnswer, ask

_ENTRY_POINTS = ("tflite_plugin_create_delegate", "tflite_plugin_destroy_delegate")
_HOW_TO_NAME = "give --delegate LIB or set ARMNN_DELEGATE; docker/cross-test has Arm NN's"
_STABLE_ENTRY_POINT = b"TFL_TheStableDelegate\0"
_USE_CLASSIC = (
    "use the vendor's classic external delegate, which exports tflite_plugin_create_delegate; "
    f"Arm NN's is {backends.ARMNN_LIBRARY}, from a build with BUILD_CLASSIC_DELEGATE=1"
)
_COPY_AGAIN = "copy or build it again"


class _LinkMap(ctypes.Structure):
    _fields_ = (("address", ctypes.c_void_p), ("name", ctypes.c_char_p))


def check_library(library: str, timeout: float, *, named: bool) -> list[Check]:
    """The checks up to the first that fails, since each needs the one before."""
    try:
        path = library if os.sep in library else ask(timeout, _search, library)
    except NoAnswer as error:
        return [Check("delegate", "failed", f"loading {library}: {error}", _COPY_AGAIN)]
    if not path:
        detail = f"{library} is not on the loader's path"
        return [Check("delegate", "failed" if named else "absent", detail, _HOW_TO_NAME)]
    checks = []
    for name, question, arguments in (
        ("delegate", _check_file, [path]),
        ("dependencies", _check_loading, [library, path]),
        ("entry points", _check_entry_points, [library]),
    ):
        try:
            checks.append(ask(timeout, question, *arguments))
        except NoAnswer as error:
            remedy = f"the library, or one that it needs, is faulty: {_COPY_AGAIN}"
            checks.append(Check(name, "failed", f"{path}: {error}", remedy))
        if checks[-1].status == "failed":
            break
    return checks


def check_armnn(library: str, timeout: float) -> tuple[Check | None, str]:
    """None if a library that loads has no Arm NN. Also returns the file name of that Arm NN."""
    try:
        version, path = ask(timeout, releases.armnn, library)
    except NoAnswer as error:
        remedy = "state Arm NN's release yourself in a bug report"
        return Check("Arm NN", "warning", f"its version cannot be read: {error}", remedy), ""
    if not version:
        return None, ""
    detail = (
        f"ABI {version}, {describe_release(version)}, in {path or 'the delegate itself'}\n"
        "a backend other than CpuRef, CpuAcc and GpuAcc is tried only by name: --backend EthosNAcc"
    )
    return Check("Arm NN", "ok", detail), Path(path).name


def describe_release(version: str) -> str:
    release = releases.release_of(version)
    return f"release {release}" if release[0].isdigit() else f"a release {release}"


def _search(name: str) -> str:
    try:
        loaded = ctypes.CDLL(name)
    except OSError as error:
        found = (folder / name for folder in elf.usual_folders())
        # Where the loader did find it and then refused it, its message often has the path.
        said = re.search(rf"/[^\s:]*/{re.escape(name)}(?![\w.])", str(error))
        return said[0] if said else next(map(str, filter(os.path.lexists, found)), "")
    # A handle is the loader's own record of the library.
    return os.fsdecode(_LinkMap.from_address(loaded._handle).name)


def _check_file(path: str) -> Check:
    def failed(problem: str, remedy: str) -> Check:
        return Check("delegate", "failed", f"{path} {problem}", remedy)

    if os.path.islink(path) and not os.path.exists(path):
        return failed(f"is a link to {os.readlink(path)}, which does not exist", "mend the link")
    if not os.path.exists(path):
        return failed("does not exist", _HOW_TO_NAME)
    if not os.path.isfile(path):
        return failed("is not a file", "name the library itself, such as libarmnnDelegate.so")
    if not os.access(path, os.R_OK):
        return failed("is not readable", "let this user read it")
    header, python = elf.read_header(path), elf.own_header()
    if header is None:
        return failed(
            f"is not an ELF library ({os.path.getsize(path):,} bytes)",
            f"{_COPY_AGAIN}; zip files and some file systems turn a link into a small text file",
        )
    if header.target != python.target:
        return failed(
            f"is for {header.target}, and this Python is for {python.target}",
            f"use a build for {python.target}, or a Python that matches the library; "
            "on an x86 host, docker/cross-test --arch arm64 runs aarch64 libraries",
        )
    if not header.is_whole:
        return failed("is cut short or damaged", _COPY_AGAIN)
    if not header.is_shared:
        return failed("is not a shared library", "link it with -shared")
    if "libc.so" in header.needed and platform.libc_ver()[0] == "glibc":
        return failed("is built for Android or musl", "use a build for Linux with glibc")
    content = Path(path).read_bytes()
    if _STABLE_ENTRY_POINT in content and _ENTRY_POINTS[0].encode() not in content:
        problem = "is a stable (opaque) delegate, which TFLite's Python API cannot load"
        return failed(problem, _USE_CLASSIC)
    return Check("delegate", "ok", f"{path} ({header.target})")


def _check_loading(library: str, path: str) -> Check:
    try:
        ctypes.CDLL(library)
    except OSError as error:
        causes = _causes(path)
        if not causes and library != path and str(error).startswith(f"{library}: cannot open"):
            causes = {f"the loader does not find {path}": "run ldconfig, or give the whole path"}
        causes = causes or dict([_refusal(str(error))])
        remedies = dict.fromkeys(causes.values())
        return Check("dependencies", "failed", "\n".join(causes), "\n".join(remedies))
    return Check("dependencies", "ok", "the loader finds all of them")


def _refusal(message: str) -> tuple[str, str]:
    if "undefined symbol: TfLiteOpaque" in message:
        cause = "it is an opaque delegate, and Python's runtimes do not export what it calls"
        return f"{cause}: {message}", f"{_USE_CLASSIC}\nor link it to libtensorflowlite_c.so"
    if abi.concerns_tflite(message):
        return f"{abi.MISMATCH}: it needs a TFLite other than this one: {message}", abi.REMEDY
    return message, "use the delegate with the libraries that it was built against"


def _causes(path: str) -> dict[str, str]:
    """Each reason why a library does not load, with its remedy."""
    unmet, causes = elf.unmet_needs(path), {}
    # Arm's archives keep the delegate one folder below libarmnn.
    nearby = [*Path(path).parents[:2], *elf.usual_folders()]
    for name in unmet.libraries:
        cause, remedy = _missing(name, nearby)
        causes[cause] = remedy
    for owner, version in unmet.versions.items():
        cause = f"{owner} is too old: it lacks {version}"
        if version.startswith("GLIBC_"):
            cause = f"the C library, glibc {platform.libc_ver()[1]}, is too old: it lacks {version}"
        causes[cause] = (
            "build the delegate for this system, or run it in a container of a newer one"
        )
    return causes


def _missing(name: str, folders: list[Path]) -> tuple[str, str]:
    install = "install it, or add its folder to LD_LIBRARY_PATH"
    for folder in folders:
        if os.path.isfile(folder / name) and (header := elf.read_header(str(folder / name))):
            if header.target != elf.own_header().target:
                return f"{name} is missing: the one in {folder} is for {header.target}", install
            remedy = f"export LD_LIBRARY_PATH={shlex.quote(str(folder))}"
            return f"{name} is missing from the loader's path, but is in {folder}", remedy
    for folder in folders:
        for other in sorted(folder.glob(f"{name.partition('.so')[0]}.so.*")):
            remedy = f"install {name}, or use a delegate that was built against {other.name}"
            if other.name.startswith(f"{name}."):
                link = shlex.join(["ln", "-s", other.name, str(folder / name)])
                remedy = f"{link} && export LD_LIBRARY_PATH={shlex.quote(str(folder))}"
            elif abi.concerns_tflite(name):
                return f"{abi.MISMATCH}: it was built for {name}, and there is {other}", remedy
            return f"{name} is missing, though there is {other}", remedy
    return f"{name} is missing", install


def _check_entry_points(library: str) -> Check:
    loaded = ctypes.CDLL(library)
    if lacking := [name for name in _ENTRY_POINTS if not hasattr(loaded, name)]:
        return Check(
            "entry points",
            "failed",
            f"it is no TFLite external delegate: it lacks {' and '.join(lacking)}",
            f"name the library that exports them; Arm NN's is {backends.ARMNN_LIBRARY}",
        )
    return Check("entry points", "ok", ", ".join(_ENTRY_POINTS))
