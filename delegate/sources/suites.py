"""What `run` and `build` take: the user's paths or, with none, the built-in suites."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

from delegate.engine.job import Source
from delegate.sources import mirror, requested


def source(paths: Sequence[Path]) -> Source:
    if not paths:
        return functools.cache(lambda backend: [*requested.jobs(), *mirror.jobs(backend)])
    from delegate.sources.paths import jobs  # Its validator is slow to import.

    everything = jobs(paths)
    return lambda backend: everything


def files(paths: Sequence[Path]) -> Iterator[Path]:
    """Those that the cases come from."""
    from delegate.sources.paths import case_files

    for path in paths:
        yield from case_files(path)
