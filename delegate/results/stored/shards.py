"""Whether shards add up to a whole run."""

import hashlib
import re
from collections.abc import Iterable

from delegate.backends.environment import Environment

_ENTRY = re.compile(r"(\d{1,9})/(\d{1,9}) of (.*)")
_MOST_NAMED = 10


def entry(shard: str, backend: str, cases: Iterable[str]) -> str:
    """An item of `Environment.shards`. `cases` are all shards', and so tell the command."""
    digest = hashlib.sha256()
    for case in cases:
        digest.update(ascii(case).encode())
    return f"{shard} of {backend}, selection {digest.hexdigest()[:8]}"


def entries(facts: Environment) -> list[str]:
    """Reports of the first release give only the shards' numbers."""
    names = facts.backends or ["the run"]
    numbers = re.findall(r"\d+/\d+", facts.shard)
    return facts.shards or [f"{shard} of {name}" for shard in numbers for name in names]


def missing(held: Iterable[str]) -> list[str]:
    """A sentence for each command of which some shards are there and some are not."""
    commands: dict[tuple[int, str], set[int]] = {}
    for found in filter(None, map(_ENTRY.fullmatch, held)):
        commands.setdefault((int(found[2]), found[3]), set()).add(int(found[1]))
    sentences = []
    for (count, what), there in sorted(commands.items()):
        looked_at = range(1, min(count, len(there) + _MOST_NAMED) + 1)
        if lacking := [f"{number}/{count}" for number in looked_at if number not in there]:
            more = ", ..." if len(there) + len(lacking) < count else ""
            sentences.append(f"no report has shard {', '.join(lacking)}{more} of {what}")
    if sentences and len({(count, what.partition(",")[2]) for count, what in commands}) > 1:
        sentences.append("the reports differ in their cases, so they may be of different commands")
    return sentences
