"""Check that a TFLite delegate really ran an operator, and got it right.

The names here are the public API. Every module below is private.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from delegate.api import build_model, check_model, load_cases, run
    from delegate.case import Case, Quantisation, Tensor
    from delegate.errors import InputError
    from delegate.results.result import Result, Verdict

__all__ = [
    "Case",
    "InputError",
    "Quantisation",
    "Result",
    "Tensor",
    "Verdict",
    "build_model",
    "check_model",
    "load_cases",
    "run",
]


def __getattr__(name: str) -> object:
    # On first use, so that the command line and an idle pytest plugin do not wait for NumPy.
    if name in __all__:
        for module in ("errors", "results.result", "case", "api"):
            if found := getattr(importlib.import_module(f"{__name__}.{module}"), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
