"""LAVA's result signals."""

import hashlib
import re
from collections.abc import Iterator, Sequence

from delegate.result import Verdict
from delegate.results.record import Record

# LAVA ends a signal at `>` and splits it at white space and `=`. A name is also part of a URL.
_AWKWARD = re.compile(r"[^A-Za-z0-9_/=]")
_SEPARATORS = str.maketrans("/=", ".-")
_LONGEST_NAME = 200


def signals(records: Sequence[Record]) -> Iterator[str]:
    for record in records:
        board = [record.environment.board] if len(records) > 1 else []
        for result in record:
            passed = result.verdict is Verdict.PASS
            word = "fail" if record.fails(result) else "pass" if passed else "skip"
            name = case_name(*board, result.backend, result.id)
            yield f"<LAVA_SIGNAL_TESTCASE TEST_CASE_ID={name} RESULT={word}>\n"


def case_name(*parts: str) -> str:
    """Distinct for distinct parts: where a character is lost, a digest of them all is added."""
    path = "/".join(parts)
    name = _AWKWARD.sub("_", path)[:_LONGEST_NAME]
    if name != path or any("/" in part for part in parts[:-1]):
        name += "/" + hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]
    return name.translate(_SEPARATORS)
