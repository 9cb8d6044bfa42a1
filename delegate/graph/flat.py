"""Reading a flatbuffer that may be damaged.

The generated accessors trust every offset and length. These take only each field's slot and type
from the schema, and check all that they read against the size of the file.
"""

import functools
import mmap
import struct
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from delegate.case import Array
from delegate.graph.schema import Slot, layout

_STRUCTS = {format: struct.Struct(f"<{format}") for format in "?bBhHiIqQfd"}
_VTABLE_HEADER = 4
# Reading a table costs as much time as copying this many bytes.
_TABLE_COST = 1024
_MOST_COST = 2**30


# A table's name in TFLite's schema, or the fields of one from another.
Kind: TypeAlias = str | Mapping[str, Slot]


def fields(**slots: tuple[int, str]) -> dict[str, Slot]:
    """Each with its number, and a scalar's format, `*` for a list of words or "" for the rest."""
    return {
        name: Slot(number, kind.strip("*"), 0, 4 * (kind == "*"))
        for name, (number, kind) in slots.items()
    }


class Damaged(Exception):
    """The message completes "the file is damaged: ..."."""


@functools.lru_cache(maxsize=256)
def _fields(slots: tuple[tuple[str, int], ...], vtable: bytes) -> tuple[dict[str, int], bool]:
    """The offset of each known field that is set, and whether any other is."""
    offsets = dict(enumerate(memoryview(vtable).cast("H")))
    known = {field: offsets.pop(number, 0) for field, number in slots}
    newest = max((number for _, number in slots), default=-1)
    has_newer = any(offset for number, offset in offsets.items() if number > newest)
    return {field: offset for field, offset in known.items() if offset}, has_newer


def _numbered(slots: Mapping[str, Slot]) -> tuple[tuple[str, int], ...]:
    return tuple((field, slot.number) for field, slot in slots.items())


@functools.cache
def _numbers(table: str) -> tuple[tuple[str, int], ...]:
    return _numbered(layout(table))


class File:
    def __init__(self, data: mmap.mmap | bytes) -> None:
        self.data = data
        self._size = len(data)
        self._budget = min(_MOST_COST, _TABLE_COST * len(data) // 4)

    def check(self, start: int, size: int) -> None:
        if start < 0 or start + size > self._size:
            raise self._beyond_the_end()

    def _beyond_the_end(self) -> Damaged:
        return Damaged(f"it refers to data outside its {self._size:,} bytes")

    def spend(self, cost: int) -> None:
        """Many offsets may lead to one place, so a small file could take for ever to read."""
        self._budget -= cost
        if self._budget < 0:
            raise Damaged("it describes far more than a model of its size can hold")

    def number(self, format: str, position: int) -> Any:
        try:
            return _STRUCTS[format].unpack_from(self.data, position)[0]
        except (struct.error, OverflowError):
            raise self._beyond_the_end() from None

    def follow(self, position: int) -> int:
        return int(position + self.number("I", position))


class Table:
    def __init__(self, file: File, kind: Kind, position: int) -> None:
        name, slots = (kind, layout(kind)) if isinstance(kind, str) else ("metadata", kind)
        self._file, self.position, self._slots = file, position, slots
        vtable = position - file.number("i", position)
        file.check(vtable, _VTABLE_HEADER)
        size = file.number("H", vtable)
        if size < _VTABLE_HEADER or size % 2:
            raise Damaged(f"the {name} table at byte {position:,} is malformed")
        file.check(vtable, size)
        file.spend(_TABLE_COST + 16 * size)
        # Newer fields are those added to the schema after ours was taken.
        self._offsets, self.has_newer_fields = _fields(
            _numbers(kind) if isinstance(kind, str) else _numbered(slots),
            file.data[vtable + _VTABLE_HEADER : vtable + size],
        )

    def has(self, field: str) -> bool:
        return field in self._offsets

    def place(self, field: str) -> int:
        return self.position + self._offsets[field]

    def scalar(self, field: str) -> Any:
        slot, offset = self._slots[field], self._offsets.get(field)
        return self._file.number(slot.format, self.position + offset) if offset else slot.default

    def span(self, field: str) -> tuple[int, int]:
        """Where a vector's or a string's elements start, and their size in bytes."""
        if not (offset := self._offsets.get(field)):
            return 0, 0
        vector = self._file.follow(self.position + offset)
        size = self._file.number("I", vector) * (self._slots[field].element_size or 1)
        self._file.check(vector + 4, size)
        return vector + 4, size

    def raw(self, field: str, cost_of_a_byte: int = 1) -> bytes:
        start, size = self.span(field)
        self._file.spend(size * cost_of_a_byte)
        return self._file.data[start : start + size]

    def array(self, field: str, kind: str = "i") -> Array:
        return np.frombuffer(self.raw(field), f"<{kind}{self._slots[field].element_size}")

    def integers(self, field: str) -> tuple[int, ...]:
        return tuple(memoryview(self.raw(field, cost_of_a_byte=32)).cast("i"))

    def table(self, field: str, kind: Kind) -> "Table | None":
        if not (offset := self._offsets.get(field)):
            return None
        return Table(self._file, kind, self._file.follow(self.position + offset))

    def count(self, field: str) -> int:
        return self.span(field)[1] // 4

    def tables(self, field: str, kind: Kind) -> list["Table"]:
        start, size = self.span(field)
        places = range(start, start + size, 4)
        return [Table(self._file, kind, self._file.follow(place)) for place in places]
