"""Everything that a run produced. Results go to a temporary file, so memory does not grow."""

import os
import pickle
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from delegate.backends.environment import Environment
from delegate.files import scratch_file, write_scratch
from delegate.graph.graph import Graph
from delegate.results.baseline.reader import Baseline
from delegate.results.findings.grouping import Findings
from delegate.results.result import WHOLE, Finding, Repair, Result, Verdict

_CHUNK = 500


def fails(result: Result, require_delegation: bool = False) -> bool:
    """With no baseline."""
    return fails_as_unjudged(result) or result.verdict.fails(require_delegation)


def fails_as_unjudged(result: Result) -> bool:
    """What a user ships is the whole model, so that must have been judged."""
    return result.operator == WHOLE and result.verdict is Verdict.UNSUPPORTED


class Record:
    def __init__(
        self,
        environment: Environment,
        *,
        baseline: Baseline | None = None,
        require_delegation: bool = False,
    ) -> None:
        self.environment = environment
        self.baseline = baseline
        self.require_delegation = require_delegation
        self.min_agreement: float | None = None
        # Those of the whole models and their signatures.
        self.wholes: list[Result] = []
        # By operator, backend and verdict.
        self.tally: Counter[tuple[str, str, Verdict]] = Counter()
        # How many results fail the run.
        self.failing = 0
        # The backends that ran some node themselves, and got it right.
        self.working: set[str] = set()
        self.findings: list[Finding] = []
        self.repair: Repair | None = None
        # The one model that was checked, for a view of its graph.
        self.model: Graph | None = None
        # Set where shards were merged, and do not add up.
        self.missing_shards: list[str] = []
        # What is over --max-slowdown, or could not be timed.
        self.speed_problems: list[str] = []
        # Outputs that were asked for and could not be written.
        self.unwritten: list[Path] = []
        # Each result's LAVA signal went out as it was known.
        self.is_streamed = False
        # The terminal shows more than the verdict, the failures and the changes.
        self.verbose = False
        self.written: list[Path] = []
        self._grouping = Findings()
        self._spool = scratch_file()
        # Each chunk's offset and length, and whether it holds anything but plain passes.
        self._chunks: list[tuple[int, int, bool]] = []
        self._recent: list[Result] = []
        self.note_models(environment.models)

    def note_models(self, models: dict[str, list[str]]) -> None:
        """Their outlines, before the first result."""
        self.environment.models = models
        if self.baseline:
            self.baseline.follow(models)

    def add(self, result: Result) -> None:
        self._recent.append(result)
        self.tally[result.operator, result.backend, result.verdict] += 1
        self.failing += self.fails(result)
        if result.is_own_work:
            self.working.add(result.backend)
        self._grouping.add(result)
        self.wholes += [result] * result.is_whole
        if result.relied_on:
            self.environment.warn(
                f"on {result.backend}, some answers are right only with {result.relied_on}"
            )
        if self.baseline:
            self.baseline.check(result)
        if len(self._recent) == _CHUNK:
            data, offset = pickle.dumps(self._recent), self._spool.tell()
            write_scratch(self._spool, data)
            chunk = (offset, len(data), any(map(_is_notable, self._recent)))
            self._chunks, self._recent = [*self._chunks, chunk], []

    def group_findings(self) -> None:
        self.findings = self._grouping.summarise()

    def __iter__(self) -> Iterator[Result]:
        return self._read(everything=True)

    def notable(self) -> Iterator[Result]:
        """All but the passes that have nothing to say."""
        return filter(_is_notable, self._read(everything=False))

    def _read(self, *, everything: bool) -> Iterator[Result]:
        for offset, length, is_notable in self._chunks:
            if everything or is_notable:
                yield from pickle.loads(os.pread(self._spool.fileno(), length, offset))
        yield from self._recent

    def fails(self, result: Result) -> bool:
        """Whether this result fails the run: with a baseline, exactly when it differs from it."""
        if self.baseline:
            return self.baseline.expected(result) is not result.verdict
        return fails(result, self.require_delegation)

    def count(self, verdict: Verdict, backend: str | None = None) -> int:
        return sum(
            count
            for (_, its_backend, its_verdict), count in self.tally.items()
            if its_verdict is verdict and backend in (None, its_backend)
        )

    def close(self) -> None:
        self._spool.close()


def _is_notable(result: Result) -> bool:
    return result.verdict is not Verdict.PASS or bool(result.detail)
