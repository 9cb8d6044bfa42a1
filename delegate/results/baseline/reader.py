"""Known results: sorted `id,backend,verdict` lines for all that is not `pass`."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from delegate.backends import choice as backends
from delegate.errors import InputError
from delegate.files import read_text
from delegate.results.baseline import case_sets
from delegate.results.result import Result, Verdict

Key = tuple[str, str]  # A case's id in lower case, and a backend.

# A comment, so that releases which do not know of it can still read the file.
_COVERS = re.compile(r'[\s"]*#\s*covers\s+([^\s,]+?)\s*:\s*case\s+set\s+(\d{1,9})[\s",]*', re.I)
_MOST_NEW_FAILURES = 20


class Line(NamedTuple):
    id: str
    backend: str
    verdict: Verdict
    number: int = 0
    comment: str = ""

    def __str__(self) -> str:
        return f"{self.id},{self.backend},{self.verdict}"


class Change(NamedTuple):
    id: str
    backend: str
    before: Verdict
    after: Verdict

    def __str__(self) -> str:
        return f"{self.id} on {self.backend}: {self.before} -> {self.after}"


def key(item: Result | Line) -> Key:
    return item.id.lower(), item.backend


def _backend(name: str, path: Path, number: int) -> str:
    try:
        return backends.canonical([name])[0]
    except InputError as error:
        raise InputError(f"{path}: line {number}: {error}") from None


def _lines(path: Path, numbered: Iterable[tuple[int, str]]) -> Iterator[Line]:
    """Each line carries the comment above its group, which ends at a blank line."""
    comment, in_group = "", False
    for number, raw in numbered:
        text, *remark = re.split(r"(?:^|\s)#", raw.strip(), maxsplit=1)
        if not text.strip(", \t"):
            comment = f"{'' if in_group else comment}#{remark[0]}\n" if remark else ""
            in_group = False
            continue
        in_group = True
        fields = [field.strip().strip('"') for field in text.rstrip(", \t").split(",")]
        if [field.lower() for field in fields] == ["id", "backend", "verdict"]:
            continue
        place = f"{path}: line {number}"
        if len(fields) != 3:
            raise InputError(f"{place}: expected id,backend,verdict but found {raw.strip()[:80]!r}")
        if fields[2].lower() not in list(Verdict):
            raise InputError(
                f"{place}: unknown verdict {fields[2]!r}; use one of {', '.join(Verdict)}"
            )
        backend = _backend(fields[1], path, number)
        own_comment = f"{comment}#{remark[0]}\n" if remark else comment
        yield Line(fields[0], backend, Verdict(fields[2].lower()), number, own_comment)


class Baseline:
    """Compares results with a file as they arrive."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.changes: list[Change] = []
        # The verdicts of cases that are newer than the file, and the first failures among them.
        self.new: Counter[Verdict] = Counter()
        self.new_failures: list[Line] = []
        self.lines: dict[Key, Line] = {}
        # The backends that ran when it was written, each with the latest set of cases it knows.
        self.covers: dict[str, int] = {}
        numbered = []
        for number, text in enumerate(read_text(path).splitlines(), 1):
            if found := _COVERS.fullmatch(text):
                self.covers[_backend(found[1], path, number)] = int(found[2])
            else:
                numbered.append((number, text))
        # Comments at the top that a blank line sets apart are about the whole file.
        found = re.match(r"(#.*\n)+(?=\n|\Z)", "".join(f"{text}\n" for _, text in numbered))
        self.heading = found[0] if found else ""
        self._latest = max(self.covers.values(), default=case_sets.FIRST)
        for line in _lines(path, numbered):
            earlier = self.lines.setdefault(key(line), line)
            if earlier.verdict is not line.verdict:
                raise InputError(f"{path}: line {line.number} contradicts line {earlier.number}")
            if line.verdict is not Verdict.SKIPPED:
                self.covers.setdefault(line.backend, self._latest)
        self._unseen = dict(self.lines)

    def case_set(self, backend: str) -> int:
        return self.covers.get(backend, self._latest)

    def is_new(self, result: Result) -> bool:
        """Whether the tool got this case after the file was written."""
        return key(result) not in self.lines and case_sets.of(result) > self.case_set(
            result.backend
        )

    def expected(self, result: Result) -> Verdict:
        """Of a new case, nothing is expected but what it does."""
        if line := self.lines.get(key(result)):
            return line.verdict
        return result.verdict if self.is_new(result) else Verdict.PASS

    def check(self, result: Result) -> None:
        self._unseen.pop(key(result), None)
        if self.is_new(result):
            self.new[result.verdict] += 1
            if result.verdict.fails() and len(self.new_failures) < _MOST_NEW_FAILURES:
                self.new_failures.append(Line(result.id, result.backend, result.verdict))
        elif (before := self.expected(result)) is not result.verdict:
            self.changes.append(Change(result.id, result.backend, before, result.verdict))

    def stale(self, backends_run: Iterable[str]) -> list[Line]:
        """The lines for these backends that no result matched."""
        names = set(backends_run)
        return [line for line in self._unseen.values() if line.backend in names]
