"""Reading a flatbuffer that may be damaged.

The generated accessors trust every offset and length. These take only each field's slot and type
from the bindings, and check all that they read against the size of the file.
"""

import functools
import mmap
import struct
from typing import Any, NamedTuple

import numpy as np

from delegate.case import Array
from delegate.model.schema import bindings

_FORMATS = {
    "Bool": "?",
    "Int8": "b",
    "Uint8": "B",
    "Int16": "h",
    "Uint16": "H",
    "Int32": "i",
    "Uint32": "I",
    "Int64": "q",
    "Uint64": "Q",
    "Float32": "f",
    "Float64": "d",
}
_VTABLE_HEADER = 4
# Reading a table costs as much time as copying this many bytes.
_TABLE_COST = 1024
_MOST_COST = 2**30


class Damaged(Exception):
    """The message completes "the file is damaged: ..."."""


class Slot(NamedTuple):
    number: int
    # A scalar's struct format, or "" for an offset.
    format: str
    default: Any
    # The size of a vector's elements. Strings and tables have none.
    element_size: int


class _Recorder:
    """Stands in for a flatbuffers builder, to learn what a generated function asks of it."""

    def __getattr__(self, method: str) -> Any:
        return lambda *arguments: setattr(self, "call", (method, *arguments))


@functools.cache
def layout(table: str) -> dict[str, Slot]:
    module, recorder, slots = bindings(table), _Recorder(), {}
    for name, add in vars(module).items():
        if name.startswith(f"{table}Add"):
            field, element_size = name.removeprefix(f"{table}Add"), 0
            if start := getattr(module, f"{table}Start{field}Vector", None):
                start(recorder, 0)
                element_size = recorder.call[1]
            add(recorder, 0)
            method, number, _, default = recorder.call
            kind = method.removeprefix("Prepend").removesuffix("Slot")
            slots[field] = Slot(number, _FORMATS.get(kind, ""), default, element_size)
    return slots


class File:
    def __init__(self, data: mmap.mmap) -> None:
        self.data = data
        self._cost = 0

    def check(self, start: int, size: int) -> None:
        if start < 0 or start + size > len(self.data):
            raise Damaged(f"it refers to data outside its {len(self.data):,} bytes")

    def spend(self, cost: int) -> None:
        """Many offsets may lead to one place, so a small file could take for ever to read."""
        self._cost += cost
        if self._cost > min(_MOST_COST, _TABLE_COST * len(self.data) // 4):
            raise Damaged("it describes far more than a model of its size can hold")

    def number(self, format: str, position: int) -> Any:
        self.check(position, struct.calcsize(format))
        return struct.unpack_from(f"<{format}", self.data, position)[0]

    def follow(self, position: int) -> int:
        return int(position + self.number("I", position))


class Table:
    def __init__(self, file: File, name: str, position: int) -> None:
        self._file, self._position, self._slots = file, position, layout(name)
        vtable = position - file.number("i", position)
        size = file.number("H", vtable)
        if size < _VTABLE_HEADER:
            raise Damaged(f"the {name} table at byte {position:,} is malformed")
        file.check(vtable, size)
        file.spend(_TABLE_COST + 16 * size)
        count = (size - _VTABLE_HEADER) // 2
        self._offsets = struct.unpack_from(f"<{count}H", file.data, vtable + _VTABLE_HEADER)

    def _place(self, field: str) -> int:
        number = self._slots[field].number
        offset = self._offsets[number] if number < len(self._offsets) else 0
        return int(offset and self._position + offset)

    def has(self, field: str) -> bool:
        return bool(self._place(field))

    @property
    def has_newer_fields(self) -> bool:
        """Whether it sets a field that was added to the schema after our bindings were made."""
        known = max((slot.number + 1 for slot in self._slots.values()), default=0)
        return any(self._offsets[known:])

    def scalar(self, field: str) -> Any:
        slot, place = self._slots[field], self._place(field)
        return self._file.number(slot.format, place) if place else slot.default

    def span(self, field: str) -> tuple[int, int]:
        """Where a vector's or a string's elements start, and their size in bytes."""
        if not (place := self._place(field)):
            return 0, 0
        vector = self._file.follow(place)
        size = self._file.number("I", vector) * (self._slots[field].element_size or 1)
        self._file.check(vector + 4, size)
        return vector + 4, size

    def raw(self, field: str) -> bytes:
        start, size = self.span(field)
        self._file.spend(size)
        return self._file.data[start : start + size]

    def array(self, field: str, kind: str = "i") -> Array:
        return np.frombuffer(self.raw(field), f"<{kind}{self._slots[field].element_size}")

    def integers(self, field: str) -> tuple[int, ...]:
        self._file.spend(32 * self.span(field)[1])
        return tuple(self.array(field).tolist())

    def table(self, field: str, name: str) -> "Table | None":
        place = self._place(field)
        return Table(self._file, name, self._file.follow(place)) if place else None

    def count(self, field: str) -> int:
        return self.span(field)[1] // 4

    def tables(self, field: str, name: str) -> list["Table"]:
        start, size = self.span(field)
        places = range(start, start + size, 4)
        return [Table(self._file, name, self._file.follow(place)) for place in places]
