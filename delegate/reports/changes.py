"""What differs between two runs, or two boards."""

from collections import Counter
from dataclasses import dataclass, field

from delegate.reports.console import Styled, say, verdict_piece
from delegate.reports.text import counted
from delegate.results.baseline.reader import Change
from delegate.results.record import Record
from delegate.results.result import Verdict
from delegate.results.stored.saved import key

_MOST_EXAMPLES = 20
_FACTS = ("cpu", "os", "runtime", "runtime_version", "delegate", "armnn", "options", "tool")


@dataclass
class Comparison:
    # By the verdict before and after. None stands for no result.
    counts: Counter[tuple[Verdict | None, Verdict | None]] = field(default_factory=Counter)
    examples: dict[tuple[Verdict | None, Verdict | None], list[str]] = field(default_factory=dict)
    unchanged: int = 0

    def note(self, its_key: str, before: Verdict | None, after: Verdict | None) -> None:
        if before is after:
            self.unchanged += 1
            return
        self.counts[before, after] += 1
        if self.counts[before, after] <= _MOST_EXAMPLES:
            self.examples.setdefault((before, after), []).append(its_key.replace("\0", " on "))


def compare(first: Record, second: Record) -> Comparison:
    comparison = Comparison()
    before = {key(result): result.verdict for result in first}
    for result in second:
        comparison.note(key(result), before.pop(key(result), None), result.verdict)
    for its_key, verdict in before.items():
        comparison.note(its_key, verdict, None)
    return comparison


def show(first: Record, second: Record) -> None:
    comparison = compare(first, second)
    boards = f"From {first.environment.board} to {second.environment.board}"
    count = comparison.counts.total()
    say(
        Styled(
            f"{boards}: {counted(count, 'change')}, {comparison.unchanged:,} unchanged", bold=True
        )
    )
    for name in _FACTS:
        before, after = (getattr(record.environment, name) for record in (first, second))
        if before != after:
            say(f"  {name}: {before or 'none'} -> {after or 'none'}")
    # Changed verdicts come before cases that only one of the two ran.
    for step in sorted(comparison.counts, key=lambda step: (None in step, str(step))):
        count = comparison.counts[step]
        was, now = (verdict_piece(verdict) if verdict else "not run" for verdict in step)
        for example in comparison.examples[step]:
            say(f"  {example}: ", was, " -> ", now)
        if count > _MOST_EXAMPLES:
            say(f"    and {count - _MOST_EXAMPLES:,} more ", was, " -> ", now, ": see --html")


def first_disagreement(records: list[Record]) -> Change | None:
    """A case that has different verdicts on two of the boards."""
    verdicts: dict[str, Verdict] = {}
    for record in records:
        for result in record:
            if (seen := verdicts.setdefault(key(result), result.verdict)) is not result.verdict:
                return Change(result.id, result.backend, seen, result.verdict)
    return None
