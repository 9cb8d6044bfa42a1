"""Checking an edited model as `model` would, and holding its answers to the original's."""

import contextlib
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, TypeAlias

from delegate.backends.spec import PLAIN
from delegate.engine.run.job import Job
from delegate.engine.run.runner import Runner
from delegate.engine.run.scenarios import for_backend
from delegate.errors import Unsupported
from delegate.files import needing_scratch_space
from delegate.graph import patching
from delegate.graph.graph import Graph
from delegate.graph.patching import Place
from delegate.graph.replacement import Replacement
from delegate.repair import faults
from delegate.repair.faults import Fault
from delegate.repair.resizing import Resizing
from delegate.reports.progress import Progress
from delegate.results.result import FAILURES, Result
from delegate.sources.model.model_file import Model

Changes: TypeAlias = Mapping[Place, Replacement]

# For the inputs that the search did not see.
_INVOKES, _INVOKES_WITH_STATE = 3, 5


@dataclass
class Check:
    """What became of one file. It ends at the first stage that fails."""

    results: list[Result] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    # What is amiss, where no node is to blame.
    problem: str = ""
    origins: Mapping[Place, Place] = field(default_factory=dict)

    @property
    def is_clean(self) -> bool:
        return not (self.faults or self.problem)

    def origin_of(self, test: Job | Result) -> Place | None:
        """The node of the original for which a node of an edited model stands."""
        return None if test.node is None else self.origins.get((test.subgraph, test.node))

    @property
    def wholes(self) -> list[Result]:
        return [result for result in self.results if result.is_whole]


class _Sample(NamedTuple):
    """The original on one set of inputs."""

    model: Model
    jobs: list[Job]


class Checker:
    """It lasts until `resources` is closed. Edited models go to `path`, and are called `name`."""

    def __init__(
        self,
        model: Model,
        runner: Runner,
        backends: Sequence[str],
        resources: contextlib.ExitStack,
        path: Path,
        name: Path,
    ) -> None:
        self._model, self._runner, self._backends = model, runner, backends
        self._resources, self._path, self._name = resources, path, name
        # The user's inputs, and then all others on which some file has failed.
        self._seen = [_Sample(model, model.jobs(runner, resources))]
        self._unseen: _Sample | None = None
        self.warn = runner.environment.warn
        wholes = _wholes(self._seen[0].jobs)
        # The subgraphs, with their values.
        self.graphs = _subgraphs(wholes)
        # A compiled model has one size, and its compiler has no regard for a pin.
        compiling = [name for name in backends if runner.backend(name).compiles]
        self._resizing = Resizing(wholes if len(compiling) < len(backends) else (), runner)
        self.no_pin = next((f"{name} cannot be kept from a node" for name in compiling), "")
        if model.file.is_task:
            self.no_pin = "MediaPipe Tasks refuses a model with a second subgraph"
        usual = _INVOKES_WITH_STATE if any(whole.has_state for whole in wholes) else _INVOKES
        self._invokes = max(usual, model.feeding.invokes or 0)

    @property
    def new_invokes(self) -> int:
        """How many invokes of the proof had inputs that the search did not see."""
        seen = {each for sample in self._seen for each in _feeds(sample.jobs)}
        return sum(each not in seen for each in _feeds(self._unseen.jobs)) if self._unseen else 0

    def original(self) -> Check:
        """All its results, on the user's inputs alone."""
        jobs = self._seen[0].jobs
        return self._judged([jobs], Check())

    def fails_with_no_delegate(self, place: Place) -> bool:
        """Whether this node of the original fails on TFLite's own kernel."""
        jobs = [job for job in self._seen[0].jobs if (job.subgraph, job.node) == place]
        with contextlib.closing(self._runner.on(PLAIN.name)) as builtin:
            return any(result.verdict in FAILURES for result in builtin.judge(jobs))

    def prove(self, changes: Changes, first: Collection[Place] = ()) -> Check:
        """On all inputs so far, and then on new ones. The nodes `first` are checked first."""
        for sample in reversed(self._seen):
            if not (check := self._check(sample, changes, first)).is_clean:
                return check
            first = ()
        return self.on_new_inputs(changes, check)

    def on_new_inputs(self, changes: Changes, so_far: Check) -> Check:
        """`so_far`, unless it fails on them."""
        self._unseen = self._unseen or self._new_sample()
        if (check := self._check(self._unseen, changes, ())).is_clean:
            return so_far
        self._seen, self._unseen = [*self._seen, self._unseen], None
        return check

    def quick_check(self, changes: Changes, *, whole: bool) -> Check:
        """Only the results of the whole model, or only those of the changed nodes. No proof."""
        with self._edited(self._seen[0], changes) as (jobs, check):
            jobs = [j for j in jobs if (j.early if whole else check.origin_of(j) in changes)]
            for backend in self._backends:
                check.results += self._runner.results(backend, jobs)
            return check

    def write(self, changes: Changes) -> tuple[Path, Mapping[Place, Place]]:
        """The same changes give the same bytes. Raises Unsupported."""
        with needing_scratch_space():
            if changes:
                return self._path, patching.patch(self._model.file.path, self._path, changes)
            return Path(shutil.copyfile(self._model.file.path, self._path)), {}

    def _new_sample(self) -> _Sample:
        given, seed = self._model.feeding, self._model.feeding.seed + len(self._seen)
        # A model may not be defined for seeded values alone, as where an input holds a length.
        for inputs in ((), given.inputs):
            feeding = replace(given, inputs=inputs, seed=seed, invokes=self._invokes)
            model = Model(self._model.file, feeding, self._resources)
            jobs = model.jobs(self._runner, self._resources)
            if not (given.inputs and _unsupported_reason(jobs)):
                break
        return _Sample(model, jobs)

    @contextlib.contextmanager
    def _edited(self, sample: _Sample, changes: Changes) -> Iterator[tuple[list[Job], Check]]:
        """The jobs of the edited model. There are none if it does not compute the same."""
        if not changes:
            yield sample.jobs, Check()
            return
        try:
            path, origins = self.write(changes)
        except Unsupported as why:
            yield [], Check(problem=f"the file cannot be edited: {why}")
            return
        with contextlib.ExitStack() as resources:
            model = Model(
                self._model.file._replace(path=path, source=self._name),
                sample.model.feeding,
                resources,
                like=sample.model,
            )
            jobs = model.jobs(self._runner, resources)
            problem = _difference(sample.jobs, jobs) or self._resizing.difference(model.graph)
            yield [] if problem else jobs, Check(problem=problem, origins=origins)

    def _check(self, sample: _Sample, changes: Changes, first: Collection[Place]) -> Check:
        with self._edited(sample, changes) as (jobs, check):
            order = {job.id: position for position, job in enumerate(jobs)}
            # Most edits fail at their own nodes, which spares a check of all the others.
            leading = {job.id for job in jobs if check.origin_of(job) in first}
            stages = ([j for j in jobs if (j.id in leading) is early] for early in (True, False))
            self._judged(list(filter(None, stages)), check)
            check.results.sort(key=lambda r: (self._backends.index(r.backend), order[r.id]))
            return check

    def _judged(self, stages: Sequence[Sequence[Job]], check: Check) -> Check:
        graphs = _subgraphs(_wholes([job for jobs in stages for job in jobs]))
        with Progress(lambda: len(self._backends) * sum(map(len, stages))) as progress:
            for jobs in stages:
                done = []
                for backend in self._backends:
                    progress.label = backend
                    own = for_backend(self._runner.backend(backend), jobs)
                    for result, job in zip(self._runner.results(backend, own), own, strict=True):
                        done.append((job, result))
                        progress.done += 1
                        progress.failed += result.verdict in FAILURES
                check.results += [result for _, result in done]
                found, check.problem = self._blamed(done, graphs)
                check.faults = [Fault(site.before(check.origins), r) for site, r in found]
                if not check.is_clean:
                    break
        return check

    def _blamed(
        self, done: Sequence[tuple[Job, Result]], graphs: Mapping[int, Graph]
    ) -> tuple[list[Fault], str]:
        failed = [(job, result) for job, result in done if result.verdict in FAILURES]
        found = faults.of_nodes(graphs, [result for _, result in failed])
        for job, result in [] if found else [p for p in failed if p[0].early] or failed[:1]:
            with contextlib.closing(self._runner.on(result.backend)) as runner:
                own = faults.of_whole(job, result, runner) or faults.unchecked(job, result)
            if not own:
                whole = f"the {job.name} is {result.verdict} on {result.backend}"
                return [], f"{whole}, and no part of it fails when cut out ({result.detail})"
            found += own
        for job, result in [] if found else done:
            if job.early and not result.is_sound:
                return [], f"the {job.name} cannot be checked on {result.backend}: {result.detail}"
        return found, ""


