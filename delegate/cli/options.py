"""What `run`, `sweep` and `model` have in common. It imports nothing slow."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from delegate.backends.choice import Choice
from delegate.engine.run.start import RuntimeServer, fork_server
from delegate.reports.outputs import Outputs
from delegate.sources.selection import Selection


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
    exclusive: bool = False
    journal: Path | None = None


@contextlib.contextmanager
def started(options: Options, *preload: str) -> Iterator[RuntimeServer | None]:
    """Enter this before any slow import: the runtime then loads beside it. A listing needs none."""
    if options.listing:
        yield None
        return
    with contextlib.closing(fork_server(options.runtime, *preload)) as server:
        yield server
