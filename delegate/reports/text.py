"""Keeping users' names and native logs as text."""

import re

# Control characters, lone surrogates, and the marks that reverse or break a line.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]",
)


def printable(text: str, *, keep: str = "") -> str:
    """Each character that a terminal or XML would act on becomes its escape, but for `keep`."""
    return _UNPRINTABLE.sub(lambda c: c[0] if c[0] in keep else ascii(c[0])[1:-1], text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
