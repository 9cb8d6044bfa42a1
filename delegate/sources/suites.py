"""What `run` and `build` take: the user's paths or, with none, the built-in suites."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

from delegate.engine.run.job import Source
from delegate.sources.builtin import armnn_suites, requested


def source(paths: Sequence[Path]) -> Source:
    if not paths:
        return functools.cache(lambda backend: [*requested.jobs(), *armnn_suites.jobs(backend)])
    from delegate.sources.cases.paths import jobs  # Its validator is slow to import.

    everything = jobs(paths)
    return lambda backend: everything


def files(paths: Sequence[Path]) -> Iterator[Path]:
    """Those that the cases come from."""
    from delegate.sources.cases.paths import case_files

    for path in paths:
        yield from case_files(path)
