"""Results on disk as they are known, so that a run can go on where it died.

A journal has one JSON object on each line. docs/reference/formats.md describes them.
"""

import dataclasses
import fcntl
import functools
import itertools
import json
import os
import threading
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any, TypeAlias

from delegate.backends.environment import Environment
from delegate.errors import InputError
from delegate.files import naming
from delegate.results.result import stored_fields

FORMAT = 1
START = b'{"journal":'
Key: TypeAlias = tuple[str, str]  # A backend and an id.

_SYNC_SECONDS = 0.5
_LONGEST_LINE = 2**24
_encode = json.JSONEncoder(default=stored_fields, allow_nan=False).encode


def _line(entry: Mapping[str, object]) -> bytes:
    return f"{_encode(entry)}\n".encode()


def entries(file: IO[bytes]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each whole line, and where it starts. The file is left at the end of the last of them."""
    number = place = 0
    while (line := file.readline(_LONGEST_LINE)).endswith(b"\n"):
        number, place = number + 1, place + len(line)
        if not line.strip() or b"\0" in line:  # A reset can leave a block that was never written.
            continue
        try:
            entry = json.loads(line)
        except (ValueError, RecursionError):
            entry = None
        if not isinstance(entry, dict):
            if not file.read(1):
                break
            raise InputError(f"line {number}: the journal is damaged; delete that line")
        if entry.get("journal", FORMAT) != FORMAT:
            raise InputError(f"a journal of format {entry['journal']!r}; upgrade delegate-check")
        yield place - len(line), entry
    if len(line) == _LONGEST_LINE:
        raise InputError(f"line {number + 1}: the journal is damaged; delete that line")
    if line and file.seekable():
        file.seek(-len(line), os.SEEK_CUR)


def note_running(path: Path, key: Key, *, sync: bool) -> None:
    """The process that runs a test says so itself: only that is sure to come first."""
    with naming(path, "write"):
        os.write(file := _appending(path), _line({"running": key, "process": os.getpid()}))
        if sync:
            os.fsync(file)


@functools.cache
def _appending(path: Path) -> int:
    return os.open(path, os.O_WRONLY | os.O_APPEND)


class Journal:
    """`run` is all that decides the results. Any thread may add to it."""

    def __init__(self, path: Path, run: Mapping[str, object], environment: Environment) -> None:
        self.path = path.absolute()
        self._environment = environment
        self._places: dict[Key, int] = {}
        # How many times the run has died while each unfinished test was running.
        self.deaths: Counter[Key] = Counter()
        self.has_died = False
        self._reading = threading.Lock()
        self._closed = threading.Event()
        with naming(path, "write"):
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.exists() and not path.is_file():
                raise InputError(f"{path}: a journal must be a regular file")
            self._open(json.loads(_encode(run)))
            self._earlier = path.open("rb")  # Appending moves the other one's position.
        self.note({"journal": FORMAT, "run": run, "environment": environment})
        self._syncing = threading.Thread(target=self._sync_until_closed, daemon=True)
        self._syncing.start()

    def _open(self, run: Mapping[str, object]) -> None:
        self._file = self.path.open("a+b")
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not self._is_finished():
                return self._read(run)
        except (InputError, BlockingIOError) as error:
            self._file.close()
            problem = error if isinstance(error, InputError) else "another run is using it"
            raise InputError(f"{self.path}: {problem}") from None
        # Its results say nothing of the board as it is now.
        with self._file:
            target = self.path.resolve()
            names = (Path(f"{target}.{number}") for number in itertools.count(1))
            aside = target.rename(next(itertools.filterfalse(os.path.lexists, names)))
        self._environment.warn(
            f"{self.path.name} was of a finished run, and is kept as {aside.name}; "
            "everything was tested afresh"
        )
        return self._open(run)

    def _is_finished(self) -> bool:
        self._file.seek(0)
        if not START.startswith(self._file.read(len(START))):
            raise InputError("it is not a journal; name a new file")
        self._file.seek(0)
        last = deque(entries(self._file), maxlen=1)
        return any(entry.get("finished") is True for _, entry in last)

    def _read(self, run: Mapping[str, object]) -> None:
        self._file.seek(0)
        running: dict[object, Key] = {}
        for place, entry in entries(self._file):
            try:
                if "journal" in entry:
                    _require_same(entry["run"], run)
                    self.deaths.update(set(running.values()))
                    running, self.has_died = {}, True
                elif "running" in entry:
                    running[entry["process"]] = (entry["running"][0], entry["running"][1])
                elif "result" in entry:
                    self._places[entry["result"]["backend"], entry["result"]["id"]] = place
                elif "done" in entry:
                    running.pop(entry["done"], None)
                elif "finished" in entry:
                    running, self.has_died = {}, False
            except (LookupError, TypeError, AttributeError):
                raise InputError(f"the journal is damaged at byte {place:,}") from None
        self.deaths.update(set(running.values()))
        for key in self.deaths.keys() & self._places.keys():
            del self.deaths[key]
        self._file.truncate()

    def result(self, key: Key) -> Any:
        """What an earlier run found, as it is stored, or None."""
        if (place := self._places.get(key)) is None:
            return None
        with self._reading:
            self._earlier.seek(place)
            return json.loads(self._earlier.readline())["result"]

    def note(self, entry: Mapping[str, object]) -> None:
        with naming(self.path, "write"):
            line = _line(entry)
            while line:  # On a full disk, the second write raises.
                line = line[os.write(self._file.fileno(), line) :]

    def sync(self) -> None:
        with naming(self.path, "write"):
            os.fsync(self._file.fileno())

    def _sync_until_closed(self) -> None:
        folder = os.open(self.path.resolve().parent, os.O_RDONLY)
        os.fsync(folder)  # Or a reset could lose the file's name.
        os.close(folder)
        while not self._closed.wait(_SYNC_SECONDS):
            os.fsync(self._file.fileno())

    def close(self, *, in_order: bool) -> None:
        """`in_order`: it finished or was asked to stop, so the running tests are not to blame."""
        self._closed.set()
        self._syncing.join()
        with self._file, self._earlier:
            if in_order:
                facts = dataclasses.asdict(self._environment)
                self.note({"finished": not self._environment.interrupted, "environment": facts})
            self.sync()


def _require_same(theirs: Mapping[str, object], ours: Mapping[str, object]) -> None:
    for name in {**ours, **theirs}:
        if theirs.get(name) != ours.get(name):
            values = (str(each.get(name) or "none")[:200] for each in (theirs, ours))
            raise InputError(
                "it is the journal of another run: {} was {}, and is now {}; "
                "name a new file, or delete this one".format(name, *values)
            )
