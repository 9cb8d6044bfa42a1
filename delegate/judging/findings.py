"""Many failures with one cause, read as one finding."""

from collections import Counter
from dataclasses import dataclass, field

from delegate.judging.compare import TELLING_SYMPTOMS
from delegate.judging.trial import NO_MESSAGE
from delegate.result import FAILURES, Finding, Result, Verdict

_MOST_VALUES_IN_COMMON = 3
_MOST_OPERATORS_NAMED = 4


def cause(result: Result) -> tuple[str, str]:
    """The operator ("" for any) and the symptom that failures of one cause share."""
    if result.verdict is Verdict.ERROR and result.traits.get("tensor") == "empty":
        # The message depends on which layer meets the empty tensor first.
        return "", f"raised at {result.stage} on an empty tensor"
    is_telling = result.symptom in TELLING_SYMPTOMS or (
        result.verdict is Verdict.ERROR and not result.symptom.endswith(NO_MESSAGE)
    )
    return "" if is_telling else result.operator, result.symptom


@dataclass
class _Group:
    smallest: Result
    operators: Counter[str] = field(default_factory=Counter)
    traits: dict[str, Counter[str]] = field(default_factory=dict)


class Findings:
    """Takes results as they arrive, and keeps only a summary of each group."""

    def __init__(self) -> None:
        self._groups: dict[tuple[str, ...], _Group] = {}

    def add(self, result: Result) -> None:
        if result.verdict not in FAILURES:
            return
        key = (result.backend, result.verdict, *cause(result))
        group = self._groups.setdefault(key, _Group(result))
        group.operators[result.operator] += 1
        if _size(result) < _size(group.smallest):
            group.smallest = result
        for name, value in result.traits.items():
            group.traits.setdefault(name, Counter())[value] += 1

    def summarise(self) -> list[Finding]:
        return [_finding(group) for group in self._groups.values()]


def _size(result: Result) -> tuple[bool, int, int]:
    # An empty tensor is a fault of its own, which would hide the one that it stands for.
    return result.traits.get("tensor") == "empty", result.elements, len(result.id)


def _finding(group: _Group) -> Finding:
    smallest, count = group.smallest, group.operators.total()
    operators = sorted(group.operators)
    common = {
        name: sorted(values)
        for name, values in group.traits.items()
        if values.total() == count and len(values) <= _MOST_VALUES_IN_COMMON
    }
    few = len(operators) <= _MOST_OPERATORS_NAMED
    subject = ", ".join(operators) if few else f"{len(operators)} operators"
    return Finding(
        title=f"{subject} on {smallest.backend}: {cause(smallest)[1]}",
        count=count,
        operators=tuple(operators),
        common=common,
        smallest=smallest,
    )
