"""Any operator's options table, handled as the schema describes it."""

import functools
import re
import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from delegate.errors import InvalidCase, Unsupported
from delegate.graph import schema
from delegate.graph.schema import layout
from delegate.spelling import suggestion

# schema.json does not say which fields are enums. These are the ones that users spell out.
_ENUMS = {
    "fused_activation_function": "ActivationFunctionType",
    "padding": "Padding",
    "mode": "MirrorPadMode",
    "in_data_type": "TensorType",
    "out_data_type": "TensorType",
    "out_type": "TensorType",
    "output_type": "TensorType",
}
# Tables that are not named after their operators.
_SHARED_TABLES = {
    "Conv3DOptions": "CONV_3D_TRANSPOSE",
    "L2NormOptions": "L2_NORMALIZATION",
    "Pool2DOptions": "AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D",
    "RandomOptions": "MULTINOMIAL RANDOM_STANDARD_NORMAL RANDOM_UNIFORM",
    "ReducerOptions": "MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM",
    "SequenceRNNOptions": "UNIDIRECTIONAL_SEQUENCE_RNN",
}
_UNIONS = ("BuiltinOptions", "BuiltinOptions2")


class Field(NamedTuple):
    accessor: str
    is_vector: bool


@functools.cache
def union_of(table: str) -> str:
    """Which of an operator's two options unions holds this table."""
    for union in _UNIONS:
        if table in schema.enum(union) and table != "NONE":
            return union
    hint = suggestion(table, _tables())
    raise Unsupported(f"TFLite's schema has no options table {table!r}{hint}")


def _tables() -> list[str]:
    return [table for union in _UNIONS for table in schema.enum(union) if table != "NONE"]


@functools.cache
def table_of(operator: str) -> str | None:
    """The table that holds an operator's options, if it has any."""
    own = f"{operator.replace('_', '')}options".lower()
    for table in _tables():
        if table.lower() == own or operator in _SHARED_TABLES.get(table, "").split():
            return table
    return None


@functools.cache
def fields(table: str) -> dict[str, Field]:
    """A table's fields, under their names in the schema."""
    union_of(table)
    return {
        re.sub("(?<!^)(?=[A-Z])", "_", accessor).lower(): Field(accessor, bool(slot.element_size))
        for accessor, slot in layout(table).items()
    }


@functools.cache
def naming_subgraphs(table: str | None) -> dict[str, Any]:
    """The fields that hold the numbers of subgraphs, with their defaults."""
    return {
        name: () if field.is_vector else 0
        for name, field in (fields(table) if table else {}).items()
        if "subgraph" in name or name == "called_computations"
    }


def stored(operator: str, table: str | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options as a model holds them, under the names of the schema's slots."""
    known, values = fields(table) if table else {}, {}
    for name, value in sorted(options.items()):
        if name not in known:
            has, hint = ", ".join(known) or "none", suggestion(name, known)
            raise Unsupported(f"unknown attribute {name!r}{hint}; {operator} has {has}")
        accessor, is_vector = known[name]
        try:
            values[accessor] = _stored(name, value, is_vector, layout(table)[accessor].format)
        except (TypeError, ValueError, KeyError, OverflowError, struct.error):
            members = schema.enum(_ENUMS[name]) if name in _ENUMS else ()
            hint = suggestion(str(value), members)
            raise InvalidCase(f"attribute {name!r} cannot be {value!r}{hint}") from None
    return values


def _stored(name: str, value: Any, is_vector: bool, format: str) -> Any:
    if is_vector:
        # A tuple is the common int32 vector; an array brings its own element type.
        return np.ravel(value if isinstance(value, np.ndarray) else np.array(value, np.int32))
    if not format:
        return bytes(memoryview(value))
    number = schema.enum(_ENUMS[name])[value] if isinstance(value, str) else value
    struct.pack(f"<{format}", number)  # Only to see that it fits.
    return number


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
