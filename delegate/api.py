"""The functions of the public API."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from delegate.case import Case
from delegate.engine.job import Job
from delegate.engine.make import make
from delegate.engine.runner import Runner
from delegate.engine.start import fork_server
from delegate.errors import InputError, Unsupported
from delegate.graph import writer
from delegate.result import Result
from delegate.runtime import backends as backend_names
from delegate.sources import intake, suites
from delegate.sources.naming import Ids

_IS_A_GRAPH = "it is a graph, which a Case cannot hold; `delegate-check run` and pytest run it"


def load_cases(*paths: str | os.PathLike[str]) -> list[Case]:
    """The cases in these files and folders or, with none, those of the built-in suites.

    A case that TFLite cannot express has no tensors, and says why in `unsupported`. So does a
    graph, since a `Case` is one node. The built-in suites leave such cases out.
    """
    cases = []
    for job in suites.source([Path(path) for path in paths])(backend_names.BUILTIN):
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
) -> list[Result]:
    """Run each case on each backend, in worker processes. With no backends, on those available."""
    if workers < 1 or not timeout > 0:
        raise InputError("workers and timeout must be above 0")
    names = [backends] if isinstance(backends, str) else backends
    library = os.fspath(delegate) if delegate else None
    choice = backend_names.choose(names, library, delegate_options or {})
    ids = Ids()
    jobs = [_job(case, ids) for case in cases]
    with Runner(fork_server(runtime), choice, workers=workers, timeout=timeout) as runner:
        runner.load(backend.name for backend in choice.backends)
        loaded = runner.environment.backends
        return [result for name in loaded for result in runner.results(name, jobs)]


def _job(case: Case, ids: Ids) -> Job:
    operator, recipe = intake.admit(lambda: case, case.operator)
    suite = case.suite or case.operator
    return Job(case.id or ids.next(suite, case.name), suite, case.name, operator, recipe)
