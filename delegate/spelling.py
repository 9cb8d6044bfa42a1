"""Suggesting the name that a user meant."""

import difflib
from collections.abc import Iterable

_LEAST_LIKENESS = 0.55


def suggestion(word: str, names: Iterable[str]) -> str:
    """Such as " (did you mean 'stride_w'?)", or nothing if no name is near."""
    word = word[:100].lower()

    def likeness(name: str) -> tuple[float, int]:
        matcher = difflib.SequenceMatcher(None, word, name.lower())
        return matcher.ratio(), matcher.find_longest_match().size

    nearest = max(names, key=likeness, default="")
    return f" (did you mean {nearest!r}?)" if likeness(nearest)[0] >= _LEAST_LIKENESS else ""
