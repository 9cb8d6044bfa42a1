"""All that is known about each operator: one entry in a module of `families/`."""

import functools
import importlib
import pkgutil

from delegate.operators import families
from delegate.operators.entry import Operator
from delegate.operators.onnx.lowering import OnnxMapping

# These never look at their operand's data, so TFLite answers them before invoke.
READ_ONLY_SHAPES = frozenset({"RANK", "SHAPE"})


@functools.cache
def registry() -> dict[str, Operator]:
    """Every operator under its TFLite name, in alphabetical order."""
    entries = [
        entry
        for family in pkgutil.iter_modules(families.__path__, f"{families.__name__}.")
        for entry in importlib.import_module(family.name).OPERATORS
    ]
    return {entry.name: entry for entry in sorted(entries, key=lambda entry: entry.name)}


@functools.cache
def onnx_mappings(name: str) -> list[tuple[Operator, OnnxMapping]]:
    """The operators that an ONNX operator, in any letter case, may become."""
    return [
        (entry, mapping)
        for entry in registry().values()
        for mapping in entry.onnx
        if mapping.operator.lower() == name.lower()
    ]
