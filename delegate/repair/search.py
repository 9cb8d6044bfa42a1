"""Trying edits until the backends get the model right.

Each round checks one file, which has an edit for every fault found so far. A fault that is still
there gets its next edit in place of the last, so the rounds grow with the edits and not the nodes.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence

from delegate.graph.graph import Graph, Node
from delegate.graph.patching import Place
from delegate.graph.replacement import NotApplicable, Replacement
from delegate.repair import edits
from delegate.repair.edits import Candidate
from delegate.repair.faults import Fault, Site, likeness
from delegate.repair.proof import Check, Checker
from delegate.reports.console import say
from delegate.reports.text import counted
from delegate.results import reasons
from delegate.results.reasons import Reason
from delegate.results.result import Edit

MOST_ROUNDS = 50
_NO_CURE = "a fault has no cure"


class _Trials:
    """The edits for one fault, at all the identical places that have it."""

    def __init__(self, checker: Checker, faults: Sequence[Fault]) -> None:
        self._checker = checker
        self._graphs = graphs = checker.graphs
        self.failures = dict(reversed(faults))
        self.sites = sorted(self.failures)
        self.places = {place for site in self.sites for place in site.places}
        # A candidate for each site.
        self.current: Sequence[Candidate] = ()
        self.changes: dict[Place, Replacement] = {}
        self.is_exhausted = False
        self._tried: list[str] = []
        # Every other edit keeps the values as they are, and so beyond float16.
        only_pins = all(result.note(*reasons.BEYOND_FLOAT16) for _, result in faults)
        each = (
            edits.candidates(graphs[site.subgraph], _nodes(graphs, site), only_pins=only_pins)
            for site in self.sites
        )
        self._waiting = zip(*each, strict=False)

    def advance(self, outcome: str) -> bool:
        """Note what came of the current edit, and go on to the next that fits, if one does."""
        if self.current and not self.is_exhausted:
            self._tried.append(f"{self.current[0].name}: {outcome}")
        for candidates in self._waiting:
            try:
                made = [change for candidate in candidates for change in candidate.make()]
                pinned = ((each.graph.number, each.node.number) for each in made if each.pinned)
                if candidates[0].kind == edits.PIN and self._checker.no_pin:
                    raise NotApplicable(self._checker.no_pin)
                if any(map(self._checker.fails_with_no_delegate, pinned)):
                    raise NotApplicable("TFLite's own kernel fails there too")
            except NotApplicable as why:
                self._tried += [f"{candidates[0].name}: not possible: {why}"] * bool(str(why))
            else:
                self.current = candidates
                self.changes = {(each.graph.number, each.node.number): each for each in made}
                return True
        self.is_exhausted = True
        return False

    def account(self, *, cured: bool) -> Iterator[Edit]:
        # An edit that failed by itself may have been kept, and helped by those of other nodes.
        tried = [
            t for t in self._tried if not (cured and t.startswith(f"{self.current[0].name}: "))
        ]
        for position, site in enumerate(self.sites):
            failure, edit = self.failures[site], self.current[position] if cured else None
            yield Edit(
                site.subgraph,
                site.nodes,
                tuple(node.label for node in _nodes(self._graphs, site)),
                failure.backend,
                failure.verdict,
                reasons.detail(
                    itertools.takewhile(lambda n: n.reason is not Reason.PLAN, failure.notes)
                ),
                edit.kind if edit else "",
                edit.name if edit else "",
                # They are in the words of the first place, which stands for the others.
                () if position else tuple(tried),
            )


class Search:
    def __init__(self, checker: Checker) -> None:
        self._checker = checker
        self._all: list[_Trials] = []
        self._latest: list[_Trials] = []
        self._stuck: list[_Trials] = []

    @property
    def changes(self) -> dict[Place, Replacement]:
        return {place: each for trials in self._all for place, each in trials.changes.items()}

    def run(self, check: Check) -> tuple[Check, str]:
        """From the original's check to the last one, and why that is no repair, if it is none."""
        if check.is_clean:
            check = self._checker.on_new_inputs({}, check)
        for number in range(1, MOST_ROUNDS + 1):
            if check.is_clean:
                break
            if problem := self._retreat(check.problem) if check.problem else self._treat(check):
                return check, problem
            first, others = self._latest[0].current[0], sum(len(t.sites) for t in self._latest) - 1
            more = f", and {counted(others, 'more edit')}" * bool(others)
            say(f"round {number}: trying {first.name}{more}", error=True)
            leading = {place for trials in self._latest for place in trials.sites[0].places}
            check = self._checker.prove(self.changes, leading)
        self._stuck = [] if check.is_clean else self._latest
        return check, "" if check.is_clean else f"faults remain after {MOST_ROUNDS} rounds of edits"

    def account(self, *, cured: bool) -> list[Edit]:
        """Every fault with its edit, or those at which the search ended."""
        return [
            e for each in (self._all if cured else self._stuck) for e in each.account(cured=cured)
        ]

    def _retreat(self, problem: str) -> str:
        """No node is to blame, so the last edits are, or else the earlier ones."""
        self._stuck = self._latest
        for suspects in (self._stuck, self._all):
            if moved := [t for t in suspects if t.advance(problem)]:
                self._latest = moved
                return ""
        return problem

    def _treat(self, check: Check) -> str:
        """Choose an edit for each fault, or say that one has none left."""
        self._latest, graphs = [], self._checker.graphs
        new: dict[tuple[str, ...], list[Fault]] = {}
        for site, result in check.faults:
            self._stuck = [trials for trials in self._all if trials.places & site.places]
            if any(trials in self._latest for trials in self._stuck):
                continue
            outcome = f"still {result.verdict} on {result.backend}"
            if advanced := next((each for each in self._stuck if each.advance(outcome)), None):
                self._latest.append(advanced)
                continue
            # Edited nodes may fail together with others, whose turn it then is.
            rest = site.without({place for trials in self._stuck for place in trials.places})
            if not rest.nodes:
                return _NO_CURE
            alike = likeness(graphs[rest.subgraph], _nodes(graphs, rest))
            new.setdefault(alike, []).append(Fault(rest, result))
        for faults in new.values():
            self._stuck = [trials := _Trials(self._checker, faults)]
            self._all.append(trials)
            self._latest.append(trials)
            if not trials.advance(""):
                return _NO_CURE
        return ""


def _nodes(graphs: Mapping[int, Graph], site: Site) -> list[Node]:
    return [graphs[site.subgraph].nodes[number] for number in site.nodes]
