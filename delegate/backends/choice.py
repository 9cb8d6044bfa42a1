"""From the names and options that a user typed to the backends that they stand for."""

import os
import re
import shlex
import shutil
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from delegate.backends import table
from delegate.backends.board.address import Board
from delegate.backends.precision import Precision
from delegate.backends.spec import (
    ANY_LIBRARY,
    DEFAULT,
    OTHER_OF_ARMNN,
    PLAIN,
    BackendSpec,
    is_switch,
)
from delegate.errors import InputError
from delegate.spelling import suggestion

NAMES = tuple(name for kind in table.KINDS for name in kind.names)
SHORT_LIST = (
    *(name for name in NAMES if name not in table.VELA.names),
    "Ethos-U55-128 and its like",
)
ARMNN_LIBRARY = "libarmnnDelegate.so"
# Only some builds of Arm NN have the others, so those are tried only when they are named.
_USUAL_OF_ARMNN = ("CpuRef", "CpuAcc", "GpuAcc")
_SWITCHES = {"1": "1", "true": "1", "0": "0", "false": "0"}
_CACHE = re.compile("cach|seriali[sz]ation", re.IGNORECASE)
_SPELLINGS = {name.lower(): name for name in NAMES}


@dataclass(frozen=True)
class Choice:
    """The backends that a user asked for. Only `named` ones must load."""

    backends: tuple[BackendSpec, ...]
    named: bool
    library_named: bool
    options: Mapping[str, str] = field(default_factory=dict)
    # Every backend has the first of these counts, and tests run again on each of the others.
    threads: tuple[int, ...] = ()
    board: Board | None = None
    # The tool added these by itself, so they need not load.
    optional: frozenset[str] = frozenset()

    def unused_options(self, absent: Container[str]) -> str:
        """A warning, if there are options that none of the backends which are present takes."""
        taken = {key for b in self.backends if b.name not in absent for key in b.given_options}
        taken |= {"backends"} if any(b.library for b in self.backends) else set()
        unused = ", ".join(key for key in self.options if key not in taken)
        return unused and f"no backend of this run takes these --delegate-options: {unused}"


def canonical(names: Iterable[str]) -> list[str]:
    """Backend names as we spell them, from lists with commas in any letter case."""
    return list(dict.fromkeys(_spelt(word) for group in names for word in group.split(",")))


def is_name(name: str) -> bool:
    try:
        return canonical([name]) == [name]
    except InputError:
        return False


def _spelt(word: str) -> str:
    members = [_spelt_alone(member.strip()) for member in word.split("+")]
    if len(members) > 1 and not all(BackendSpec(each).is_armnn for each in members):
        raise InputError(f"in {word!r}, + joins only Arm NN's backends; use commas for others")
    return "+".join(dict.fromkeys(members))


def _spelt_alone(word: str) -> str:
    if word.lower() in _SPELLINGS:
        return _SPELLINGS[word.lower()]
    if other := re.fullmatch(rf"{OTHER_OF_ARMNN}(\w+)", word, re.IGNORECASE | re.ASCII):
        known = _SPELLINGS.get(other[1].lower(), "")
        return known if known in table.ARMNN.names else OTHER_OF_ARMNN + other[1]
    raise InputError(
        f"unknown backend {word!r}{suggestion(word, NAMES)}; choose from {', '.join(SHORT_LIST)}, "
        f"or give {OTHER_OF_ARMNN}NAME for another of Arm NN's"
    )


def parse_options(text: str) -> dict[str, str]:
    """`key:value;key:value`, as TFLite's benchmark_model takes it."""
    options = {}
    for pair in filter(str.strip, text.split(";")):
        key, colon, value = pair.partition(":")
        if not colon or not key.strip():
            raise InputError(f"delegate option {pair!r} is not of the form key:value")
        options[key.strip()] = value.strip()
    return options


def parse_threads(text: str | None) -> list[int]:
    words = text.replace(" ", "").split(",") if text is not None else []
    if not all(re.fullmatch(r"\d{1,3}", word) and 0 < int(word) <= 64 for word in words):
        raise InputError(f"--threads {text!r} is not a list of numbers from 1 to 64, such as 1,2,4")
    return list(dict.fromkeys(map(int, words)))


def find_library(library: str | None) -> str:
    """A file's absolute path, or else a bare name for the dynamic loader to search for."""
    library = os.path.expanduser(library or os.environ.get("ARMNN_DELEGATE") or ARMNN_LIBRARY)
    # The loader does not look in the current folder, but someone who types a name means it to.
    return os.path.abspath(library) if os.sep in library or os.path.isfile(library) else library


