"""TFLite's schema, from the generated bindings in the `tflite` package."""

import functools
import importlib.machinery
import importlib.util
from typing import Any

VERSION = 3
ALIGNMENT = 16  # LiteRT warns about a constant that is aligned to less, and copies it.
NEWER = "newer than the schema that this tool has"
# Its number among the details of quantisation. It came after the bindings.
BLOCKWISE = 2


@functools.cache
def bindings(name: str) -> Any:
    """The generated module for one table or enum.

    Importing the package would load all 200 of them, which takes as long as importing a runtime.
    """
    package = importlib.util.find_spec("tflite")
    folders = package.submodule_search_locations if package else None
    spec = importlib.machinery.PathFinder.find_spec(f"tflite.{name}", folders or [])
    if spec is None or spec.loader is None:
        raise ModuleNotFoundError(f"tflite.{name}")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@functools.cache
def enum(name: str) -> dict[str, int]:
    members = vars(getattr(bindings(name), name))
    return {key: value for key, value in members.items() if not key.startswith("_")}


@functools.cache
def names(name: str) -> dict[int, str]:
    """An enum's members by their numbers."""
    return {value: key for key, value in enum(name).items()}
