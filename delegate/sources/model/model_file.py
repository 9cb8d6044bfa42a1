"""A user's model as a source of jobs: one for each node, and one for each signature as a whole."""

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from delegate import shell
from delegate.backends.spec import PLAIN
from delegate.check import causes, private_values
from delegate.check.decide import placement
from delegate.check.test import Dataset, Terms
from delegate.engine.evidence.placement import Placement
from delegate.engine.run.backend_runner import BackendRunner
from delegate.engine.run.job import Job, given
from delegate.engine.run.runner import Runner
from delegate.errors import InputError
from delegate.graph import metadata, reader
from delegate.graph.graph import Graph, Node
from delegate.results.reasons import Note, Reason
from delegate.results.result import WHOLE, Result, Verdict
from delegate.sources.model import (
    model_inputs,
    model_scenarios,
    model_tests,
    originals,
    sizes,
    steps,
)
from delegate.sources.model.bundles import ModelFile
from delegate.sources.model.feeding import Feeding
from delegate.sources.model.model_subgraphs import observe_called
from delegate.sources.model.model_values import Observed, Observer
from delegate.sources.model.store import Store
from delegate.sources.model.trials import Trials, trials, usual_invokes
from delegate.sources.naming import Ids, slug


class Model:
    """Reading it runs nothing, and raises InputError for a bad file."""

    def __init__(
        self,
        file: ModelFile,
        feeding: Feeding,
        resources: contextlib.ExitStack,
        *,
        among_others: bool = False,
        like: "Model | None" = None,
    ) -> None:
        """The user's samples last until `resources` is closed.

        `among_others`: inputs that do not fit it are no error, and `misfit` then says why.
        It takes the inputs on which `like`, which it was edited from, has run.
        """
        self.file = file
        self.feeding = feeding
        self.misfit = ""
        with file.named():
            graph, labels = reader.read(file.path), metadata.read(file.path).labels
        self._terms = Terms(labels, feeding.min_score, pictures=feeding.pictures)
        self._like = like
        try:
            self._fed: model_inputs.Fed = (
                like._fed._replace(graph=graph)
                if like
                else model_inputs.fed(graph, feeding, resources)
            )
        except model_inputs.Misfit as error:
            if not among_others:
                raise
            self._fed, self.misfit = model_inputs.Fed(graph), str(error)
            self.feeding = replace(feeding, inputs=(), shapes={}, signature="", carry={})
        self.graph, self.notes = self._fed.graph, list(self._fed.notes)
        # By subgraph, once it has run.
        self.trials: dict[int, Trials] = {}
        reference = feeding.reference
        self._originals = originals.of(self.entries(), reference) if reference else {}
        self._suite, self._label, self._paths = file.stem, slug(file.stem), [file.source]
        self._arguments = list(self.feeding.arguments())

    def rename(self, label: str, paths: Sequence[Path], feeding: Feeding) -> None:
        """For a model whose name another has too, among these paths."""
        self._suite = self._label = label
        self._paths, self._arguments = list(paths), list(feeding.arguments())

    @property
    def origin(self) -> tuple[str, ...]:
        if self.feeding.prompt or len(self.feeding.paths) < len(self.feeding.inputs):
            return ()  # No command has those arrays, and no report may quote a prompt.
        return ("model", *shell.positional(self._paths), *self._arguments)

    def entries(self) -> list[Graph]:
        """The subgraphs that an application invokes or, with --signature, the one chosen."""
        chosen = self.feeding.signature
        return [each for each in self.graph.entries() if chosen in ("", each.signature_key)]

    def listed_jobs(self, threads: Sequence[int] = ()) -> list[Job]:
        """They have their names, so that filters apply, but no values to run on."""
        called = {g.number: Observed(g) for entry in self.entries() for g in entry.reached()}
        return self._jobs(
            {g.number: Trials([Observed(g)]) for g in self.entries()}, called, {}, threads
        )

    def jobs(self, runner: Runner, resources: contextlib.ExitStack) -> list[Job]:
        """Runs the model on the reference kernels. The jobs last until `resources` is closed."""
        like = self._like
        called: dict[int, Observed] = {}
        references: dict[int, Trials] = {}
        with contextlib.closing(runner.on_variant(PLAIN)) as builtin:
            observer = Observer(builtin, Store(resources), self.feeding.seed)
            try:
                for entry in self.entries():
                    number, model = entry.number, like.trials[entry.number] if like else None
                    if original := self._originals.get(number):
                        # Only the original can show which inputs make its tensors vary.
                        fed = originals.fed_alike(original, entry)
                        model = references[number] = self._tried(fed, entry, observer, runner)
                    self.trials[number] = found = (
                        _alike(entry, model, observer, self.graph)
                        if model
                        else self._tried(entry, entry, observer, runner)
                    )
                    called[number] = found.sizes[0]
                for observed in list(called.values()):
                    observe_called(observer, observed.graph, called, self.graph)
            except InputError as error:
                raise InputError(f"{self.file}: {error}") from None
        return self._jobs(self.trials, called, references, runner.choice.threads)

    def _tried(self, graph: Graph, entry: Graph, observer: Observer, runner: Runner) -> Trials:
        names = self._fed.samples if entry.number == self._fed.entry else ()
        seeded = self.feeding.invokes or usual_invokes(graph)
        places = [entry.inputs.index(n) for n in self._fed.fixed.get(entry.number, ())]
        carried = None
        if not self.feeding.reference:
            carried = steps.of(graph, self.graph, names, self.feeding, observer.store)
            if not names and (prompted := steps.prompted(graph, self.feeding, observer.store)):
                graph, names = prompted, ["the prompt"]
        fixed = [graph.inputs[n] for n in places]
        found = trials(graph, names, seeded, fixed, observer, runner, carried)
        of = f" of {entry.signature_key}" * (len(self.graph.entries()) > 1)
        if sizes.is_open(graph):
            tried = (each.graph.input_shapes() for each in found.sizes)
            listed = "; ".join(", ".join(str(list(shape)) for shape in each) for each in tried)
            self.notes.append(f"the inputs{of} can be resized, and were checked at {listed}")
        if found.sizes[0].takes_only_given:
            self.notes.append(f"TFLite rejects seeded inputs{of}, so only the given ones were used")
        return found

    def _jobs(
        self,
        found: Mapping[int, Trials],
        called: Mapping[int, Observed],
        references: Mapping[int, Trials],
        threads: Sequence[int],
    ) -> list[Job]:
        has_samples = bool(self._fed.samples or self.feeding.prompt)

        def marked(observed: Observed) -> Observed:
            graph = observed.graph
            # A subgraph may be handed weights, or the user's inputs.
            is_given = has_samples or graph.number not in found
            return replace(
                observed,
                graph=private_values.marked(graph, graph.inputs[: None if is_given else 0]),
            )

        called = {number: marked(observed) for number, observed in called.items()}
        subgraphs = [
            replace(called[each.number].graph, subgraphs=()) if each.number in called else each
            for each in self.graph.subgraphs
        ]
        nodes: dict[int, list[Job]] = {}
        wholes: list[Job] = []
        ids = Ids()
        for entry in self.graph.entries():
            key = entry.signature_key if len(self.graph.entries()) > 1 else ""
            own_id = f"{self._label}/whole" + (f"/{ids.next(key)}" if entry.number else "")
            if not (own := found.get(entry.number)):
                continue
            own = own._replace(sizes=[called[entry.number], *map(marked, own.sizes[1:])])
            if own.dataset:
                own = own._replace(
                    dataset=own.dataset._replace(graph=marked(Observed(own.dataset.graph)).graph)
                )
            test = model_tests.whole(
                own, called, subgraphs, references.get(entry.number), self._terms
            )
            where = Placement(test)
            for each in test.graph.reached():
                at_sizes = own.sizes if each.number == entry.number else [called[each.number]]
                if each.number not in nodes:
                    nodes[each.number] = list(self._node_jobs(at_sizes, where))
            name = f"{WHOLE} {key}" if entry.number else WHOLE
            job = Job(own_id, self._suite, name, WHOLE, given(test), self.origin)
            review = functools.partial(_review_whole, test.graph)
            job = replace(job, subgraph=entry.number, signature_key=key, review=review)
            wholes += model_scenarios.jobs(job, own.other_size, threads, leaks=self.feeding.leaks)
        wholes.sort(key=lambda job: not job.scenario)
        return [*(job for number in sorted(nodes) for job in nodes[number]), *wholes]

    def _node_jobs(self, at_sizes: Sequence[Observed], where: Placement) -> Iterator[Job]:
        graph = at_sizes[0].graph
        shapes, subgraph = (
            causes.RunTimeShapes(graph),
            f"subgraph {graph.number} " * bool(graph.number),
        )
        for node in graph.nodes:
            parts = (self._label, subgraph.replace(" ", ""), f"{node.number}.{slug(node.label)}")
            job = Job(
                "/".join(filter(None, parts)),
                self._suite,
                f"{subgraph}node {node.number} {node.label}",
                node.label,
                given(test := model_tests.of_node(at_sizes, node)),
                self.origin,
                generated=True,
                node=node.number,
                subgraph=graph.number,
            )
            review = functools.partial(_review_node, where, shapes, graph, node, job)
            if graph.is_pinned:
                job = replace(
                    job, recipe=given(replace(test, unsupported_reason=_PINNED, parts=()))
                )
            yield replace(job, review=review)


