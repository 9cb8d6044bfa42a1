"""Telling shards of one run from runs to be compared, and joining the shards."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from delegate.backends.environment import Environment
from delegate.results.record import Record
from delegate.results.result import EXIT
from delegate.results.stored import shards
from delegate.results.stored.saved import Part, key

Run = list[Part]
# Between the values of a fact on which a run's hosts differ.
_AND = " + "


def records(parts: Sequence[Part], new_record: Callable[[Environment], Record]) -> list[Record]:
    """A record for each board, or for each run where one board ran a case more than once."""
    # A host's own shards find each other first, lest two boards of one kind trade shards.
    by_host = _gather([[part] for part in parts], same_host=True)
    made: dict[str, Record] = {}
    for run in _gather(by_host, same_host=False):
        environment = _joined([part.environment for part in run])
        name, number = environment.board, 1
        while environment.board in made:
            number += 1
            environment.board = f"{name} ({number})"
        made[environment.board] = record = new_record(environment)
        record.repair = run[0].repair
        _fill(record, run)
    # One shard may be looked at alone, or compared with the same shard of another board.
    if len({shard for part in parts for shard in part.environment.shard.split(_AND) if shard}) > 1:
        for record in made.values():
            record.missing_shards = shards.missing(record.environment.shards)
    return list(made.values())


def _gather(pieces: Iterable[Run], *, same_host: bool) -> list[Run]:
    runs: list[Run] = []
    for piece in pieces:
        for run in runs:
            if same_host and run[0].environment.board != piece[0].environment.board:
                continue
            if all(_are_shards(one, other) for one in run for other in piece):
                run += piece
                break
        else:
            runs.append(piece)
    return runs


def _are_shards(one: Part, other: Part) -> bool:
    a, b = one.environment, other.environment
    return (
        _machine(a) == _machine(b)
        # A file of `builtin` alone knows of no delegate, and goes with any.
        and (not a.delegate or not b.delegate or _delegate(a) == _delegate(b))
        and all(
            its_key.startswith(f"{EXIT}\0") for its_key in one.places.keys() & other.places.keys()
        )
    )


def _machine(facts: Environment) -> tuple[object, ...]:
    return facts.cpu, facts.architecture, facts.emulated, facts.runtime, facts.runtime_version


def _delegate(facts: Environment) -> tuple[object, ...]:
    # Each job of a farm may unpack the libraries in a folder of its own.
    return *(os.path.basename(path or "") for path in (facts.delegate, facts.armnn)), facts.options


def _joined(environments: Sequence[Environment]) -> Environment:
    """Nothing that any shard said of itself is dropped."""
    joined = replace(environments[0])
    for name, first in vars(environments[0]).items():
        values = [value for facts in environments if (value := getattr(facts, name))]
        if isinstance(first, bool):
            setattr(joined, name, any(values))
        elif isinstance(first, list):
            setattr(joined, name, list(dict.fromkeys(item for value in values for item in value)))
        elif isinstance(first, dict):
            setattr(joined, name, {k: item for value in values for k, item in value.items()})
        elif len(environments) > 1 and values:
            distinct = {piece for value in values for piece in value.split(_AND)}
            setattr(joined, name, _AND.join(sorted(distinct)))
    held = [entry for facts in environments for entry in shards.entries(facts)]
    joined.shards = list(dict.fromkeys(held))
    if not shards.missing(held):
        joined.shard, joined.shards = "", []
    return joined


def _fill(record: Record, run: Run) -> None:
    endings = {}  # Every shard destroys the delegate.
    for part in run:
        for result in part.results():
            if result.id == EXIT:
                endings[result.backend] = result
            else:
                record.add(result)
        part.places.clear()
    for result in endings.values():
        record.add(result)
    record.group_findings()
    # The smallest case of all is also the smallest of its own shard, which shrank it.
    earlier = {key(finding.smallest): finding for part in run for finding in part.findings}
    for finding in record.findings:
        if known := earlier.get(key(finding.smallest)):
            finding.shrunk, finding.saved_in = known.shrunk, known.saved_in
            finding.title = known.title if known.count == finding.count else finding.title
