"""Commands for a user to paste."""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path


def command(words: Iterable[str]) -> str:
    """One printable line for any POSIX shell, so that no report has to escape part of it."""
    return " ".join(map(_quoted, words))


def positional(paths: Iterable[Path]) -> list[str]:
    """As arguments that no command takes for flags."""
    return [f"./{path}" if str(path).startswith("-") else str(path) for path in paths]


def _quoted(word: str) -> str:
    if word.isprintable() and "<LAVA_" not in word:
        return shlex.quote(word)
    stem = word.rstrip("\n")
    data = stem.encode(errors="surrogateescape")
    format = re.sub(rb"^-|[^\w ./-]", lambda byte: b"\\%03o" % byte[0][0], data).decode()
    # $(...) drops newlines at the end. Only dash lacks the form that keeps them.
    return f"\"$(printf '{format}')\"" + r"$'\n'" * (len(word) - len(stem))
