"""Choosing among cases: doctest's filters, ids and shards."""

import fnmatch
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from delegate.engine.run.job import Job


def _compile(patterns: Sequence[str], flags: int) -> re.Pattern[str] | None:
    """doctest's rules: the whole name, only * and ? special, a comma for "or"."""
    choices = [
        choice.replace("\\,", ",") for text in patterns for choice in re.split(r"(?<!\\),", text)
    ]
    # With its brackets escaped, fnmatch's translation is doctest's, and it never backtracks far.
    translated = [fnmatch.translate(choice.replace("[", "[[]")) for choice in choices]
    return re.compile("|".join(translated), flags) if translated else None


class Filter:
    def __init__(
        self, include: Sequence[str] = (), exclude: Sequence[str] = (), case_sensitive: bool = False
    ) -> None:
        flags = 0 if case_sensitive else re.IGNORECASE
        self._include, self._exclude = _compile(include, flags), _compile(exclude, flags)

    def __bool__(self) -> bool:
        return bool(self._include or self._exclude)

    def admits(self, name: str) -> bool:
        if self._exclude and self._exclude.match(name):
            return False
        return not self._include or bool(self._include.match(name))


@dataclass(frozen=True)
class Selection:
    suites: Filter = Filter()  # noqa: RUF009
    cases: Filter = Filter()  # noqa: RUF009
    backends: Filter = Filter()  # noqa: RUF009
    ids: Filter = Filter()  # noqa: RUF009
    # This share, from 1, of so many.
    shard: tuple[int, int] = (1, 1)

    @property
    def is_partial(self) -> bool:
        return bool(self.suites or self.cases or self.ids or self.shard[1] > 1)

    def filtered(self, jobs: "Iterable[Job]") -> "Iterator[Job]":
        if not (self.suites or self.cases or self.ids):
            return iter(jobs)
        return (
            job
            for job in jobs
            if self.suites.admits(job.suite)
            and self.cases.admits(job.name)
            and self.ids.admits(job.id)
        )

    def share(self, jobs: "Iterable[Job]") -> "Iterator[Job]":
        """A case's shard follows from its id alone, so boards agree on it whatever else differs."""
        index, count = self.shard
        if count == 1:
            return self.filtered(jobs)
        return (
            job for job in self.filtered(jobs) if zlib.crc32(job.id.encode()) % count == index - 1
        )
