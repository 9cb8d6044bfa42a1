"""The models that a user names, as one source."""

import contextlib
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from delegate import shell
from delegate.engine.run.job import Job
from delegate.engine.run.runner import Runner
from delegate.errors import InputError
from delegate.files import visible_files
from delegate.sources.model import bundles, input_files, model_scenarios
from delegate.sources.model.feeding import Feeding
from delegate.sources.model.model_file import Model
from delegate.sources.naming import labels, slug

_NODE_ID = re.compile(r"(.+?)/((?:subgraph\d+/)?\d+\.[^/]+)")


class Models:
    """Everything is read at once, so that bad input stops a run before it starts."""

    def __init__(
        self, paths: Sequence[Path], feeding: Feeding, resources: contextlib.ExitStack
    ) -> None:
        found = {os.path.realpath(file): file for path in paths for file in _files(path)}
        files = [each for path in found.values() for each in bundles.models_in(path, resources)]
        if not files:
            raise InputError(f"no .tflite file in {', '.join(map(str, paths))}")
        if feeding.reference and len(files) > 1:
            raise InputError("--reference is for one model")
        ways = [
            (*map(slug, file.source.absolute().parent.parts[1:]), slug(file.stem)) for file in files
        ]
        self.models = [
            Model(file, feeding, resources, among_others=len(files) > 1) for file in files
        ]
        for model, way, label in zip(self.models, ways, labels(ways), strict=True):
            if label != way[-1]:  # It depends on its neighbours, and so does the way back to it.
                model.rename(label, paths, feeding)
        if all(model.misfit for model in self.models):
            raise InputError(self.models[0].misfit)
        self._feeding = feeding
        self._origin = ("model", *shell.positional(paths), *feeding.arguments())

    def keep_largest(self) -> None:
        """Of a bundle's models, the one with the most nodes."""
        self.models, others = [max(self.models, key=lambda m: len(m.graph.nodes))], self.models[1:]
        self.models[0].notes += ["of the bundle's models, only this one was run"] * bool(others)

    def files(self) -> Iterator[Path]:
        """Those that the jobs come from."""
        yield from (path for m in self.models for path in (m.file.source, *m.file.weights))
        for path in self._feeding.paths:
            yield from input_files.in_folder(path)[0] if path.is_dir() else [path]
        yield from filter(None, [self._feeding.reference])

    def listed_jobs(self, threads: Sequence[int] = ()) -> list[Job]:
        return [job for model in self.models for job in model.listed_jobs(threads)]

    def jobs(self, runner: Runner, resources: contextlib.ExitStack) -> list[Job]:
        """Runs each on the reference kernels. The jobs last until `resources` is closed."""
        jobs = []
        for model in self.models:
            jobs += model.jobs(runner, resources)
            name = model.file.stem if model.file.member else model.file.source.name
            runner.environment.inputs += (f"{name}: {note}" for note in model.notes)
            if model.misfit:
                runner.environment.warn(f"{name} got seeded inputs: {model.misfit}")
        return model_scenarios.with_partners(jobs, self._origin)


def outlines(jobs: Sequence[Job]) -> dict[str, list[str]]:
    """What a baseline needs in order to follow the nodes of these jobs' models."""
    found: dict[str, list[str]] = {}
    for job in jobs:
        if job.node is not None and (parts := _NODE_ID.fullmatch(job.id)):
            digest = zlib.crc32(str(job.test().graph).encode(errors="replace")) & 0xFFFF
            found.setdefault(parts[1], []).append(f"{parts[2]}={digest:04x}")
    return found


def _files(path: Path) -> list[Path]:
    if not os.path.isdir(path):
        return [path]
    return [file for file in visible_files(path) if file.suffix.lower() in bundles.SUFFIXES]