def _wholes(jobs: Sequence[Job]) -> list[Graph]:
    return [job.test().graph for job in jobs if job.early]


def _subgraphs(wholes: Sequence[Graph]) -> dict[int, Graph]:
    return {each.number: each for whole in wholes for each in whole.reached()}


def _at_each_size(jobs: Sequence[Job]) -> list[Graph]:
    tests = [job.test() for job in jobs if job.early]
    others = [part.test for test in tests for part in test.parts]
    return [test.graph for test in (*tests, *others) if test.graph.file]


def _feeds(jobs: Sequence[Job]) -> list[int]:
    """What tells the inputs of each invoke apart."""
    graphs = _wholes(jobs)
    return [
        hash(tuple(value.tobytes() for graph in graphs for value in graph.feeds(invoke)))
        for invoke in range(max(graph.invokes for graph in graphs))
    ]


def _unsupported_reason(jobs: Sequence[Job]) -> str:
    """Why the reference kernels give no answer for the whole model, if they give none."""
    for test in (job.test() for job in jobs if job.early):
        if test.unsupported_reason or not all(
            test.graph.tensors[n].values for n in test.graph.outputs
        ):
            return str(test.unsupported_reason or "it has an output that TFLite does not give")
    return ""


def _difference(original: Sequence[Job], edited: Sequence[Job]) -> str:
    """Both have run on the reference kernels, with the same inputs."""

    def bits(graph: Graph) -> list[object]:
        values = (graph.tensors[n].value(i) for n in graph.outputs for i in range(graph.invokes))
        return [(value.dtype, value.shape, value.tobytes()) for value in values]

    if why_not := _unsupported_reason(original):
        return f"the model has no answer to hold an edit to: {why_not}"
    if why_not := _unsupported_reason(edited):
        return f"TFLite's own kernels do not run it: {why_not}"
    is_same = list(map(bits, _at_each_size(original))) == list(map(bits, _at_each_size(edited)))
    return "" if is_same else "it changes the answer on TFLite's reference kernels"
