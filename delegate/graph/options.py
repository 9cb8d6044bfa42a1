"""Any operator's options table, handled by reflection on the bindings."""

import functools
import inspect
import re
import struct
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from delegate.errors import InvalidCase, Unsupported
from delegate.graph import schema

# The bindings do not say which fields are enums, and these are the ones that users spell out.
_ENUMS = {
    "fused_activation_function": "ActivationFunctionType",
    "padding": "Padding",
    "mode": "MirrorPadMode",
    "in_data_type": "TensorType",
    "out_data_type": "TensorType",
    "out_type": "TensorType",
    "output_type": "TensorType",
}


class Field(NamedTuple):
    accessor: str
    add: Callable[[Any, Any], None]
    is_vector: bool


@functools.cache
def union_of(table: str) -> str:
    """Which of an operator's two options unions holds this table."""
    for union in ("BuiltinOptions", "BuiltinOptions2"):
        if table in schema.enum(union) and table != "NONE":
            return union
    raise Unsupported(f"TFLite's schema has no options table {table!r}")


@functools.cache
def fields(table: str) -> dict[str, Field]:
    """A table's fields, under their names in the schema."""
    union_of(table)
    module = schema.bindings(table)
    found = {}
    for name, add in vars(module).items():
        if name.startswith(f"{table}Add"):
            accessor = name.removeprefix(f"{table}Add")
            argument = list(inspect.signature(add).parameters)[1].rstrip("_")
            key = re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", argument)
            found[key] = Field(accessor, add, hasattr(module, f"{table}Start{accessor}Vector"))
    return found


def write(builder: Any, table: str, options: Mapping[str, Any]) -> int:
    """Add the table to a flatbuffer and return its offset."""
    known = fields(table)
    for name in options:
        if name not in known:
            raise Unsupported(f"unknown attribute {name!r}; {table} has {list(known) or 'none'}")
    module = schema.bindings(table)
    name = ""
    try:
        values = {}
        for name in sorted(options):
            values[name] = _stored(builder, name, known[name], options[name])
        getattr(module, f"{table}Start")(builder)
        for name, value in values.items():
            known[name].add(builder, value)
    except (TypeError, ValueError, KeyError, OverflowError, struct.error):
        raise InvalidCase(f"attribute {name!r} cannot be {options[name]!r}") from None
    return int(getattr(module, f"{table}End")(builder))


def _stored(builder: Any, name: str, field: Field, value: Any) -> Any:
    if field.is_vector:
        # A tuple is the common int32 vector; an array brings its own element type.
        vector = value if isinstance(value, np.ndarray) else np.array(value, np.int32)
        return builder.CreateNumpyVector(vector.reshape(-1))
    if isinstance(value, bytes):
        return builder.CreateString(value)
    return numbered(name, value)


def numbered(name: str, value: Any) -> Any:
    """An option's value as models hold it: an enum member by its number."""
    return schema.enum(_ENUMS[name])[value] if isinstance(value, str) else value


def spelled(name: str, value: Any) -> Any:
    """An option's value as cases hold it: an enum member by its name, a list as a tuple."""
    if isinstance(value, list):
        return tuple(value)
    if name not in _ENUMS:
        return value
    if isinstance(value, str):
        return value.upper()
    members = schema.enum(_ENUMS[name])
    return next((key for key, number in members.items() if number == value), value)
