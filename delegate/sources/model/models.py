"""The models that a user names, as one source."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from delegate.backends.choice import BUILTIN
from delegate.engine.run.job import Job
from delegate.engine.run.runner import Runner
from delegate.errors import InputError
from delegate.files import naming
from delegate.sources.model import input_files
from delegate.sources.model.feeding import Feeding
from delegate.sources.model.model_file import Model
from delegate.sources.naming import labels, slug


class Models:
    """Everything is read at once, so that bad input stops a run before it starts."""

    def __init__(self, paths: Sequence[Path], feeding: Feeding) -> None:
        found = {os.path.realpath(file): file for path in paths for file in _files(path)}
        files = list(found.values())
        if not files:
            raise InputError(f"no .tflite file in {', '.join(map(str, paths))}")
        if feeding.reference and len(files) > 1:
            raise InputError("--reference is for one model")
        ways = [(*map(slug, file.absolute().parent.parts[1:]), slug(file.stem)) for file in files]
        self.models = [Model(file, feeding, among_others=len(files) > 1) for file in files]
        for model, way, label in zip(self.models, ways, labels(ways), strict=True):
            if label != way[-1]:  # It depends on its neighbours, and so does the way back to it.
                model.rename(label, paths, feeding)
        if all(model.misfit for model in self.models):
            raise InputError(self.models[0].misfit)
        self._feeding = feeding

    def files(self) -> Iterator[Path]:
        """Those that the jobs come from."""
        yield from (model.path for model in self.models)
        for path in self._feeding.paths:
            yield from input_files.in_folder(path) if path.is_dir() else [path]
        yield from filter(None, [self._feeding.reference])

    def listed_jobs(self) -> list[Job]:
        return [job for model in self.models for job in model.listed_jobs()]

    def jobs(self, runner: Runner, resources: contextlib.ExitStack) -> list[Job]:
        """Runs each on the reference kernels. The jobs last until `resources` is closed."""
        for model in self.models:
            runner.environment.inputs += (f"{model.path.name}: {note}" for note in model.notes)
            if model.misfit:
                runner.environment.warn(f"{model.path.name} got seeded inputs: {model.misfit}")
        with contextlib.closing(runner.on(BUILTIN)) as builtin:
            return [job for model in self.models for job in model.jobs(builtin, resources)]


def _files(path: Path) -> Iterator[Path]:
    with naming(path):
        if not path.is_dir():
            yield path
            return
        for child in sorted(path.iterdir()):
            is_folder = child.is_dir() and not child.is_symlink()
            if not child.name.startswith(".") and (is_folder or child.suffix.lower() == ".tflite"):
                yield from _files(child)
