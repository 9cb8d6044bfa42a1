"""A backend as the user chose it, and all that code outside this folder may ask about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from delegate.backends import table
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
        return PLAIN

    @property
    def for_reproducer(self) -> str:
        """The module of this folder that a reproducer needs a copy of, if any."""
        return self.kind.for_reproducer

    @property
    def is_armnn(self) -> bool:
        return self.kind is table.ARMNN

    @property
    def opens_opencl(self) -> bool:
        return self.kind is table.ARMNN and not self.hide_opencl

    @property
    def opens_opencl_in_vain(self) -> bool:
        return self.kind is table.ARMNN and set(self.members) <= {"CpuRef", "CpuAcc"}

    @property
    def profiling(self) -> "BackendSpec | None":
        """The same backend, set up for `Backend.time_layers`, if it can be."""
        options = {**self.options, "enable-internal-profiling": "1"}
        return replace(self, options=options) if self.kind is table.ARMNN else None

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
        return lowers_precision({**self.kind.switches, **self.options})

    @property
    def given_options(self) -> dict[str, str]:
        """The options that a user gave, without the one that the name stands for."""
        ours = "backends" if self.kind is table.ARMNN else None
        return {key: value for key, value in self.options.items() if key != ours}


# TFLite's own kernels, and what an application gets when it names no delegate.
PLAIN = BackendSpec(table.BUILTIN.names[0])
DEFAULT = BackendSpec(table.XNNPACK.names[0])
# What stands for any delegate library that is not Arm NN's.
ANY_LIBRARY = BackendSpec(table.EXTERNAL.names[0])
