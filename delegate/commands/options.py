"""What `run`, `sweep` and `model` have in common. It imports nothing slow."""

import contextlib
import enum
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from delegate.execution.backends import Choice
from delegate.execution.nursery import Nursery
from delegate.sources.selection import Selection


class ExitCode(enum.IntEnum):
    OK = 0
    FAILED = 1
    BAD_INPUT = 2
    INTERRUPTED = 130


@dataclass(frozen=True)
class Outputs:
    """How results are judged as a whole, and where they go."""

    json: Path | None = None
    junit: Path | None = None
    html: Path | None = None
    lava: bool = False
    baseline: Path | None = None
    write_baseline: Path | None = None
    require_delegation: bool = False


@dataclass(frozen=True)
class Options:
    choice: Choice
    runtime: str | None
    workers: int
    timeout: float
    selection: Selection = field(default_factory=Selection)
    outputs: Outputs = field(default_factory=Outputs)
    save_failures: Path | None = None
    # "cases", "suites" or "count", to list and not run.
    listing: str | None = None


@contextlib.contextmanager
def started(options: Options, *preload: str) -> Iterator[Nursery | None]:
    """Enter this before any slow import: the runtime then loads beside it. A listing needs none."""
    if options.listing:
        yield None
        return
    with contextlib.closing(
        Nursery(options.runtime, ["delegate.judging.examiner", *preload])
    ) as nursery:
        yield nursery
