"""The steps that agent.c takes, as bytes, and reading its answers."""

import enum
import math
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from delegate import limits
from delegate.backends.board.channel import Lost
from delegate.backends.plans import Offer, PlannedNode
from delegate.case import Array
from delegate.workers.trace import Stage

Step = enum.IntEnum(
    "Step",
    "OPEN HOLD STORE LOAD SIGNATURE RESIZE ALLOCATE WRITE CARRY INVOKE READ FREE CHECK_SHAPES "
    "MEASURE TIME TIME_NODES END EXIT",
    start=0,
)
_DONE, _RAISED, _PLAN, _VALUE, _NUMBERS, _TEXT = range(6)
WITH_DELEGATE, WITH_DEFAULT = 1, 2
INPUT, FILL, FILL_IF_DELEGATED = range(3)
LONGEST_LOG = 2**21
# TfLiteType, which is not the schema's TensorType.
_TYPES = {
    1: "f4",
    2: "i4",
    3: "u1",
    4: "i8",
    6: "?",
    7: "i2",
    8: "c8",
    9: "i1",
    10: "f2",
    11: "f8",
    12: "c16",
    13: "u8",
    16: "u4",
    17: "u2",
}
_MOST_NODES = 2**18
_GARBLED = "its answer is garbled"


class Message:
    """Small steps are joined, and large data is not copied."""

    def __init__(self) -> None:
        self.parts: list[bytes | memoryview] = []
        self._small = bytearray()
        # A bound on the size of the answer.
        self.most_bytes = 4 * LONGEST_LOG

    def step(self, step: int, slot: int, *numbers: int) -> None:
        self._small += struct.pack(f"<{2 + len(numbers)}I", step, slot, *numbers)

    def numbers(self, *numbers: int) -> None:
        self._small += struct.pack(f"<{len(numbers)}I", *numbers)

    def lengths(self, *lengths: int) -> None:
        self._small += struct.pack(f"<{len(lengths)}Q", *lengths)

    def texts(self, *texts: str) -> None:
        for data in (text.encode(errors="surrogateescape") for text in texts):
            self._small += struct.pack("<I", len(data)) + data

    def data(self, data: bytes | memoryview) -> None:
        if len(data) < 2**16:
            self._small += data
        else:
            self.parts += [bytes(self._small), data]
            self._small.clear()

    def ended(self, *, keep_models: bool = False, log: int = 8192) -> "Message":
        self.step(Step.END, 0, keep_models, log)
        self.parts.append(bytes(self._small))
        return self


class Failure(NamedTuple):
    stage: Stage
    message: str


@dataclass
class Answer:
    failure: Failure | None = None
    # By slot, for each subgraph that was offered to a delegate.
    offers: dict[int, list[Offer]] = field(default_factory=dict)
    values: list[Array] = field(default_factory=list)
    numbers: list[list[float]] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    # What TFLite's error reporter was told, and what was printed.
    reported: str = ""
    log: str = ""


class Reader:
    """It trusts nothing: a board may send anything. Raises Lost."""

    def __init__(self, take: Callable[[int], bytes], most_bytes: int) -> None:
        self._take, self._left = take, most_bytes
        self.answer = Answer()

    def read(self) -> Answer:
        answer = self.answer
        while (kind := self._number(_TEXT)) != _DONE:
            if kind == _RAISED:
                answer.failure = Failure(Stage(self._number(Stage.EXIT)), self._text())
            elif kind == _PLAN:
                answer.offers.setdefault(self._number(4), []).append(self._offer())
            elif kind == _VALUE:
                answer.values.append(self._value())
            elif kind == _NUMBERS:
                answer.numbers.append(self._array("<f8").tolist())
                if not all(map(math.isfinite, answer.numbers[-1])):
                    raise Lost(_GARBLED)
            else:
                answer.texts.append(self._text())
        answer.reported, answer.log = self._text(), self._text()
        return answer

    def _bytes(self, size: int) -> bytes:
        self._left -= size
        if self._left < 0:
            raise Lost(_GARBLED)
        return self._take(size)

    def _number(self, most: int) -> int:
        if (number := int.from_bytes(self._bytes(4), "little")) > most:
            raise Lost(_GARBLED)
        return number

    def _sized(self) -> bytes:
        return self._bytes(int.from_bytes(self._bytes(8), "little"))

    def _text(self) -> str:
        return self._sized().decode(errors="replace").strip()

    def _array(self, dtype: str) -> Array:
        if len(data := self._sized()) % np.dtype(dtype).itemsize:
            raise Lost(_GARBLED)
        return np.frombuffer(data, dtype)

    def _integers(self) -> tuple[int, ...]:
        return tuple(self._array("<i4").tolist())

    def _value(self) -> Array:
        dtype, shape = _TYPES.get(self._number(2**16), "u1"), self._integers()
        values = self._array(dtype)
        if len(shape) > 2 * limits.RANK or min(shape, default=0) < 0:
            raise Lost(_GARBLED)
        # A delegate may leave a shape that does not fit the data, which is then a wrong shape.
        return (
            values.reshape(shape)
            if math.prod(shape) == values.size and max(shape, default=0) < 2**30
            else values
        )

    def _offer(self) -> Offer:
        plan = []
        for _ in range(self._number(_MOST_NODES)):
            index, runner = self._number(_MOST_NODES), self._number(2)
            plan.append(
                PlannedNode(index, bool(runner), runner == 2, self._integers(), self._integers())
            )
        return Offer(plan, [self._integers() for _ in range(self._number(_MOST_NODES))])
