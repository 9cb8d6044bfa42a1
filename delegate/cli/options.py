"""What `run`, `sweep` and `model` have in common. It imports nothing slow."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from delegate.reports.outputs import Outputs
from delegate.runtime.backends import Choice
from delegate.sources.selection import Selection
from delegate.workers.nursery import Nursery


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
        Nursery(options.runtime, ["delegate.engine.examiner", *preload])
    ) as nursery:
        yield nursery