def is_for_another_library(backend: BackendSpec) -> bool:
    return backend.is_armnn and not is_armnn(backend.library or "")


def is_armnn(library: str) -> bool:
    path = Path(library)
    if "armnn" in path.name.lower():
        return True
    return path.is_file() and os.access(path, os.R_OK) and b"libarmnn" in path.read_bytes()


def choose(
    names: Iterable[str],
    library: str | None,
    options: Mapping[str, str],
    precision: str | None = None,
    steps: int = 0,
    threads: Sequence[int] = (),
    board: Board | None = None,
    compile: str = "",
) -> Choice:
    """With no `precision`, each backend gets the one that its options ask for."""
    chosen, path = canonical(names), (library or ARMNN_LIBRARY) if board else find_library(library)
    of_armnn = "armnn" in os.path.basename(path).lower() if board else is_armnn(path)
    # Arm NN's own option, as pasted from a benchmark_model command, names backends too.
    if "backends" in options and ANY_LIBRARY.name not in chosen and (chosen or of_armnn):
        in_options = canonical([options["backends"]])
        if chosen and _of_armnn(chosen) != _of_armnn(in_options):
            raise InputError("--backend and the delegate option 'backends' disagree; give just one")
        chosen = chosen or in_options
    named = bool(chosen)
    of_library = _USUAL_OF_ARMNN if of_armnn else [ANY_LIBRARY.name]
    if compile:
        _check_compile(compile, library)
        chosen = chosen or list(of_library)
    specs = list(map(BackendSpec, chosen or [PLAIN.name, DEFAULT.name, *of_library]))
    settings = {s.name: replace(s, options=options).settings for s in specs}
    claimed = {key for spec in specs for key in (*spec.kind.switches, *settings[spec.name])}
    for_library = {key: value for key, value in options.items() if key not in claimed}

    def configured(spec: BackendSpec) -> BackendSpec:
        if not (spec.kind.takes_library or (spec.kind.is_compiler and library)):
            return replace(spec, options=_switches(spec.kind, options) | settings[spec.name])
        # It goes first, so that Arm NN knows the backends when it reads their options.
        first = {"backends": ",".join(spec.members)} if spec.is_armnn else {}
        cache = {key: value for key, value in for_library.items() if _CACHE.search(key)}
        cache = {} if all(map(is_switch, cache.values())) else cache
        rest = {key: value for key, value in for_library.items() if key not in cache}
        return replace(
            spec,
            library=path,
            options=first | rest | first | settings[spec.name],
            cache_options=cache,
            compile="" if spec.kind.is_compiler else compile,
        )

    def judged(spec: BackendSpec) -> BackendSpec:
        float16 = precision == "float16" if precision else spec.lowers_precision
        return replace(spec, precision=Precision(float16, steps), precision_named=bool(precision))

    def placed(spec: BackendSpec) -> BackendSpec:
        if board and not (spec.kind.on_boards and spec.runs_on_a_device):
            raise InputError(
                f"{spec.name} runs nothing on a --board"
                + " without --delegate" * spec.kind.is_compiler
            )
        return replace(spec.with_threads(threads[0]) if threads else spec, board=board)

    library_named = bool(library or (os.environ.get("ARMNN_DELEGATE") and not board))
    backends = tuple(placed(judged(configured(spec))) for spec in specs)
    return Choice(backends, named, library_named, options, tuple(threads), board)


def _check_compile(command: str, library: str | None) -> None:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InputError(f"--compile {command!r}: {error}") from None
    if not library or "{input}" not in command or "{output}" not in command:
        raise InputError("--compile needs {input} and {output} in its command, and a --delegate")
    if not shutil.which(words[0]):
        raise InputError(f"--compile: there is no command {words[0]!r}")


def _of_armnn(names: Iterable[str]) -> set[str]:
    specs = (spec for spec in map(BackendSpec, names) if spec.is_armnn)
    return {member for spec in specs for member in spec.members}


def _switches(kind: table.Kind, options: Mapping[str, str]) -> dict[str, str]:
    ours = {key: value.lower() for key, value in options.items() if key in kind.switches}
    for key, value in ours.items():
        if value not in _SWITCHES:
            raise InputError(f"the option {key} takes 0 or 1, not {options[key]!r}")
    return {key: _SWITCHES[value] for key, value in ours.items()}
