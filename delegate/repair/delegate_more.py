"""`--delegate-more`: rewriting nodes that a backend declines, where that joins partitions."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from delegate.check import partitions
from delegate.graph.graph import Graph
from delegate.graph.patching import Place
from delegate.graph.replacement import NotApplicable, Replacement
from delegate.repair import edits
from delegate.repair.proof import Changes, Check, Checker
from delegate.reports.console import say
from delegate.reports.text import counted
from delegate.results.result import Edit, Result, Verdict


class _Rewritten(NamedTuple):
    name: str
    changes: Changes


def delegate_more(checker: Checker, changes: Changes, check: Check) -> tuple[Changes, list[Edit]]:
    """More changes for a model that is right with `changes`. They are still to be proved."""
    stretches = list(_on_the_cpu(check, changes))
    declined = {place for _, places in stretches for place in places}
    say(f"trying rewrites of {counted(len(declined), 'node')} left to TFLite", error=True)
    taken, wholes = _taken(checker, declined), check.wholes
    kept: dict[Place, Replacement] = {}
    account = []
    # Partitions join only when all the nodes between them are taken.
    for whole, places in stretches:
        own = {place: taken[place] for place in places if place in taken and place not in kept}
        more = {place: each for edit in own.values() for place, each in edit.changes.items()}
        after = checker.quick_check({**kept, **more, **changes}, whole=True).wholes if more else []
        if after and _is_better(after, wholes):
            kept, wholes = kept | more, after
            for (subgraph, node), edit in own.items():
                where = subgraph, (node,), (checker.graphs[subgraph].nodes[node].label,)
                fault = whole.backend, Verdict.FALLBACK, "the delegate leaves it to TFLite"
                account.append(Edit(*where, *fault, edits.REWRITE, edit.name))
    return kept, account


def _on_the_cpu(check: Check, changes: Changes) -> Iterator[tuple[Result, list[Place]]]:
    """Each partition of TFLite's own, without the nodes that a repair has edited."""
    for whole in check.wholes:
        for step in partitions.joined(whole.plan):
            places = [(step.subgraph, node) for node in step.nodes if not step.delegated]
            origins = (check.origins.get(place, place) for place in places)
            yield whole, [place for place in origins if place not in changes]


def _taken(checker: Checker, declined: set[Place]) -> dict[Place, _Rewritten]:
    """For each node, the first rewrite of which some backend runs all. They are tried together."""
    waiting, found = {place: _rewritten(checker.graphs, place) for place in sorted(declined)}, {}
    while trying := {place: edit for place, rest in waiting.items() if (edit := next(rest, None))}:
        changes = {place: each for edit in trying.values() for place, each in edit.changes.items()}
        check = checker.quick_check(changes, whole=False)
        passes: dict[Place | None, dict[str, bool]] = defaultdict(dict)
        for result in check.results:
            own = passes[check.origin_of(result)]
            is_taken = result.is_sound and result.verdict is not Verdict.FALLBACK
            own[result.backend] = own.get(result.backend, True) and is_taken
        for place, edit in trying.items():
            is_gone = place in edit.changes and not edit.changes[place].nodes
            if not check.problem and (is_gone or any(passes[place].values())):
                found[place] = edit
                del waiting[place]
    return found


def _rewritten(graphs: Mapping[int, Graph], place: Place) -> Iterator[_Rewritten]:
    graph = graphs[place[0]]
    for candidate in edits.rewrites(graph, graph.nodes[place[1]]):
        with contextlib.suppress(NotApplicable):
            made = candidate.make()
            yield _Rewritten(candidate.name, {(place[0], each.node.number): each for each in made})


def _is_better(after: Sequence[Result], before: Sequence[Result]) -> bool:
    gains = [_steps(old) - _steps(new) for old, new in zip(before, after, strict=True)]
    is_right = all(whole.is_sound for whole in after)
    return is_right and min(gains) >= 0 and max(gains) > 0


def _steps(whole: Result) -> int:
    return len(partitions.joined(whole.plan))
