"""Following a model and its nodes through a re-export or a new file name.

A model's outline has a word for each node: the end of its id and a digest of its types, shapes and
options, as in `3.arg_max=5c1e`. Weights, scales and tensors' names are left out, as training and
exporting change them.
"""

import difflib
import itertools
from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import TypeAlias

Outline: TypeAlias = Sequence[str]


def node_id(word: str) -> str:
    return word.partition("=")[0]


def _forms(outline: Outline) -> list[str]:
    return [word.partition(".")[2] for word in outline]


def former_name(outline: Outline, earlier: Mapping[str, Outline]) -> str | None:
    """The model that shares most nodes with this one, if over half. Of equals, the last."""
    own = Counter(_forms(outline))

    def likeness(name: str) -> float:
        shared = own & Counter(_forms(earlier[name]))
        return shared.total() / max(len(outline), len(earlier[name]), 1)

    best = max(reversed(list(earlier)), key=likeness, default=None)
    return best if best is not None and likeness(best) > 0.5 else None


def same_nodes(before: Outline, after: Outline) -> dict[str, str]:
    """The id that each earlier node has now. One that is gone has none."""
    old, new = _forms(before), _forms(after)
    edits = _edits(old, new)
    found = _equal(edits, range(len(old)), range(len(new)))
    # Branches side by side may come out in another order.
    taken = set(found.values())
    free: defaultdict[str, deque[int]] = defaultdict(deque)
    for place in itertools.filterfalse(taken.__contains__, range(len(new))):
        free[new[place]].append(place)
    for place, form in enumerate(old):
        if place not in found and free[form]:
            found[place] = free[form].popleft()
    # The same operator between the same neighbours has only changed its shapes or options.
    taken = set(found.values())
    for _, old_start, old_end, new_start, new_end in edits:
        was = [place for place in range(old_start, old_end) if place not in found]
        now = [place for place in range(new_start, new_end) if place not in taken]
        operators = [node_id(old[n]) for n in was], [node_id(new[n]) for n in now]
        found |= _equal(_edits(*operators), was, now)
    return {node_id(before[was]): node_id(after[now]) for was, now in found.items()}


_Edits: TypeAlias = Sequence[tuple[str, int, int, int, int]]


def _edits(old: list[str], new: list[str]) -> _Edits:
    if old == new:  # Most often, and slow to find out by searching.
        return [("equal", 0, len(old), 0, len(new))]
    return difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()


def _equal(edits: _Edits, old: Sequence[int], new: Sequence[int]) -> dict[int, int]:
    runs = (zip(old[a:b], new[c:d], strict=True) for kind, a, b, c, d in edits if kind == "equal")
    return dict(itertools.chain.from_iterable(runs))
