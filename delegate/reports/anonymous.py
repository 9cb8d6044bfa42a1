"""Keeping the names of a user's machines and folders out of what goes to a vendor."""

import dataclasses
import os
import re

from delegate.backends.environment import Environment

# Any other fact, and any that is added later, stays with the user.
_SHARED = (
    *("tool", "cpu", "gpu", "architecture", "os", "emulated", "python", "numpy"),
    *(
        "runtime",
        "runtime_version",
        "armnn_release",
        "compute_library",
        "backends",
        "reference",
        "compiler",
    ),
)
# The folders of an absolute path. Only between quotes is a space known to be part of it.
_FOLDERS = re.compile(r"""(?<=['"])/[^'"\n:;]*/|(?<![\w./])/+(?:[^\s/'":;,]+/+)+""")


_BOARD = re.compile(r"\b(ssh|adb)://[^\s']*")


def text(words: str, facts: Environment) -> str:
    """A log, a message or a command, with only the last name of each path."""
    known = os.getcwd(), os.path.expanduser("~"), os.path.dirname(facts.delegate or "")
    for folder in known:  # These may hold spaces.
        words = words.replace(folder, folder.replace(" ", "_"))
    words = _FOLDERS.sub("", _BOARD.sub("BOARD", words))
    for host in filter(None, {facts.board, os.uname().nodename}):
        words = re.sub(rf"(?<![\w-]){re.escape(host)}(?![\w-])", "HOST", words)
    return words


def environment(facts: Environment) -> Environment:
    return dataclasses.replace(
        Environment(**{name: getattr(facts, name) for name in _SHARED}),
        delegate=facts.delegate and os.path.basename(facts.delegate),
        armnn=facts.armnn and os.path.basename(facts.armnn),
        options={key: text(value, facts) for key, value in facts.options.items()},
    )
