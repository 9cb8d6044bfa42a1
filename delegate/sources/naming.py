"""Ids for cases that users named."""

import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Sequence

_LONGEST_PART = 80


def slug(text: str) -> str:
    """Lower-case words joined by underscores, safe in a baseline, a shell and a file name."""
    words = "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", text).lower())) or "case"
    if len(words.encode()) <= _LONGEST_PART:
        return words
    start = words.encode()[: _LONGEST_PART - 9].decode(errors="ignore")
    return f"{start}_{zlib.crc32(words.encode()):08x}"


class Ids:
    """Names repeat in real files. The second of a name gets `.2`, which no slug can hold."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def next(self, *names: str) -> str:
        plain = "/".join(map(slug, names))
        self._seen[plain] += 1
        return plain if self._seen[plain] == 1 else f"{plain}.{self._seen[plain]}"


def labels(ways: Sequence[tuple[str, ...]]) -> list[str]:
    """A file's last name, and as many folders before it as it takes to tell it from the others."""
    endings = Counter(way[start:] for way in set(ways) for start in range(len(way)))
    seen: Counter[str] = Counter()
    found = []
    for way in ways:
        start = max((n for n in range(len(way)) if endings[way[n:]] == 1), default=0)
        label = "/".join(way[start:])
        seen[label] += 1
        found.append(label if seen[label] == 1 else f"{label}.{seen[label]}")
    return found
