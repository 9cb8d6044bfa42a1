"""Reading what a delegate printed."""

import functools
import re

from delegate.backends.chatter import LITERT_CHATTER

NO_MESSAGE = "no message"
# Arm NN's delegate gives its reasons at TFLite's INFO level, so only greetings can be dropped.
_NOISE = re.compile(r"^(VERBOSE|Info|Debug|Trace)\b|^INFO: .*\b(Created|Initialized)\b")
_SEVERITY = re.compile(r"^(INFO|WARNING|ERROR|Warning|Error|Fatal): *")
# TFLite joins the messages of its error reporter with nothing between them.
_SEAM = re.compile(
    r"(?<=[a-z.)])(?=Operator [A-Z_]+ \[|Node number \d)|(?<=\.)(?=tflite/|tensorflow/)"
)
_MOST_CHARACTERS = 600
# TFLite says this only once in a process, so which case gets it is chance.
_SAID_ONCE = re.compile(r"(\w+: )?Attempting to use a delegate that only supports static-sized.*")


def stable(log: str) -> str:
    """The log without what depends on the cases that ran before."""
    return log and _SAID_ONCE.sub("", log).strip()


@functools.lru_cache(maxsize=256)
def essence(log: str) -> str:
    """The lines that may say why, as one line and without repeats."""
    log = _SEAM.sub("\n", LITERT_CHATTER.sub("", log))
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    telling = [_SEVERITY.sub("", line) for line in lines if not _NOISE.match(line)]
    return " | ".join(dict.fromkeys(telling))[:_MOST_CHARACTERS]


@functools.lru_cache(maxsize=256)
def gist(message: str) -> str:
    """A message without what varies from case to case: numbers, and lists of them."""
    return re.sub(r"(?<![\w.])-?\d[\w.]*(\s*[,x]\s*-?\d[\w.]*)*", "N", message)[:300]
