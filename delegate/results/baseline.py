"""Known results: sorted `id,backend,verdict` lines for all that is not `pass`."""

import heapq
import itertools
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from delegate.errors import InputError
from delegate.files import read_text
from delegate.result import Result, Verdict
from delegate.runtime import backends

Key = tuple[str, str]  # A case's id in lower case, and a backend.

_LINES_IN_MEMORY = 5000
_HEADING = "# id,backend,verdict for every result that is not a pass\n"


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


def _lines(path: Path, content: str) -> Iterator[Line]:
    """Each line carries the comment above its group, which ends at a blank line."""
    comment, in_group = "", False
    for number, raw in enumerate(content.splitlines(), 1):
        text, *remark = re.split(r"(?:^|\s)#", raw.strip(), maxsplit=1)
        if not text.strip(", \t"):
            comment = f"{'' if in_group else comment}#{remark[0]}\n" if remark else ""
            in_group = False
            continue
        in_group = True
        fields = [field.strip().strip('"') for field in text.rstrip(", \t").split(",")]
        if [field.lower() for field in fields] == ["id", "backend", "verdict"]:
            continue
        try:
            if len(fields) != 3:
                raise InputError(f"expected id,backend,verdict but found {raw.strip()[:80]!r}")
            if fields[2].lower() not in list(Verdict):
                raise InputError(f"unknown verdict {fields[2]!r}; use one of {', '.join(Verdict)}")
            [backend] = backends.canonical([fields[1]])
        except InputError as error:
            raise InputError(f"{path}: line {number}: {error}") from None
        own_comment = f"{comment}#{remark[0]}\n" if remark else comment
        yield Line(fields[0], backend, Verdict(fields[2].lower()), number, own_comment)


class Baseline:
    """Compares results with a file as they arrive."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.changes: list[Change] = []
        self.lines: dict[Key, Line] = {}
        content = read_text(path).replace("\r\n", "\n")
        # Comments at the top that a blank line sets apart are about the whole file.
        self.heading = found[0] if (found := re.match(r"(#.*\n)+(?=\n)", content)) else ""
        for line in _lines(path, content):
            earlier = self.lines.setdefault((line.id.lower(), line.backend), line)
            if earlier.verdict is not line.verdict:
                raise InputError(f"{path}: line {line.number} contradicts line {earlier.number}")
        self._unseen = dict(self.lines)

    def expected(self, result: Result) -> Verdict:
        line = self.lines.get((result.id.lower(), result.backend))
        return line.verdict if line else Verdict.PASS

    def check(self, result: Result) -> None:
        self._unseen.pop((result.id.lower(), result.backend), None)
        if (before := self.expected(result)) is not result.verdict:
            self.changes.append(Change(result.id, result.backend, before, result.verdict))

    def mentions(self, backend: str) -> bool:
        return any(
            line.backend == backend and line.verdict is not Verdict.SKIPPED
            for line in self.lines.values()
        )

    def stale(self, backends_run: Iterable[str]) -> list[Line]:
        """The lines for these backends that no result matched."""
        names = set(backends_run)
        return [line for line in self._unseen.values() if line.backend in names]


class _SortedLines:
    """A set of lines, mostly on disk: a sweep may fall back on 100,000 cases."""

    def __init__(self) -> None:
        self._recent: list[str] = []
        self._runs: list[IO[str]] = []

    def add(self, line: str) -> None:
        self._recent.append(line)
        if len(self._recent) == _LINES_IN_MEMORY:
            run = tempfile.TemporaryFile("w+", encoding="utf-8")  # noqa: SIM115
            run.writelines(sorted(self._recent))
            run.seek(0)
            self._runs, self._recent = [*self._runs, run], []

    def __bool__(self) -> bool:
        return bool(self._recent or self._runs)

    def drain(self) -> Iterator[str]:
        for line, _ in itertools.groupby(heapq.merge(sorted(self._recent), *self._runs)):
            yield line
        for run in self._runs:
            run.close()


def render(results: Iterable[Result], previous: Baseline | None = None) -> Iterator[str]:
    """A baseline's text. Lines of the `previous` one that still hold stay under their comment."""
    kept = previous.lines if previous else {}
    groups = {text: _SortedLines() for text in ("", *(line.comment for line in kept.values()))}
    for result in results:
        if result.verdict is not Verdict.PASS:
            old = kept.get((result.id.lower(), result.backend))
            comment = old.comment if old and old.verdict is result.verdict else ""
            groups[comment].add(f"{Line(result.id, result.backend, result.verdict)}\n")
    yield (previous and previous.heading) or _HEADING
    for comment, lines in groups.items():
        if lines:
            yield f"\n{comment}"
            yield from lines.drain()
