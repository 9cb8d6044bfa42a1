"""Which backends there are, and what each needs in order to load."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from delegate.errors import InputError

BUILTIN, XNNPACK, EXTERNAL = "builtin", "XNNPACK", "external"
EMBEDDED = (BUILTIN, XNNPACK)
ON_CPU = ("CpuRef", "CpuAcc")
ARMNN = (*ON_CPU, "GpuAcc")
NAMES = (*EMBEDDED, *ARMNN, EXTERNAL)
ARMNN_LIBRARY = "libarmnnDelegate.so"


@dataclass(frozen=True)
class Backend:
    name: str
    library: str | None = None
    options: Mapping[str, str] = field(default_factory=dict)
    # Arm NN opens OpenCL whichever backend is asked for, and a broken driver takes it down.
    hide_opencl: bool = False


@dataclass(frozen=True)
class Choice:
    """The backends that a user asked for. Only `named` ones must load."""

    backends: tuple[Backend, ...]
    named: bool
    library_named: bool


def canonical(names: Iterable[str]) -> list[str]:
    """Backend names as we spell them, from lists with commas in any letter case."""
    spellings = {name.lower(): name for name in NAMES}
    words = [word.strip() for group in names for word in group.split(",")]
    for word in words:
        if word.lower() not in spellings:
            raise InputError(f"unknown backend {word!r}; choose from {', '.join(NAMES)}")
    return list(dict.fromkeys(spellings[word.lower()] for word in words))


def parse_options(text: str) -> dict[str, str]:
    """`key:value;key:value`, as TFLite's benchmark_model takes it."""
    options = {}
    for pair in filter(str.strip, text.split(";")):
        key, colon, value = pair.partition(":")
        if not colon or not key.strip():
            raise InputError(f"delegate option {pair!r} is not of the form key:value")
        options[key.strip()] = value.strip()
    return options


def find_library(library: str | None) -> str:
    """A file's absolute path, or else a bare name for the dynamic loader to search for."""
    library = os.path.expanduser(library or os.environ.get("ARMNN_DELEGATE") or ARMNN_LIBRARY)
    # The loader does not look in the current folder, but someone who types a name means it to.
    return os.path.abspath(library) if os.sep in library or os.path.isfile(library) else library


def is_armnn(library: str) -> bool:
    path = Path(library)
    if "armnn" in path.name.lower():
        return True
    return path.is_file() and os.access(path, os.R_OK) and b"libarmnn" in path.read_bytes()


def choose(names: Iterable[str], library: str | None, options: Mapping[str, str]) -> Choice:
    chosen, path = canonical(names), find_library(library)
    # Arm NN's own option, as pasted from a benchmark_model command, names backends too.
    if "backends" in options and EXTERNAL not in chosen and (chosen or is_armnn(path)):
        in_options = canonical([options["backends"]])
        if chosen and set(in_options) != set(chosen) - set(EMBEDDED):
            raise InputError("--backend and the delegate option 'backends' disagree; give just one")
        chosen = chosen or in_options
    named = bool(chosen)
    chosen = chosen or [*EMBEDDED, *(ARMNN if is_armnn(path) else [EXTERNAL])]

    def backend(name: str) -> Backend:
        if name in EMBEDDED:
            return Backend(name)
        # One at a time: given a list, Arm NN drops what it lacks and never says who ran a node.
        return Backend(name, path, options if name == EXTERNAL else {**options, "backends": name})

    library_named = bool(library or os.environ.get("ARMNN_DELEGATE"))
    return Choice(tuple(map(backend, chosen)), named, library_named)
