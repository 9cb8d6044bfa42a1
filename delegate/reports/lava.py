"""LAVA's result signals."""

import hashlib
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence

from delegate.reports.console import say
from delegate.results import status
from delegate.results.record import Record
from delegate.results.result import Result, Verdict

# LAVA ends a signal at `>` and splits it at white space and `=`. A name is also part of a URL.
_AWKWARD = re.compile(r"[^A-Za-z0-9_/=]")
_SEPARATORS = str.maketrans("/=", ".-")
_LONGEST_NAME = 200


def signals(records: Sequence[Record]) -> Iterator[str]:
    """Those that have not been sent yet."""
    for record in records:
        board = [record.environment.board] if len(records) > 1 else []
        for result in () if record.is_streamed else record:
            yield _signal(record, result, *board)
        if status.lacks_results(record):
            yield _line(case_name(*board, "the_run_as_a_whole"), "fail")


def streaming(record: Record) -> Callable[[Result], None]:
    """A function that sends a result's signal at once, so that a board that dies has told it."""
    record.is_streamed = True
    return lambda result: send([_signal(record, result)])


def _signal(record: Record, result: Result, *board: str) -> str:
    word = "fail" if record.fails(result) else "pass" if result.verdict is Verdict.PASS else "skip"
    time = f" MEASUREMENT={result.timing.median_ms:.6f} UNITS=ms" if result.timing else ""
    return _line(case_name(*board, result.backend, result.id), word, time)


def _line(name: str, word: str, more: str = "") -> str:
    return f"<LAVA_SIGNAL_TESTCASE TEST_CASE_ID={name} RESULT={word}{more}>\n"


def send(lines: Iterable[str]) -> None:
    """To the kernel log if the job has `lava-signal: kmsg`, for which LAVA sets $KMSG."""
    for line in lines:
        if not (os.environ.get("KMSG") and _log(line)):
            sys.stdout.write(line)
    sys.stdout.flush()


def _log(line: str) -> bool:
    path = os.environ.get("DELEGATE_CHECK_KERNEL_LOG", "/dev/kmsg")
    try:
        # Opened for each line, as the kernel drops all but the first few of one opening.
        with open(os.open(path, os.O_WRONLY | os.O_APPEND), "w") as log:
            log.write(f"<0>{line}")  # The one level that every console shows.
    except OSError as error:
        say(f"warning: {path}: {error.strerror}; LAVA's signals go to stdout", error=True)
        del os.environ["KMSG"]
        return False
    return True


def case_name(*parts: str) -> str:
    """Distinct for distinct parts: where a character is lost, a digest of them all is added."""
    path = "/".join(parts)
    name = _AWKWARD.sub("_", path)[:_LONGEST_NAME]
    if name != path or any("/" in part for part in parts[:-1]):
        name += "/" + hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]
    return name.translate(_SEPARATORS)
