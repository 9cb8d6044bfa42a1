"""Known results: sorted `id,backend,verdict` lines for all that is not `pass`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from delegate.backends import choice as backends
from delegate.errors import InputError
from delegate.files import read_text
from delegate.results.baseline import outlines
from delegate.results.baseline.outlines import Outline
from delegate.results.result import Result, Verdict

Key = tuple[str, str]  # A case's id in lower case, and a backend.

# Both are comments, so that a spreadsheet or a script can pass them by. 0.1.0 added a case set.
_COVERS = re.compile(r'[\s"]*#\s*covers\s+([^\s,]+?)(\s*:\s*case\s+set\s+\d+)?[\s",]*', re.I)
_OUTLINE = re.compile(r'[\s"]*#\s*nodes\s+of\s+(\S+):((?:\s+[^\s=]+=[0-9a-f]+)+)[\s",]*', re.I)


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
    # None for a node that the model did not have.
    before: Verdict | None
    after: Verdict

    def __str__(self) -> str:
        return f"{self.id} on {self.backend}: {self.before or 'new node'} -> {self.after}"


def key(item: Result | Line) -> Key:
    return item.id.lower(), item.backend


def _backend(name: str, path: Path, number: int) -> str:
    try:
        return backends.canonical([name])[0]
    except InputError as error:
        raise InputError(f"{path}: line {number}: {error}") from None


def _covered(word: str) -> str:
    """Empty for a comment such as `# covers everything`."""
    try:
        return backends.canonical([word])[0]
    except InputError:
        return ""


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
    """Compares results with a file as they arrive. All that it does not list must pass."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.changes: list[Change] = []
        self.lines: dict[Key, Line] = {}
        # The backends that ran when it was written.
        self.covers: set[str] = set()
        self.models: dict[str, Outline] = {}
        # The former name of each model that it knows by its nodes alone.
        self.renamed: dict[str, str] = {}
        numbered = []
        for number, text in enumerate(read_text(path).splitlines(), 1):
            if (found := _COVERS.fullmatch(text)) and (name := _covered(found[1])):
                self.covers.add(name)
            elif found := _OUTLINE.fullmatch(text):
                self.models[found[1].lower()] = found[2].lower().split()
            else:
                numbered.append((number, text))
        # Comments at the top that a blank line sets apart are about the whole file.
        found = re.match(r"(#.*\n)+(?=\n|\Z)", "".join(f"{text}\n" for _, text in numbered))
        self.heading = found[0] if found else ""
        for line in _lines(path, numbered):
            earlier = self.lines.setdefault(key(line), line)
            if earlier.verdict is not line.verdict:
                raise InputError(f"{path}: line {line.number} contradicts line {earlier.number}")
            if line.verdict is not Verdict.SKIPPED:
                self.covers.add(line.backend)
        # By their numbers.
        self._unseen = {line.number: line for line in self.lines.values()}
        self._new_nodes: set[str] = set()

    def follow(self, models: Mapping[str, Outline]) -> None:
        """Give its lines the ids that their nodes have in these models, before any is checked."""
        others = {name: each for name, each in self.models.items() if name not in models}
        for name, outline in models.items():
            if name in self.models:
                self._move(name, name, outline)
            elif not self._lines_of(name) and (former := outlines.former_name(outline, others)):
                self.renamed[name] = former
                self._move(former, name, outline)

    def _lines_of(self, model: str) -> dict[Key, Line]:
        return {k: line for k, line in self.lines.items() if k[0].startswith(f"{model}/")}

    def _move(self, former: str, name: str, outline: Outline) -> None:
        """Under a new name the lines are copied, as the old file may still be in use."""
        nodes = set(map(outlines.node_id, self.models[former]))
        now = outlines.same_nodes(self.models[former], outline)
        moved = {}
        for (its_id, backend), line in self._lines_of(former).items():
            rest = its_id.removeprefix(f"{former}/")
            if rest in nodes and name == former:
                del self.lines[its_id, backend]
            if rest in now or rest not in nodes:
                new_id = f"{name}/{now.get(rest, rest)}"
                moved[new_id, backend] = line._replace(id=new_id)
        self.lines |= moved
        added = set(map(outlines.node_id, outline)).difference(now.values())
        self._new_nodes.update(f"{name}/{node}" for node in added)
        self.models[name] = outline

    def expected(self, result: Result) -> Verdict:
        line = self.lines.get(key(result))
        return line.verdict if line else result.verdict if result.is_no_news else Verdict.PASS

    def check(self, result: Result) -> None:
        if line := self.lines.get(key(result)):
            self._unseen.pop(line.number, None)
        if (expected := self.expected(result)) is not result.verdict:
            before = None if result.id in self._new_nodes and not line else expected
            self.changes.append(Change(result.id, result.backend, before, result.verdict))

    def stale(self, backends_run: Iterable[str]) -> list[Line]:
        """The lines for these backends that no result matched."""
        names = set(backends_run)
        return [line for line in self._unseen.values() if line.backend in names]
