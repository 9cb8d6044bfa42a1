"""A backend as the user chose it, and all that code outside this folder may ask about it."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from delegate.backends import npu_options, table
from delegate.backends.board.address import Board
from delegate.backends.environment import Environment
from delegate.backends.precision import USUAL, Precision, lowers_precision
from delegate.backends.table import Kind

THREADS_OPTION = "number-of-threads"
# In front of any other backend of Arm NN's, so that a misspelt name is still an error.
OTHER_OF_ARMNN = "armnn:"
_KINDS = {name: kind for kind in table.KINDS for name in kind.names}


@dataclass(frozen=True)
class BackendSpec:
    name: str
    library: str | None = None
    options: Mapping[str, str] = field(default_factory=dict)
    # Arm NN opens OpenCL whichever backend is asked for, and a broken driver takes it down.
    hide_opencl: bool = False
    precision: Precision = USUAL
    # The user gave --precision, so neither its options nor a model have a say.
    precision_named: bool = False
    # For TFLite's own kernels and XNNPACK. None leaves it to them.
    threads: int | None = None
    # The user's options for a cache of compiled graphs. Only `caching` passes them on: some
    # delegates keep one graph there, and load it for whatever model comes next.
    cache_options: Mapping[str, str] = field(default_factory=dict)
    # Where it runs, if not on this machine.
    board: Board | None = None
    # A vendor's compiler, which each model goes through before the delegate gets it.
    compile: str = ""
    # Once it is loaded: a folder on this machine that lasts as long as the run.
    scratch: str = ""

    @property
    def kind(self) -> Kind:
        """For this folder alone. Only Arm NN's backends can be joined, or have other names."""
        return _KINDS.get(self.name, table.ARMNN)

    @property
    def is_plain(self) -> bool:
        """TFLite's own kernels, with no delegate."""
        return self.kind is table.BUILTIN

    @property
    def is_embedded(self) -> bool:
        """It is a part of the runtime, and holds no device."""
        return self.kind.embedded

    @property
    def members(self) -> list[str]:
        """The backends that its name joins, in order of preference. Most names are just one."""
        return [member.removeprefix(OTHER_OF_ARMNN) for member in self.name.split("+")]

    @property
    def on_gpu(self) -> bool:
        return any(member in self.kind.gpus for member in self.members)

    @property
    def control(self) -> "BackendSpec":
        """Its runtime with no delegate."""
        return replace(PLAIN, board=self.board)

    @property
    def compiles(self) -> bool:
        """It compiles a model for one size, and has no regard for a pin."""
        return self.kind.compiles or bool(self.compile)

    @property
    def runs_on_a_device(self) -> bool:
        """As an application would have it. Otherwise it is simulated, or only compiles."""
        return not self.kind.simulated and bool(self.library or not self.kind.is_compiler)

    @property
    def settings(self) -> dict[str, str]:
        """Those of its options that are not for a delegate library."""
        return {k: v for k, v in self.options.items() if re.fullmatch(self.kind.settings, k)}

    @property
    def behind_compiler(self) -> "BackendSpec":
        """What runs the compiled model."""
        options = {key: value for key, value in self.options.items() if key not in self.settings}
        name = ANY_LIBRARY.name if self.kind.is_compiler else self.name
        return replace(self, name=name, options=options, compile="")

    @property
    def compile_command(self) -> list[str]:
        """For a reproducer. `{output}` is `{folder}/model_vela.tflite`."""
        if not self.kind.is_compiler:
            return shlex.split(self.compile)
        flags = (word for key, value in self.settings.items() for word in (f"--{key}", value))
        return [
            "vela",
            "{input}",
            "--accelerator-config",
            self.name.lower(),
            "--output-dir",
            "{folder}",
            *flags,
        ]

    @property
    def for_reproducer(self) -> str:
        """The module of this folder that a reproducer needs a copy of, if any."""
        return self.kind.for_reproducer

    @property
    def options_for_reproducer(self) -> dict[str, str]:
        if self.kind is table.NPU:
            return npu_options.completed(self.options)
        return dict(self.behind_compiler.options)

    @property
    def is_armnn(self) -> bool:
        return self.kind is table.ARMNN

    def releases(self, facts: Environment) -> list[str]:
        """Of the software in which its own faults lie."""
        if self.compiles:
            return re.split("[;,] ", facts.compiler)
        return [
            facts.armnn_release if self.is_armnn else f"{facts.runtime} {facts.runtime_version}"
        ]

    def libraries(self, facts: Environment) -> dict[str, str]:
        """For a bug report: the release of each that it stands on, or "" where none tells."""
        if not (self.library and (self.is_armnn or facts.armnn_release)):
            return {}
        return {"Arm NN": facts.armnn_release, "Compute Library": facts.compute_library}

    @property
    def opens_opencl(self) -> bool:
        return self.is_armnn and not self.hide_opencl

    @property
    def opens_opencl_in_vain(self) -> bool:
        return self.is_armnn and set(self.members) <= {"CpuRef", "CpuAcc"}

    @property
    def profiling(self) -> "BackendSpec | None":
        """The same backend, set up for `Backend.time_layers`, if it can be."""
        options = {**self.options, "enable-internal-profiling": "1"}
        return replace(self, options=options) if self.is_armnn else None

    @property
    def has_own_threads(self) -> bool:
        """It takes every core unless it is told otherwise."""
        return "CpuAcc" in self.members and THREADS_OPTION not in self.options

    def caching(self, folder: str, *, stores: bool) -> "tuple[BackendSpec, list[str]]":
        """With its cache in this folder, and the files that must be there before it stores."""
        options = {
            key: value if is_switch(value) else folder if "dir" in key.lower() else f"{folder}/{n}"
            for n, (key, value) in enumerate(self.cache_options.items())
        }
        files = []
        if self.is_armnn:
            options["save-cached-network"] = str(int(stores))
            files = [value for value in options.values() if value.startswith(f"{folder}/")]
        return replace(self, options={**self.options, **options}, cache_options={}), files

    def with_threads(self, count: int) -> "BackendSpec":
        """Of Arm NN's backends, only CpuAcc has threads."""
        option = {THREADS_OPTION: str(count)} if "CpuAcc" in self.members else {}
        return replace(self, threads=count, options={**self.options, **option})

    @property
    def precision_flags(self) -> list[str]:
        """Those that give this backend its tolerance again."""
        is_overruled = self.precision_named and not self.precision.float16
        return ["--precision", "float32"] * is_overruled + self.precision.flags

    @property
    def lowers_precision(self) -> bool:
        if self.kind is table.NPU:  # NPUs have no float32, but a CPU in the place of one has.
            return not npu_options.is_on_cpu(npu_options.completed(self.options))
        return lowers_precision({**self.kind.switches, **self.options})

    @property
    def given_options(self) -> dict[str, str]:
        """The options that a user gave, without the one that the name stands for."""
        ours = "backends" if self.is_armnn else None
        options = {**self.options, **self.cache_options}
        return {key: value for key, value in options.items() if key != ours}


def is_switch(value: str) -> bool:
    return bool(re.fullmatch(r"\d*|true|false|yes|no|on|off", value, re.IGNORECASE))


# TFLite's own kernels, and what an application gets when it names no delegate.
PLAIN = BackendSpec(table.BUILTIN.names[0])
DEFAULT = BackendSpec(table.XNNPACK.names[0])
# What stands for any delegate library that is not Arm NN's.
ANY_LIBRARY = BackendSpec(table.EXTERNAL.names[0])