_PINNED = Reason.PINNED.note()


def _alike(entry: Graph, model: Trials, observer: Observer, edited: Graph) -> Trials:
    found = []
    for each in model.sizes:
        observed = observer.observe(originals.fed_alike(entry, each.graph), 0, vary=False)
        found.append(replace(observed, samples=each.samples))
    if dataset := model.dataset:
        if (carry := dataset.carry) and (prefill := carry.prefill):
            [own] = (each for each in edited.entries() if each.number == prefill.number)
            carry = carry._replace(prefill=originals.fed_alike(own, prefill))
        dataset = Dataset(originals.answered_alike(entry, dataset.graph), dataset.names, carry)
    other_size = found[-1].graph if len(found) > 1 else model.other_size
    return Trials(found, dataset, other_size, model.positions)


def _review_node(
    where: Placement,
    shapes: causes.RunTimeShapes,
    graph: Graph,
    node: Node,
    job: Job,
    result: Result,
    runner: BackendRunner,
) -> Result:
    # On these a pin changes nothing.
    if graph.is_pinned and (runner.backend.is_plain or runner.backend.compiles):
        [result] = runner.judge([job])
    elif graph.is_pinned:
        return placement.pinned(result)
    result = where.review(graph, node, job, result, runner)
    return _explained(result, causes.broken_rule(graph, node), shapes.of_node(node))


def _review_whole(graph: Graph, result: Result, runner: BackendRunner) -> Result:
    if result.verdict is Verdict.PASS:
        return result
    rules = (causes.broken_rule(each, node) for each in graph.reached() for node in each.nodes)
    return _explained(
        result, next(filter(None, rules), None), causes.RunTimeShapes(graph).of_model()
    )


def _explained(result: Result, rule: Note | None, shapes: Note | None) -> Result:
    is_refused = result.verdict is Verdict.FALLBACK or result.stage == "prepare"
    return result.saying([rule, *result.notes, shapes if is_refused else None])
