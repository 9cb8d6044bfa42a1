"""Writing a baseline, without losing what the file said of cases that were not run."""

import heapq
import io
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import IO

from delegate.files import needing_scratch_space, scratch_file
from delegate.results.baseline.outlines import Outline
from delegate.results.baseline.reader import Baseline, Line, key
from delegate.results.result import Result, Verdict

_LINES_IN_MEMORY = 5000
_HEADING = "# id,backend,verdict for every result that is not a pass\n"


class _SortedLines:
    """A set of lines, mostly on disk: a sweep may fall back on 100,000 cases."""

    def __init__(self) -> None:
        self._recent: list[str] = []
        self._runs: list[IO[str]] = []

    def add(self, line: str) -> None:
        self._recent.append(line)
        if len(self._recent) == _LINES_IN_MEMORY:
            with needing_scratch_space():
                run = io.TextIOWrapper(io.BufferedRandom(scratch_file()), "utf-8")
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


def write(
    file: IO[str],
    results: Iterable[Result],
    previous: Baseline | None,
    models: Mapping[str, Outline],
) -> int:
    """Returns how many lines of the `previous` baseline were kept because their case did not run.

    Those lines, and the ones that still hold, stay under their comment.
    """
    if previous:
        previous.follow(models)
    not_run = dict(previous.lines) if previous else {}
    covers = set(previous.covers) if previous else set()
    groups = {text: _SortedLines() for text in ("", *(line.comment for line in not_run.values()))}
    for result in results:
        if result.verdict is not Verdict.SKIPPED:
            covers.add(result.backend)
        elif previous and result.backend in previous.covers and not result.scenario:
            continue  # An absent backend has shown nothing new.
        old = not_run.pop(key(result), None)
        if result.verdict is not Verdict.PASS and not result.is_no_news:
            comment = old.comment if old and old.verdict is result.verdict else ""
            groups[comment].add(f"{Line(result.id, result.backend, result.verdict)}\n")
    for line in not_run.values():
        groups[line.comment].add(f"{line}\n")
    file.write((previous and previous.heading) or _HEADING)
    file.writelines(f"# covers {name}\n" for name in sorted(covers))
    for comment, lines in groups.items():
        if lines:
            file.write(f"\n{comment}")
            file.writelines(lines.drain())
    # This run's come last, so that a model with a new name is held to its latest forerunner.
    earlier = {k: v for k, v in previous.models.items() if k not in models} if previous else {}
    for name, outline in (*earlier.items(), *models.items()):
        file.write(f"\n# nodes of {name}: {' '.join(outline)}\n")
    return len(not_run)
