"""The case format as a schema for pydantic's core.

pydantic would derive the same, but importing it takes a quarter of a short run.
"""

import dataclasses
import typing
from typing import Annotated, Any

from pydantic_core import CoreSchema, core_schema

from delegate.sources.cases.case_format import SuiteEntry

_SCALARS: dict[object, CoreSchema] = {
    Any: core_schema.any_schema(),
    bool: core_schema.bool_schema(),
    float: core_schema.float_schema(),
    int: core_schema.int_schema(),
    str: core_schema.str_schema(),
}


def schema_of(kind: Any) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is Annotated:
        return schema_of(arguments[0]) | dict(arguments[1:])
    if origin is list:
        return core_schema.list_schema(schema_of(arguments[0]), fail_fast=True)
    if origin is None:
        return _SCALARS.get(kind) or _entry(kind)
    choices = [schema_of(choice) for choice in arguments if choice is not type(None)]
    either = core_schema.union_schema(choices) if len(choices) > 1 else choices[0]
    return core_schema.nullable_schema(either) if type(None) in arguments else either


def _entry(entry: type) -> CoreSchema:
    fields = dataclasses.fields(entry)
    # A misspelt key would otherwise change what a case proves, without a word.
    closed = core_schema.CoreConfig(extra_fields_behavior="forbid")
    arguments = core_schema.dataclass_args_schema(entry.__name__, list(map(_field, fields)))
    names = [field.name for field in fields]
    return core_schema.dataclass_schema(entry, arguments, names, config=closed, ref=entry.__name__)


def _field(field: "dataclasses.Field[Any]") -> core_schema.DataclassField:
    schema = schema_of(field.type)
    if field.default is not dataclasses.MISSING:
        schema = core_schema.with_default_schema(schema, default=field.default)
    elif field.default_factory is not dataclasses.MISSING:
        schema = core_schema.with_default_schema(schema, default_factory=field.default_factory)
    return core_schema.dataclass_field(field.name, schema)


CASE_FILE: CoreSchema = schema_of(list[SuiteEntry])
