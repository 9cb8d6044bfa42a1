"""Many failures with one cause, read as one finding."""

from collections import Counter
from dataclasses import dataclass, field

from delegate.check.compare import TELLING_SYMPTOMS, VAGUE_SYMPTOMS
from delegate.check.native_log import NO_MESSAGE
from delegate.results.reasons import Symptom
from delegate.results.result import FAILURES, WHOLE, Finding, Result, Verdict

_MOST_VALUES_IN_COMMON = 3
_MOST_OPERATORS_NAMED = 4
_MOST_ROOTS = 500
_MANY_PARTNERS = 3
_LATER = (Symptom.SECOND_INVOKE, Symptom.LATER_INVOKE)
_THEN = " then "


def _subject(result: Result) -> str:
    """A graph's failure is that of the fewest of its nodes that fail."""
    return _THEN.join(result.culprits) or result.operator


def cause(result: Result) -> tuple[str, str]:
    """The operator ("" for any) and the symptom that failures of one cause share."""
    if result.verdict is Verdict.ERROR and result.traits.get("tensor") == "empty":
        # The message depends on which layer meets the empty tensor first.
        return "", f"raised at {result.stage} on an empty tensor"
    if result.symptom in VAGUE_SYMPTOMS:
        return _subject(result), str(VAGUE_SYMPTOMS[0])
    is_telling = result.symptom in TELLING_SYMPTOMS or (
        result.verdict is Verdict.ERROR and not result.symptom.endswith(NO_MESSAGE)
    )
    return "" if is_telling else _subject(result), result.symptom


def group_key(result: Result) -> tuple[str, ...]:
    # Each model that fails as a whole is narrowed to nodes of its own.
    model = result.id if result.operator == WHOLE else ""
    return result.backend, result.verdict, *cause(result), model


@dataclass(eq=False)
class _Group:
    smallest: Result
    operators: Counter[str] = field(default_factory=Counter)
    known: Counter[str] = field(default_factory=Counter)
    models: set[str] = field(default_factory=set)
    traits: dict[str, Counter[str]] = field(default_factory=dict)
    # The parts of the ids that contain no other failing id of the group. A sweep's id lists what
    # sets its case apart, so these are the least that it takes to bring the failure about.
    roots: list[frozenset[str]] = field(default_factory=list)

    def add(self, result: Result) -> None:
        self.operators[_subject(result)] += 1
        if result.operator == WHOLE or result.node is not None:
            self.models.add(result.suite)
        if result.known:
            self.known[result.known] += 1
        if _size(result) < _size(self.smallest):
            self.smallest = result
        for name, value in result.traits.items():
            self.traits.setdefault(name, Counter())[value] += 1
        parts = _parts(result)
        if len(self.roots) < _MOST_ROOTS and not any(root <= parts for root in self.roots):
            self.roots = [*(root for root in self.roots if not parts < root), parts]

    def explains(self, root: frozenset[str]) -> bool:
        return any(own < root for own in self.roots)


def _parts(result: Result) -> frozenset[str]:
    """What it took to bring a failure about."""
    if not result.culprits:
        return frozenset(result.id.split("/"))
    # A node that fails alone says nothing of a fault that needs it and another.
    nodes = result.culprits if len(result.culprits) > 1 else [f"{result.culprits[0]} alone"]
    return frozenset([*nodes, *["invokes"] * (result.symptom in _LATER)])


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
        _join_by_shared_node(members)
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


def _join_by_shared_node(members: dict[_Group, list[_Group]]) -> None:
    """One operator that fails alike before many others, or after many, is one fault."""
    while True:
        sharing: dict[tuple[object, ...], list[_Group]] = {}
        for head in members:
            result = head.smallest
            for end in (0, -1) if len(result.culprits) > 1 and cause(result)[0] else ():
                key = result.backend, result.verdict, cause(result)[1], end, result.culprits[end]
                sharing.setdefault(key, []).append(head)
        heads = max(sharing.values(), key=len, default=[])
        if len(heads) < _MANY_PARTNERS:
            return
        joined = [group for head in heads for group in members.pop(head)]
        members[min(heads, key=lambda head: _size(head.smallest))] = joined


def _size(result: Result) -> tuple[bool, int, int, int, str]:
    # An empty tensor is a fault of its own, which would hide the one that it stands for.
    is_empty = result.traits.get("tensor") == "empty"
    return is_empty, len(result.culprits), result.elements, len(result.id), result.id


def _named(subjects: list[str], operators: list[str]) -> str:
    """`ADD, MUL`, or `SPLIT or UNPACK then CONCATENATION`, with a count in place of many."""
    chains = [subject.split(_THEN) for subject in subjects]
    # A longer chain that was folded in adds nothing to the title.
    if (shortest := min(map(len, chains))) > 1:
        chains = [chain for chain in chains if len(chain) == shortest]
        places = [sorted(set(names)) for names in zip(*chains, strict=True)]
        return _THEN.join(
            " or ".join(names)
            if len(names) <= _MOST_OPERATORS_NAMED
            else f"any of {len(names)} operators"
            for names in places
        )
    return (
        ", ".join(subjects)
        if len(subjects) <= _MOST_OPERATORS_NAMED
        else f"{len(operators)} operators"
    )


def _finding(head: _Group, members: list[_Group]) -> Finding:
    operators: Counter[str] = sum((member.operators for member in members), Counter())
    common = {}
    for name in sorted(head.traits):
        values: Counter[str] = sum((m.traits.get(name, Counter()) for m in members), Counter())
        if values.total() == operators.total() and len(values) <= _MOST_VALUES_IN_COMMON:
            common[name] = sorted(values)
    names = sorted({name for chain in operators for name in chain.split(_THEN)})
    subject = _named(sorted(operators), names)
    if head.smallest.operator == WHOLE or head.smallest.node is not None:
        models = sorted(set().union(*(member.models for member in members)))
        subject = head.smallest.name if head.smallest.operator == WHOLE else subject
        subject += f" of {models[0] if len(models) == 1 else f'{len(models)} models'}"
    return Finding(
        title=f"{subject} on {head.smallest.backend}: {cause(head.smallest)[1]}",
        count=operators.total(),
        operators=tuple(names),
        common=common,
        smallest=head.smallest,
        known=dict(sorted(sum((member.known for member in members), Counter()).items())),
    )
