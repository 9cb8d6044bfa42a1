"""TFLite's schema as of LiteRT 2.4, whatever runtime is installed.

`python -m tests.generated` makes schema.json from the bindings in LiteRT's wheel.
"""

import functools
import json
from pathlib import Path
from typing import Any, NamedTuple

VERSION = 3
ALIGNMENT = 16  # LiteRT warns about a constant that is aligned to less, and copies it.
REDUCED_PRECISION = b"reduced_precision_support"
NEWER = "newer than the schema that this tool has"

_ENTRIES = json.loads(Path(__file__).with_suffix(".json").read_bytes())


class Slot(NamedTuple):
    number: int
    # A scalar's struct format, or "" for an offset.
    format: str
    default: Any
    # The size of a vector's elements. Strings and tables have none.
    element_size: int


@functools.cache
def layout(table: str) -> dict[str, Slot]:
    return {field: Slot(*slot) for field, slot in _ENTRIES[table].items()}


def enum(name: str) -> dict[str, int]:
    members: dict[str, int] = _ENTRIES[name]
    return members


@functools.cache
def names(name: str) -> dict[int, str]:
    """An enum's members by their numbers."""
    return {value: key for key, value in enum(name).items()}
