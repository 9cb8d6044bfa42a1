"""Which backends there are, and what each needs in order to load."""

import os
import re
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from delegate.backends.precision import USUAL, Precision, lowers_precision
from delegate.errors import InputError
from delegate.spelling import suggestion

BUILTIN, XNNPACK, EXTERNAL = "builtin", "XNNPACK", "external"
WEBGPU = "WebGPU"
EMBEDDED = (BUILTIN, XNNPACK)
ON_CPU = ("CpuRef", "CpuAcc")
ARMNN = (*ON_CPU, "GpuAcc")
# Only some builds of Arm NN have these, so they are tried only when they are named.
ARMNN_OPTIONAL = ("EthosNAcc", "GpuFsa", "TosaRef", "VsiNpu")
NAMES = (*EMBEDDED, WEBGPU, *ARMNN, *ARMNN_OPTIONAL, EXTERNAL)
ARMNN_LIBRARY = "libarmnnDelegate.so"
THREADS_OPTION = "number-of-threads"
# Fields of LiteRT's GpuOptions.
_WEBGPU_OPTIONS = (
    *("enforce_f32", "infinite_float_capping"),
    *("constant_tensor_sharing", "allow_src_quantized_fc_conv_ops"),
)
# The lines that LiteRT prints whatever happens, its traces, and the time in front of a message.
WEBGPU_CHATTER = re.compile(
    r"^(INFO: \[\w+\.\w+:\d+\]|I\d{4} |WARNING: (Logging before|\[npu_registry|\[compiler_plugin)"
    r"|Warning: maxDynamic|└.*libLiteRtCompilerPlugin|=== Source Location|\.?/?third_party/\S+$"
    r"|\*\*\* Check failure| *@ +0x).*\n?"
    r"|^[WEF]\d{4} [\d:.]+ +\d+ \S+\] ",
    re.MULTILINE,
)
_SWITCHES = {"1": "1", "true": "1", "0": "0", "false": "0"}
# In front of any other backend of Arm NN's, so that a misspelt name is still an error.
_OTHER = "armnn:"
_SPELLINGS = {name.lower(): name for name in NAMES}


@dataclass(frozen=True)
class BackendSpec:
    name: str
    library: str | None = None
    options: Mapping[str, str] = field(default_factory=dict)
    # Arm NN opens OpenCL whichever backend is asked for, and a broken driver takes it down.
    hide_opencl: bool = False
    precision: Precision = USUAL
    # For TFLite's own kernels and XNNPACK. None leaves it to them.
    threads: int | None = None

    def with_threads(self, count: int) -> "BackendSpec":
        """Of Arm NN's backends, only CpuAcc has threads."""
        option = {THREADS_OPTION: str(count)} if "CpuAcc" in self.armnn_backends else {}
        return replace(self, threads=count, options={**self.options, **option})

    @property
    def armnn_backends(self) -> list[str]:
        """The list that Arm NN is given, in order of preference. Empty if it is not Arm NN."""
        if self.name in (*EMBEDDED, WEBGPU, EXTERNAL):
            return []
        return [member.removeprefix(_OTHER) for member in self.name.split("+")]

    @property
    def precision_flags(self) -> list[str]:
        """Those that give this backend its tolerance again."""
        is_overruled = lowers_precision(self.options) and not self.precision.float16
        return ["--precision", "float32"] * is_overruled + self.precision.flags

    @property
    def on_cpu(self) -> bool:
        """Whether it is Arm NN, and has no use for OpenCL."""
        return bool(self.armnn_backends) and set(self.armnn_backends) <= set(ON_CPU)

    @property
    def given_options(self) -> dict[str, str]:
        """The options that a user gave, without the one that the name stands for."""
        ours = "backends" if self.armnn_backends else None
        return {key: value for key, value in self.options.items() if key != ours}


@dataclass(frozen=True)
class Choice:
    """The backends that a user asked for. Only `named` ones must load."""

    backends: tuple[BackendSpec, ...]
    named: bool
    library_named: bool
    options: Mapping[str, str] = field(default_factory=dict)

    def unused_options(self, absent: Container[str]) -> str:
        """A warning, if there are options that none of the backends which are present takes."""
        taken = {key for b in self.backends if b.name not in absent for key in b.options}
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
    if len(members) > 1 and not all(BackendSpec(member).armnn_backends for member in members):
        raise InputError(f"in {word!r}, + joins only Arm NN's backends; use commas for others")
    return "+".join(dict.fromkeys(members))


def _spelt_alone(word: str) -> str:
    if word.lower() in _SPELLINGS:
        return _SPELLINGS[word.lower()]
    if other := re.fullmatch(rf"{_OTHER}(\w+)", word, re.IGNORECASE | re.ASCII):
        known = _SPELLINGS.get(other[1].lower(), "")
        return known if known in (*ARMNN, *ARMNN_OPTIONAL) else _OTHER + other[1]
    raise InputError(
        f"unknown backend {word!r}{suggestion(word, NAMES)}; choose from {', '.join(NAMES)}, "
        f"or give {_OTHER}NAME for another of Arm NN's"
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


def choose(
    names: Iterable[str],
    library: str | None,
    options: Mapping[str, str],
    precision: str | None = None,
    steps: int = 0,
) -> Choice:
    """With no `precision`, each backend gets the one that its options ask for."""
    chosen, path = canonical(names), find_library(library)
    # Arm NN's own option, as pasted from a benchmark_model command, names backends too.
    if "backends" in options and EXTERNAL not in chosen and (chosen or is_armnn(path)):
        in_options = canonical([options["backends"]])
        if chosen and _members(chosen) != _members(in_options):
            raise InputError("--backend and the delegate option 'backends' disagree; give just one")
        chosen = chosen or in_options
    named = bool(chosen)
    chosen = chosen or [*EMBEDDED, *(ARMNN if is_armnn(path) else [EXTERNAL])]

    for_gpu = _webgpu_options(options) if WEBGPU in chosen else {}
    for_library = {key: value for key, value in options.items() if key not in for_gpu}

    def backend(name: str) -> BackendSpec:
        if name in EMBEDDED:
            return BackendSpec(name)
        if name == WEBGPU:
            return BackendSpec(name, None, for_gpu)
        if name == EXTERNAL:
            return BackendSpec(name, path, for_library)
        # It goes first, so that Arm NN knows the backends when it reads their options.
        first = {"backends": ",".join(BackendSpec(name).armnn_backends)}
        return BackendSpec(name, path, first | for_library | first)

    def judged(each: BackendSpec) -> BackendSpec:
        float16 = precision == "float16" if precision else lowers_precision(each.options)
        return replace(each, precision=Precision(float16, steps))

    library_named = bool(library or os.environ.get("ARMNN_DELEGATE"))
    return Choice(tuple(map(judged, map(backend, chosen))), named, library_named, options)


def _members(names: Iterable[str]) -> set[str]:
    return {member for name in names for member in BackendSpec(name).armnn_backends}


def _webgpu_options(options: Mapping[str, str]) -> dict[str, str]:
    ours = {key: value.lower() for key, value in options.items() if key in _WEBGPU_OPTIONS}
    for key, value in ours.items():
        if value not in _SWITCHES:
            raise InputError(f"the option {key} takes 0 or 1, not {options[key]!r}")
    return {key: _SWITCHES[value] for key, value in ours.items()}
