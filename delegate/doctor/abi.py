"""Whether a delegate was built for this runtime: TFLite's C structs change between releases."""

import ctypes
import os
import re
from pathlib import Path

from delegate.doctor.check import Check, NoAnswer, ask

MISMATCH = "ABI mismatch"
REMEDY = (
    "use the runtime that came with the delegate (on a vendor's image, install with "
    "tools/install), or build the delegate against this runtime's release"
)
# TFLite's libraries, and its C and mangled C++ symbols.
_OF_TFLITE = re.compile(
    r"libtensorflow[-_]?lite|libLiteRt|undefined symbol: (TfLite|_Z\w*?(6tflite|\dTfLite))"
)


def concerns_tflite(loader_message: str) -> bool:
    return bool(_OF_TFLITE.search(loader_message))


def check_release(library: str, runtime: str, version: str, timeout: float) -> Check | None:
    """None if the delegate does not say which TFLite it was built with, as many do not."""
    try:
        built_with = ask(timeout, _tflite_release, library)
    except NoAnswer:
        return None
    if not built_with:
        return None
    detail = f"the delegate was built with TFLite {built_with}"
    if runtime == "litert":
        return Check("TFLite", "ok", f"{detail}; LiteRT numbers its releases differently")
    if built_with.split(".")[:2] == version.split(".")[:2]:
        return Check("TFLite", "ok", f"{detail}, the runtime's release")
    detail += f", and the runtime is {version}"
    return Check("TFLite", "warning", detail, f"an {MISMATCH} is possible: {REMEDY}")


def explain_crash(release: Check | None) -> str:
    """For a delegate that dies when it is first handed a graph, as one of another ABI does."""
    if release and release.status == "warning":
        return f"{MISMATCH}: {release.detail}"
    return f"probably an {MISMATCH}: a delegate built for another release of TFLite fails this way"


def _tflite_release(library: str) -> str:
    if get_version := getattr(ctypes.CDLL(library), "TfLiteVersion", None):
        get_version.restype = ctypes.c_char_p
        return os.fsdecode(get_version())
    maps = Path("/proc/self/maps").read_bytes()
    found = re.search(rb"/libtensorflow[-_]?lite\w*\.so\.(\d+\.[.\d]+)", maps)
    return found[1].decode() if found else ""
