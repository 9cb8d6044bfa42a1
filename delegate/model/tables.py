"""Writing the schema's tables, for the builder and for pieces of a user's model."""

from collections.abc import Mapping, Sequence
from typing import Any

import flatbuffers
import numpy as np

from delegate.model import options as option_tables
from delegate.model.schema import bindings, enum

ALIGNMENT = 16  # LiteRT warns about a constant that is aligned to less, and copies it.
_SCHEMA_VERSION = 3
_OFFSET_SIZE = 4


class TableWriter:
    def __init__(self, size: int = 1024) -> None:
        self.builder = flatbuffers.Builder(size)
        # Each field of the last table, as a distance from the end: flatbuffers grow backwards.
        self.written: dict[str, int] = {}

    def table(self, name: str, **fields: int) -> int:
        module = bindings(name)
        getattr(module, f"{name}Start")(self.builder)
        for field, value in fields.items():
            getattr(module, f"{name}Add{field}")(self.builder, value)
            self.written[field] = self.builder.Offset()
        return int(getattr(module, f"{name}End")(self.builder))

    def integers(self, values: Sequence[int]) -> int:
        return int(self.builder.CreateNumpyVector(np.array(values, np.int32)))

    def tables(self, offsets: Sequence[int]) -> int:
        self.builder.StartVector(_OFFSET_SIZE, len(offsets), _OFFSET_SIZE)
        for offset in reversed(offsets):
            self.builder.PrependUOffsetTRelative(offset)
        return int(self.builder.EndVector())

    def options(self, table: str, values: Mapping[str, Any]) -> dict[str, int]:
        """The fields of a node that carry its options."""
        union = option_tables.union_of(table)
        offset = option_tables.write(self.builder, table, values)
        return {union: offset, f"{union}Type": enum(union)[table]}

    def operator_code(self, code: int, version: int, **more: int) -> int:
        deprecated = min(code, enum("BuiltinOperator")["PLACEHOLDER_FOR_GREATER_OP_CODES"])
        return self.table(
            "OperatorCode",
            BuiltinCode=code,
            Version=version,
            DeprecatedBuiltinCode=deprecated,
            **more,
        )

    def model(self, operator_codes: Sequence[int], subgraph: int, buffers: Sequence[int]) -> bytes:
        model = self.table(
            "Model",
            Version=_SCHEMA_VERSION,
            OperatorCodes=self.tables(operator_codes),
            Subgraphs=self.tables([subgraph]),
            Buffers=self.tables(buffers),
        )
        self.builder.Finish(model, file_identifier=b"TFL3")
        return bytes(memoryview(self.builder.Bytes)[self.builder.Head() :])
