"""Reading a large JSON object a piece at a time, however it is laid out."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

from delegate import limits
from delegate.errors import InputError

FILE_BYTES = 1024 * limits.MIB
ENTRY_BYTES = 2 * limits.MIB
TOO_LARGE = f"larger than the limit of {FILE_BYTES // limits.MIB:,} MiB"
_SPACE = re.compile(r"[ \t\r\n]*")
_decode = json.JSONDecoder().raw_decode


def members(file: IO[str]) -> Iterator[tuple[str, Any]]:
    """Each name and value of the object. A list comes as an iterator, good until the next name."""
    text = _Text(file)
    if not text.take("{"):
        raise InputError("not a report: it should be a JSON object, as --json writes")
    for _ in text.until("}"):
        if not isinstance(name := text.value(), str) or not text.take(":"):
            raise text.broken("expecting a name and ':'")
        if text.take("["):
            items = (text.value() for _ in text.until("]"))
            yield name, items
            for _ in items:
                pass
        else:
            yield name, text.value()
    if text.peek():
        raise text.broken("more text after the report's end")


class _Text:
    """A window on the file that always reaches ENTRY_BYTES ahead, or to the end."""

    def __init__(self, file: IO[str]) -> None:
        self._file = file
        self._window = ""
        self._at = 0
        self._lines_gone = 0
        self._size = 0
        self._ended = False

    def peek(self) -> str:
        """The next character after any white space, or "" at the end."""
        while True:
            if space := _SPACE.match(self._window, self._at):
                self._at = space.end()
            if self._ended or len(self._window) - self._at >= ENTRY_BYTES:
                return self._window[self._at : self._at + 1]
            more = self._file.read(ENTRY_BYTES)
            self._size += len(more)
            if self._size > FILE_BYTES:
                raise InputError(TOO_LARGE)
            self._lines_gone += self._window.count("\n", 0, self._at)
            self._window, self._at, self._ended = self._window[self._at :] + more, 0, not more

    def take(self, character: str) -> bool:
        found = self.peek() == character
        self._at += found
        return found

    def until(self, closing: str) -> Iterator[None]:
        """Stops before each item of a list or object."""
        if self.take(closing):
            return
        yield
        while not self.take(closing):
            if not self.take(","):
                raise self.broken(f"expecting ',' or '{closing}'")
            yield

    def value(self) -> Any:
        self.peek()
        try:
            value, self._at = _decode(self._window, self._at)
        except json.JSONDecodeError as error:
            # The decoder points at the start of a string or word that the window cuts short.
            cut = error.msg.startswith("Unterminated") or error.pos > len(self._window) - 12
            if cut and not self._ended:
                size = f"{ENTRY_BYTES // limits.MIB} MiB"
                raise InputError(
                    f"line {self._line()}: one entry is larger than the limit of {size}"
                ) from None
            self._at = error.pos
            raise self.broken(re.sub("( starting)? at$", "", error.msg).lower()) from None
        except (RecursionError, ValueError):
            raise self.broken("nested too deeply, or a number of absurd length") from None
        return value

    def broken(self, problem: str) -> InputError:
        problem = problem if self.peek() else "the file ends too soon"
        return InputError(f"line {self._line()}: broken JSON: {problem}")

    def _line(self) -> int:
        return self._lines_gone + self._window.count("\n", 0, self._at) + 1
