"""The three Python packages that carry a TFLite interpreter."""

import importlib
import importlib.util
import sys
from types import ModuleType

from delegate.errors import InputError

# In order of preference: the runtime's name, its distribution, and its interpreter's module.
RUNTIMES = {
    "litert": ("ai-edge-litert", "ai_edge_litert.interpreter"),
    "tflite-runtime": ("tflite-runtime", "tflite_runtime.interpreter"),
    "tensorflow": ("tensorflow", "tensorflow.lite.python.interpreter"),
}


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
    raise InputError(f"{missing}: pip install {RUNTIMES[runtime or 'litert'][0]}")


def load(runtime: str) -> tuple[ModuleType, str]:
    """Import the interpreter's module. Also returns the runtime's version."""
    import numpy as np

    # It would import, and then every model would fail as if TFLite had rejected it.
    if runtime == "tflite-runtime" and not np.__version__.startswith("1."):
        raise InputError(f"it needs NumPy 1 and found {np.__version__}: pip install 'numpy<2'")
    module = importlib.import_module(RUNTIMES[runtime][1])
    return module, str(getattr(sys.modules[_package(runtime)], "__version__", "unknown"))
