"""All that a node needs to know. The controller settles it, so every node collects the same."""

import contextlib
import functools
import io
import math
import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from delegate.backends import choice as backends
from delegate.backends.board import address
from delegate.engine.run import scenarios
from delegate.engine.run.job import Job, refusal
from delegate.errors import InputError
from delegate.files import naming, scratch_file, write_scratch
from delegate.reports.text import printable
from delegate.results.baseline.reader import Baseline
from delegate.results.result import Result, Verdict
from delegate.sources import suites
from delegate.sources.model.feeding import Feeding
from delegate.sources.model.model_file import Model
from delegate.sources.model.models import Models
from delegate.version import VERSION

NAME = "delegate-check"
_DEFAULT_TIMEOUT = 60.0


@dataclass(frozen=True)
class Order:
    # The cases of each backend.
    jobs: dict[str, list[Job]]
    named: list[str]
    library: str | None
    options: dict[str, str]
    runtime: str | None
    timeout: float
    baseline: Baseline | None
    require_delegation: bool
    models: list[Model]
    threads: list[int]
    board: address.Board | None

    @functools.cached_property
    def _mirrored(self) -> set[str]:
        return {job.id for jobs in self.jobs.values() for job in jobs if job.mirrored}

    def counts(self, result: Result) -> bool:
        """On an absent backend the command line has results only for cases that name it."""
        return result.verdict is not Verdict.SKIPPED or result.id in self._mirrored

    def choice(self) -> backends.Choice:
        """The backends as this machine finds them."""
        choice = backends.choose(
            self.named, self.library, self.options, None, 0, self.threads, self.board
        )
        names = [backend.name for backend in choice.backends]
        if names != list(self.jobs):
            raise InputError(
                f"the delegate here calls for {', '.join(names)}, which the controller cannot "
                "know: give --delegate-backend"
            )
        return choice


@contextlib.contextmanager
def as_usage_error() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        raise pytest.UsageError(f"{NAME}: {printable(str(error), keep=chr(10))}") from None


def printed(show: Callable[[], object]) -> str:
    """What one of the command line's views prints."""
    with contextlib.redirect_stdout(io.StringIO()) as text:
        show()
    return text.getvalue().strip("\n")


def from_flags(config: pytest.Config, baseline: Baseline | None) -> Order:
    flags = config.option
    named, options = (
        flags.delegate_backend or [],
        backends.parse_options(flags.delegate_options or ""),
    )
    threads = backends.parse_threads(flags.delegate_threads)
    board = address.parse(
        flags.delegate_board, flags.delegate_board_runtime, flags.delegate_board_reset
    )
    choice = backends.choose(named, flags.delegate_library, options, None, 0, threads, board)
    sources = [suites.source([])] if flags.delegate_suites else []
    if flags.delegate_cases:
        sources.append(suites.source([Path(path) for path in flags.delegate_cases]))
    models: list[Model] = []
    names: list[Job] = []
    if flags.delegate_models:
        feeding = Feeding([Path(path) for path in flags.delegate_input or ()])
        config.add_cleanup((samples := contextlib.ExitStack()).close)
        models = Models([Path(path) for path in flags.delegate_models], feeding, samples).models
        # Only their names: a node makes them itself.
        listed = (job for model in models for job in model.listed_jobs(threads))
        names = [
            replace(job, recipe=refusal("not observed"), review=None, plain=None) for job in listed
        ]
    elif flags.delegate_input:
        raise InputError("--delegate-input needs --delegate-models")
    jobs = {
        b.name: [
            *(job for each in sources for job in scenarios.on_each_count(each(b.name), threads)),
            *scenarios.for_backend(b, names),
        ]
        for b in choice.backends
    }
    for own in jobs.values():
        if len({job.id for job in own}) < len(own):
            raise InputError("a file's ids are those of the built-in suites or a model: rename it")
    return Order(
        jobs,
        named,
        flags.delegate_library,
        options,
        flags.delegate_runtime and flags.delegate_runtime.lower(),
        _seconds(flags.delegate_timeout),
        baseline,
        flags.require_delegation,
        models,
        threads,
        board,
    )


def _seconds(text: str | None) -> float:
    with contextlib.suppress(ValueError):
        if 0 < (seconds := float(_DEFAULT_TIMEOUT if text is None else text)) < math.inf:
            return seconds
    raise InputError(f"--delegate-timeout must be a number of seconds above 0, not {text!r}")


class _Pickler(pickle.Pickler):
    """An array from NumPy 2, or a path from Python 3.13, would not load on an older board."""

    def __init__(self, file: io.BytesIO, models: list[str]) -> None:
        super().__init__(file, protocol=5)
        self._models = {path: number for number, path in enumerate(models)}

    def persistent_id(self, value: Any) -> int | None:
        """A model's file is sent along, and has another path on the node."""
        return self._models.get(value) if type(value) is str else None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Path):
            return _path, (os.fsencode(value),)
        if not isinstance(value, np.ndarray | np.generic):
            return NotImplemented
        form = (value.dtype.str, value.shape, isinstance(value, np.generic))
        return _array, (value.tobytes(), *form)


def _path(name: bytes) -> Path:
    return Path(os.fsdecode(name))


def _array(data: bytes, dtype: str, shape: tuple[int, ...], is_scalar: bool) -> Any:
    array = np.frombuffer(data, dtype).reshape(shape).copy()
    return array[()] if is_scalar else array


def pack(order: Order) -> tuple[str, bytes, list[bytes]]:
    packed, paths, models = io.BytesIO(), [model.graph.file for model in order.models], []
    _Pickler(packed, paths).dump(order)
    for path in map(Path, paths):
        with naming(path):
            models.append(path.read_bytes())
    return VERSION, packed.getvalue(), models


def unpack(version: str, packed: bytes, models: Sequence[bytes] = ()) -> Order:
    if version != VERSION:
        raise InputError(f"this node has version {VERSION} and the controller {version}")
    paths = []
    for model in models:
        with scratch_file() as file:
            write_scratch(file, model)
            paths.append(f"/proc/{os.getpid()}/fd/{os.dup(file.fileno())}")  # For the whole run.

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: int) -> str:
            return paths[number]

    order: Order = Unpickler(io.BytesIO(packed)).load()
    return order
