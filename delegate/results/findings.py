"""Many failures with one cause, read as one finding."""

from collections import Counter
from dataclasses import dataclass, field

from delegate.check.compare import TELLING_SYMPTOMS, VAGUE_SYMPTOMS
from delegate.check.native_log import NO_MESSAGE
from delegate.result import FAILURES, WHOLE, Finding, Result, Verdict

_MOST_VALUES_IN_COMMON = 3
_MOST_OPERATORS_NAMED = 4
_MOST_ROOTS = 500


def cause(result: Result) -> tuple[str, str]:
    """The operator ("" for any) and the symptom that failures of one cause share."""
    if result.verdict is Verdict.ERROR and result.traits.get("tensor") == "empty":
        # The message depends on which layer meets the empty tensor first.
        return "", f"raised at {result.stage} on an empty tensor"
    if result.symptom in VAGUE_SYMPTOMS:
        return result.operator, VAGUE_SYMPTOMS[0]
    is_telling = result.symptom in TELLING_SYMPTOMS or (
        result.verdict is Verdict.ERROR and not result.symptom.endswith(NO_MESSAGE)
    )
    return "" if is_telling else result.operator, result.symptom


def group_key(result: Result) -> tuple[str, ...]:
    # Each model that fails as a whole is narrowed to nodes of its own.
    model = result.id if result.operator == WHOLE else ""
    return result.backend, result.verdict, *cause(result), model


@dataclass(eq=False)
class _Group:
    smallest: Result
    operators: Counter[str] = field(default_factory=Counter)
    traits: dict[str, Counter[str]] = field(default_factory=dict)
    # The parts of the ids that contain no other failing id of the group. A sweep's id lists what
    # sets its case apart, so these are the least that it takes to bring the failure about.
    roots: list[frozenset[str]] = field(default_factory=list)

    def add(self, result: Result) -> None:
        self.operators[result.operator] += 1
        if _size(result) < _size(self.smallest):
            self.smallest = result
        for name, value in result.traits.items():
            self.traits.setdefault(name, Counter())[value] += 1
        parts = frozenset(result.id.split("/"))
        if len(self.roots) < _MOST_ROOTS and not any(root <= parts for root in self.roots):
            self.roots = [*(root for root in self.roots if not parts < root), parts]

    def explains(self, root: frozenset[str]) -> bool:
        return any(own < root for own in self.roots)


class Findings:
    """Takes results as they arrive, in any order, and keeps only a summary of each group."""

    def __init__(self) -> None:
        self._groups: dict[tuple[str, ...], _Group] = {}

    def add(self, result: Result) -> None:
        if result.verdict in FAILURES:
            self._groups.setdefault(group_key(result), _Group(result)).add(result)

    def heads(self) -> dict[tuple[str, ...], tuple[str, ...]]:
        """The key of each group, and that of the group which heads its finding.

        A group whose every case also fails with less to it is that simpler fault again.
        """
        groups = [self._groups[key] for key in sorted(self._groups)]
        heads = {}
        for group in groups:
            head = group
            while simpler := _explanation(head, groups):
                head = simpler
            heads[group_key(group.smallest)] = group_key(head.smallest)
        return heads

    def summarise(self) -> list[Finding]:
        members: dict[_Group, list[_Group]] = {}
        for key, head in self.heads().items():
            members.setdefault(self._groups[head], []).append(self._groups[key])
        findings = [_finding(head, its_members) for head, its_members in members.items()]
        # A wrong answer is silent, so it does more harm than any number of exceptions.
        return sorted(findings, key=lambda f: (f.smallest.verdict is not Verdict.WRONG, -f.count))


def _explanation(group: _Group, groups: list[_Group]) -> _Group | None:
    kind = (group.smallest.backend, group.smallest.verdict)
    peers = [other for other in groups if (other.smallest.backend, other.smallest.verdict) == kind]
    if not all(any(peer.explains(root) for peer in peers) for root in group.roots):
        return None
    # Following the shortest root makes each step shorter than the last, so the search ends.
    shortest = min(group.roots, key=lambda root: (len(root), sorted(root)))
    return next(peer for peer in peers if peer.explains(shortest))


def _size(result: Result) -> tuple[bool, int, int, str]:
    # An empty tensor is a fault of its own, which would hide the one that it stands for.
    return result.traits.get("tensor") == "empty", result.elements, len(result.id), result.id


def _finding(head: _Group, members: list[_Group]) -> Finding:
    operators: Counter[str] = sum((member.operators for member in members), Counter())
    common = {}
    for name in sorted(head.traits):
        values: Counter[str] = sum((m.traits.get(name, Counter()) for m in members), Counter())
        if values.total() == operators.total() and len(values) <= _MOST_VALUES_IN_COMMON:
            common[name] = sorted(values)
    names = sorted(operators)
    subject = ", ".join(names) if len(names) <= _MOST_OPERATORS_NAMED else f"{len(names)} operators"
    return Finding(
        title=f"{subject} on {head.smallest.backend}: {cause(head.smallest)[1]}",
        count=operators.total(),
        operators=tuple(names),
        common=common,
        smallest=head.smallest,
    )
