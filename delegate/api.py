"""The functions of the public API."""

import contextlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from delegate.backends import choice as backend_names
from delegate.backends.board import address
from delegate.backends.spec import PLAIN
from delegate.case import Array, Case
from delegate.engine.make import make
from delegate.engine.run.job import Job
from delegate.engine.run.runner import Runner
from delegate.engine.run.scenarios import for_backend, on_each_count
from delegate.engine.run.start import fork_server
from delegate.errors import InputError, Unsupported
from delegate.graph import writer
from delegate.results.result import Result
from delegate.sources import suites
from delegate.sources.cases import intake
from delegate.sources.model.feeding import MIN_SCORE, MOST_INVOKES, TOKENS, Feeding
from delegate.sources.model.models import Models
from delegate.sources.naming import Ids

_IS_A_GRAPH = "it is a graph, which a Case cannot hold; `delegate-check run` and pytest run it"


def load_cases(*paths: str | os.PathLike[str]) -> list[Case]:
    """The cases in these files and folders or, with none, those of the built-in suites.

    A case that TFLite cannot express has no tensors, and says why in `unsupported`. So does a
    graph, since a `Case` is one node. The built-in suites leave such cases out.
    """
    cases = []
    for job in suites.source([Path(path) for path in paths])(PLAIN.name):
        try:
            case = job.recipe()
        except Unsupported as reason:
            case = Case(job.operator, (), (), unsupported=str(reason))
        if not isinstance(case, Case):
            case = Case(job.operator, (), (), unsupported=_IS_A_GRAPH)
        if job.mirrored and case.unsupported:
            continue  # Callers count on every built-in case having a model.
        # A mirrored case's names hold a backend, which these cases do not have yet.
        suite, name = job.id.split("/") if job.mirrored else (job.suite, job.name)
        cases.append(replace(case, id=job.id, suite=suite, name=name))
    return cases


def build_model(case: Case) -> bytes:
    """The case's `.tflite` flatbuffer. The same case always gives the same bytes."""
    try:
        return writer.write(make(intake.checked(case)).graph)
    except Unsupported as reason:
        raise InputError(str(reason)) from None


def run(
    cases: Iterable[Case],
    *,
    backends: str | Iterable[str] = (),
    delegate: str | os.PathLike[str] | None = None,
    delegate_options: Mapping[str, str] | None = None,
    runtime: str | None = None,
    workers: int = 1,
    timeout: float = 60.0,
    threads: int | Iterable[int] = (),
    board: str | None = None,
    board_runtime: str | None = None,
    board_reset: str | None = None,
    compile: str = "",
) -> list[Result]:
    """Run each case on each backend, in worker processes. With no backends, on those available."""
    ids = Ids()
    jobs = [_job(case, ids) for case in cases]
    where = address.parse(board, board_runtime, board_reset)
    choice = _choice(backends, delegate, delegate_options, threads, where, compile)
    return _results(
        lambda *_: list(on_each_count(jobs, choice.threads)), choice, runtime, workers, timeout
    )


def check_model(
    *paths: str | os.PathLike[str],
    inputs: Iterable[str | os.PathLike[str] | Array | Mapping[str, Array]] = (),
    shapes: Mapping[str, Sequence[int]] | None = None,
    pixel_range: tuple[float, float] | None = None,
    invokes: int | None = None,
    signature: str = "",
    sample_rate: int | None = None,
    carry: Mapping[str, str] | None = None,
    prompt: Sequence[int] = (),
    tokens: int = TOKENS,
    min_score: float = MIN_SCORE,
    reference: str | os.PathLike[str] | None = None,
    precision: str | None = None,
    steps: int = 0,
    backends: str | Iterable[str] = (),
    delegate: str | os.PathLike[str] | None = None,
    delegate_options: Mapping[str, str] | None = None,
    runtime: str | None = None,
    workers: int = 1,
    timeout: float = 60.0,
    threads: int | Iterable[int] = (),
    board: str | None = None,
    board_runtime: str | None = None,
    board_reset: str | None = None,
    compile: str = "",
) -> list[Result]:
    """What `delegate-check model` finds: results for the nodes, the scenarios and the whole."""
    if isinstance(inputs, str | os.PathLike | np.ndarray | Mapping):
        inputs = [inputs]
    given = [Path(item) if isinstance(item, str | os.PathLike) else item for item in inputs]
    if invokes is not None and not 1 <= invokes <= MOST_INVOKES:
        raise InputError(f"invokes must be from 1 to {MOST_INVOKES:,}")
    if not 1 <= tokens <= MOST_INVOKES or min(prompt, default=0) < 0:
        raise InputError(f"tokens must be from 1 to {MOST_INVOKES:,}, and a prompt's ids from 0")
    feeding = Feeding(
        given,
        invokes,
        reference=Path(reference) if reference else None,
        shapes=shapes or {},
        pixel_range=pixel_range,
        signature=signature,
        sample_rate=sample_rate,
        carry=carry or {},
        prompt=list(prompt),
        tokens=tokens,
        min_score=min_score,
    )
    where = address.parse(board, board_runtime, board_reset)
    choice = _choice(
        backends, delegate, delegate_options, threads, where, compile, precision, steps
    )
    with contextlib.ExitStack() as samples:
        models = Models([Path(path) for path in paths], feeding, samples)
        return _results(models.jobs, choice, runtime, workers, timeout)


def _choice(
    backends: str | Iterable[str],
    delegate: str | os.PathLike[str] | None,
    options: Mapping[str, str] | None,
    threads: int | Iterable[int],
    board: address.Board | None,
    compile: str,
    precision: str | None = None,
    steps: int = 0,
) -> backend_names.Choice:
    names = [backends] if isinstance(backends, str) else backends
    library = os.fspath(delegate) if delegate else None
    listed = [threads] if isinstance(threads, int) else threads
    counts = backend_names.parse_threads(",".join(map(str, listed)) or None)
    return backend_names.choose(
        names, library, options or {}, precision, steps, counts, board, compile
    )


def _results(
    jobs_for: Callable[[Runner, contextlib.ExitStack], list[Job]],
    choice: backend_names.Choice,
    runtime: str | None,
    workers: int,
    timeout: float,
) -> list[Result]:
    if workers < 1 or not timeout > 0:
        raise InputError("workers and timeout must be above 0")
    with (
        contextlib.ExitStack() as resources,
        Runner(fork_server(runtime), choice, workers=workers, timeout=timeout) as runner,
    ):
        runner.load(backend.name for backend in choice.backends)
        jobs, loaded = jobs_for(runner, resources), runner.environment.backends

        def own(name: str) -> list[Job]:
            return for_backend(runner.backend(name), jobs)

        results = [result for name in loaded for result in runner.results(name, own(name))]
        return [*results, *runner.endings()]


def _job(case: Case, ids: Ids) -> Job:
    operator, recipe = intake.admit(lambda: case, case.operator)
    suite = case.suite or case.operator
    return Job(case.id or ids.next(suite, case.name), suite, case.name, operator, recipe)
