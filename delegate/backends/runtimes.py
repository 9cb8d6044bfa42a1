"""The three Python packages that carry a TFLite interpreter, and where each is installed."""

import importlib
import importlib.util
import site
import sys
import warnings
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from delegate.errors import InputError

# In order of preference: the runtime's name, its distribution, and its interpreter's module.
RUNTIMES = {
    "litert": ("ai-edge-litert", "ai_edge_litert.interpreter"),
    "tflite-runtime": ("tflite-runtime", "tflite_runtime.interpreter"),
    "tensorflow": ("tensorflow", "tensorflow.lite.python.interpreter"),
}
NEEDS_NUMPY_1 = "it needs NumPy 1"
SEE_DOCTOR = "; see delegate-check doctor"
# A model with no operator, and one float32[1] that is both its input and its output.
EMPTY_MODEL = bytes.fromhex(
    "1800000054464c3300000e001400100004000c00000008000e000000480000000c00000018000000030000000100"
    "000008000000040004000400000001000000100000000c00140010000c00080004000c0000001000000028000000"
    "240000000800000000000000010000000c0000000000060008000400060000000c00000001000000000000000100"
    "000001000000"
)
# A float32 ADD of an input to itself, which nearly any backend takes.
ONE_ADD = bytes.fromhex(
    "1800000054464c3300000e001400040008000c00000010000e000000030000000c00000038000000a40100000100"
    "0000100000000c001000080000000c0004000c000000000000000000000001000000000000000000000000000000"
    "01000000100000000c001400040008000c0010000c00000018000000c4000000d0000000dc000000000000000000"
    "000002000000200000006c000000000016000f0008000c000000040000000d00000000000e001600000018000000"
    "24000000000001000000000000000000000000000200000074300000000000000000000001000000040000000000"
    "0000000016000f0008000c000000040000000d00000000000e001600000018000000240000000000010000000000"
    "00000000000000000200000074310000000000000000000001000000040000000000000000000000010000000000"
    "000000000000000000000100000001000000000000000000000001000000180000000000000000000e0018000400"
    "08000c00100014000e000000000000001c000000280000000b000000340000000000000000000000000000000200"
    "00000000000000000000000000000100000001000000000000000000000004000400040000000000000000000000"
    "01000000080000000400040004000000"
)


class Installation(NamedTuple):
    runtime: str
    folder: Path

    def __str__(self) -> str:
        return f"{self.runtime} in {self.folder}"

    @property
    def is_the_systems(self) -> bool:
        """Whether it is outside this virtual environment and the user's own packages."""
        private = [site.getuserbase(), *([sys.prefix] if sys.prefix != sys.base_prefix else [])]
        return not any(self.folder.is_relative_to(Path(root, "lib").resolve()) for root in private)


def _package(runtime: str) -> str:
    return RUNTIMES[runtime][1].partition(".")[0]


def installed() -> list[str]:
    return [runtime for runtime in RUNTIMES if importlib.util.find_spec(_package(runtime))]


def choose(runtime: str | None) -> str:
    """The runtime to use, found without importing it."""
    if runtime is not None and runtime not in RUNTIMES:
        raise InputError(f"unknown runtime {runtime!r}; choose from {', '.join(RUNTIMES)}")
    for candidate in [runtime] if runtime else RUNTIMES:
        if importlib.util.find_spec(_package(candidate)):
            return candidate
    missing = f"the runtime {runtime} is not installed" if runtime else "no runtime is installed"
    raise InputError(missing, remedy="delegate-check doctor says how to get one")


def locate(runtime: str) -> Installation:
    """The copy of an installed runtime that an import takes."""
    spec = importlib.util.find_spec(_package(runtime))
    folders = (spec and spec.submodule_search_locations) or [""]
    return Installation(runtime, Path(next(iter(folders))).resolve())


def installations() -> list[Installation]:
    """Every copy on the import path, and those of the system that a virtual environment hides."""
    hidden = site.getsitepackages([sys.base_prefix])
    found = (
        Installation(runtime, Path(root, _package(runtime)).resolve())
        for runtime, (_, module) in RUNTIMES.items()
        # Many a PC has TensorFlow, and no board's delegate is built for that.
        for root in sys.path + hidden * (runtime != "tensorflow")
        if any(Path(root).glob(module.replace(".", "/") + ".py*"))
    )
    return list(dict.fromkeys(found))


def doubt(runtime: str, *, named: bool) -> tuple[str, str] | None:
    """Why this may not be the runtime that applications use, and what to do about that."""
    taken = locate(runtime)
    systems = [copy for copy in installations() if copy != taken and copy.is_the_systems]
    importable = [c.runtime for c in systems if c.runtime != runtime and c == locate(c.runtime)]
    flag = " or ".join(f"--runtime {name}" for name in importable)
    if systems and not taken.is_the_systems:
        return (
            f"the runtime is {taken}, not the system's {systems[0]}",
            f"a vendor's delegate is built for the system's: give {flag}, or use tools/install"
            if flag
            else "a vendor's delegate is built for the system's: install with tools/install",
        )
    if importable and not named:
        return (
            f"the system has several runtimes, and {taken} was taken",
            f"if your application uses another, give {flag}",
        )
    return None


def load(runtime: str) -> tuple[ModuleType, str]:
    """Import the interpreter's module, and try it. Also returns the runtime's version."""
    import numpy as np

    try:
        module = importlib.import_module(RUNTIMES[runtime][1])
        # One that was built for another NumPy imports, and then fails on every model.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            resolver = module.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
            interpreter = module.Interpreter(
                model_content=EMPTY_MODEL, experimental_op_resolver_type=resolver
            )
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, np.ones(1, np.float32))
    except (SystemError, ImportError) as error:
        cause = str(error.__cause__ or error)
        if "multiarray" in cause and not np.__version__.startswith("1."):
            cause = f"{NEEDS_NUMPY_1} and found {np.__version__}{SEE_DOCTOR}"
        raise InputError(cause) from None
    return module, str(getattr(sys.modules[_package(runtime)], "__version__", "unknown"))
