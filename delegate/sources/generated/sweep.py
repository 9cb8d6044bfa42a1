"""The sweep: every case that leaves an operator's base case along at most three axes.

That rule, and ids that name only the axes that were left, mean that a new axis or value adds
cases and neither renames nor drops one.
"""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

from delegate.case import Case
from delegate.engine.run.job import Job
from delegate.errors import InputError
from delegate.operators import registry
from delegate.operators.entry import Operator
from delegate.operators.shared.draw import Draw

PREFIX = "sweep"
_DEPTH = 3
_STRIDE = 7919  # A prime above any axis's length, so that stepping by it visits every combination.

# The axes on which a case is not at the first value, in alphabetical order.
Changes: TypeAlias = tuple[tuple[str, Any], ...]
Item = TypeVar("Item")


def operators_named(names: Iterable[str]) -> list[Operator]:
    """All of them if none is named."""
    words = [word.strip() for group in names for word in group.split(",")]
    spellings = {name.replace("_", ""): entry for name, entry in registry().items()}
    chosen = {}
    for word in words:
        entry = spellings.get(word.upper().replace("_", ""))
        if entry is None:
            raise InputError(f"unknown operator {word!r}; choose from {', '.join(registry())}")
        chosen[entry.name] = entry
    return [entry for name, entry in registry().items() if name in chosen or not words]


def jobs(operators: Sequence[Operator], seed: int = 0) -> Iterator[Job]:
    """Lazily, coverage first: each value of each axis, then each pair, then each triple."""
    spaces = list(map(Space, operators))
    for stage in range(1, _DEPTH + 1):
        yield from _stage(spaces, stage, seed)


def quick_jobs(operators: Sequence[Operator], seed: int = 0) -> Iterator[Job]:
    """Each value of each axis, once."""
    return _stage(list(map(Space, operators)), 1, seed)


def _stage(spaces: "list[Space]", stage: int, seed: int) -> Iterator[Job]:
    return _in_turn([space.jobs(stage, seed) for space in spaces])


def covering_count(operators: Sequence[Operator]) -> int:
    """How many cases it takes to touch every value of every axis."""
    return sum(len(Space(entry).cover) for entry in operators)


def job_for(case_id: str) -> Job:
    """Any case, by its id alone."""
    prefix, operator, *parts = [*case_id.split("/"), ""][: max(2, case_id.count("/") + 1)]
    if prefix.lower() != PREFIX:
        raise InputError(f"{case_id!r} is no id of the sweep: they start with {PREFIX}/OPERATOR")
    space, seed, changes = Space(*operators_named([operator])), 0, {}
    for part in parts:
        name, _, text = part.lower().partition("=")
        values = {str(value).lower(): value for value in space.values(name)}
        if name == "seed" and text.isdecimal():
            seed = int(text)
        elif text not in values:
            raise InputError(f"{case_id!r}: {space.operator.name} has no {part!r} to sweep")
        elif values[text] != space.base[name]:
            changes[name] = values[text]
    if not space.admits(tuple(changes.items())):
        raise InputError(f"{case_id!r}: these values make no case together")
    return space.job(tuple(sorted(changes.items())), seed)


class Space:
    """One operator's cases."""

    def __init__(self, operator: Operator) -> None:
        self.operator = operator
        self._axes = {axis.name: axis for axis in sorted(operator.axes, key=lambda axis: axis.name)}
        self.base = operator.base

    def values(self, axis: str) -> Sequence[Any]:
        return self._axes[axis].values if axis in self._axes else ()

    def admits(self, changes: Changes) -> bool:
        point = self.base | dict(changes)
        for name, _ in changes:
            when = self._axes[name].when
            if when and not when(point):
                return False
        return True

    @functools.cached_property
    def cover(self) -> list[Changes]:
        """For each value, the case that has it with the fewest other changes."""
        cover: list[Changes] = [(), *self._at_depth(1)]
        covered = {pair for changes in cover for pair in changes}
        missing = {(a.name, v) for a in self._axes.values() for v in a.values[1:]} - covered
        for changes in itertools.chain(*map(self._at_depth, range(2, _DEPTH + 1))):
            if not missing:
                break
            if missing.intersection(changes):
                cover.append(changes)
                missing.difference_update(changes)
        return cover

    def jobs(self, stage: int, seed: int) -> Iterator[Job]:
        done = set(self.cover)
        todo = self.cover if stage == 1 else (d for d in self._at_depth(stage) if d not in done)
        return (self.job(changes, seed) for changes in todo)

    def job(self, changes: Changes, seed: int) -> Job:
        name = self.operator.name
        suite = f"{PREFIX}/{name}"
        case_id = suite + "".join([f"/{axis}={value}" for axis, value in changes])
        if seed:
            case_id += f"/seed={seed}"
        recipe = functools.partial(_make, name, case_id, changes)
        return Job(case_id, suite, case_id, name, recipe, (PREFIX,), True, axis_values=changes)

    def _at_depth(self, depth: int) -> Iterator[Changes]:
        others = [[(axis.name, value) for value in axis.values[1:]] for axis in self._axes.values()]
        return filter(self.admits, _scattered(list(itertools.combinations(others, depth))))


def _scattered(groups: list[tuple[list[tuple[str, Any]], ...]]) -> Iterator[Changes]:
    """Every combination within each group of axes. Groups take turns, so neighbours are unlike."""
    totals = [math.prod(map(len, group)) for group in groups]
    for step in range(max(totals, default=0)):
        for group, total in zip(groups, totals, strict=True):
            if step < total:
                number, changes = step * _STRIDE % total, []
                for pairs in group:
                    number, position = divmod(number, len(pairs))
                    changes.append(pairs[position])
                yield tuple(changes)


def _in_turn(streams: list[Iterator[Item]]) -> Iterator[Item]:
    while streams:
        unfinished = []
        for stream in streams:
            for item in stream:
                unfinished.append(stream)
                yield item
                break
        streams = unfinished


def _make(operator: str, case_id: str, changes: Changes) -> Case:
    entry = registry()[operator]
    point = entry.base | dict(changes)
    draft = entry.draft(point, Draw(case_id, point))
    return replace(draft, operator=operator, outputs=entry.answers(draft), id=case_id)
