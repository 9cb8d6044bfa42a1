"""Keeping users' names and native logs as text."""

import re

# Control characters, lone surrogates, and the marks that reverse or break a line.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]",
)
# LAVA acts on this wherever it stands in a board's output, not just at the start of a line.
LAVA_MARK = "<LAVA_"


def without_controls(text: str, *, keep: str = "") -> str:
    """Each character that a terminal or XML would act on becomes its escape, but for `keep`."""
    return _UNPRINTABLE.sub(lambda c: c[0] if c[0] in keep else ascii(c[0])[1:-1], text)


def printable(text: str, *, keep: str = "") -> str:
    """Text that neither a terminal nor a LAVA dispatcher that watches it will act on."""
    return without_controls(text, keep=keep).replace(LAVA_MARK, r"\x3cLAVA_")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
