"""A user's model as a source of jobs: one for each node, and one for each signature as a whole."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from delegate.backends.choice import BUILTIN
from delegate.check import causes, unsupported_reasons
from delegate.check.test import Test
from delegate.engine.evidence.compiled import CompiledTest
from delegate.engine.evidence.placement import Placement
from delegate.engine.run.backend_runner import BackendRunner
from delegate.engine.run.job import Job, given
from delegate.errors import InputError
from delegate.graph import reader
from delegate.graph.graph import Graph, Node, cut
from delegate.results.result import WHOLE, Result, Verdict
from delegate.sources.model import model_inputs
from delegate.sources.model.feeding import Feeding
from delegate.sources.model.model_subgraphs import observe_called
from delegate.sources.model.model_values import Observed, Observer
from delegate.sources.naming import Ids, slug

_INVOKES, _INVOKES_WITH_STATE = 2, 4
_PINNED = "it is pinned to TFLite, which gives its subgraph to no delegate"
_INVENTED = "its inputs stem from random values, since an earlier node could not run"


class Model:
    """Reading it runs nothing, and raises InputError for a bad file."""

    def __init__(
        self, path: Path, feeding: Feeding, *, name: Path | None = None, among_others: bool = False
    ) -> None:
        """With `name`, results speak of the file as if it were there.

        `among_others`: inputs that do not fit it are no error, and `misfit` then says why.
        """
        self.path = path
        self.feeding = feeding
        self.misfit = ""
        graph = reader.read(path)
        try:
            fed = model_inputs.fed(graph, feeding)
        except model_inputs.Misfit as error:
            if not among_others:
                raise
            fed, self.misfit = model_inputs.Fed(graph), str(error)
            self.feeding = Feeding(invokes=feeding.invokes, seed=feeding.seed)
        self.graph, self._samples, self.notes = fed
        self._reference = _reference_for(graph, feeding.reference) if feeding.reference else None
        name = name or path
        self._suite, self._label, self._paths = name.stem, slug(name.stem), [name]
        self._arguments = list(self.feeding.arguments())

    def rename(self, label: str, paths: Sequence[Path], feeding: Feeding) -> None:
        """For a model whose name another has too, among these paths."""
        self._suite = self._label = label
        self._paths, self._arguments = list(paths), list(feeding.arguments())

    @property
    def _origin(self) -> tuple[str, ...]:
        if len(self.feeding.paths) < len(self.feeding.inputs):
            return ()  # No command has those arrays.
        paths = (f"./{path}" if str(path).startswith("-") else str(path) for path in self._paths)
        return ("model", *paths, *self._arguments)

    def feed_like(self, wholes: Sequence[Graph]) -> None:
        """Take the inputs on which the model that this one was edited from has run."""
        graphs = [self.graph, *self.graph.subgraphs]
        for whole in wholes:
            graphs[whole.number] = _fed_alike(graphs[whole.number], whole)
        self.graph = replace(graphs[0], subgraphs=graphs[1:])

    def listed_jobs(self) -> list[Job]:
        """They have their names, so that filters apply, but no values to run on."""
        reached = (each for entry in self._entries() for each in entry.reached())
        return self._jobs({each.number: Observed(each) for each in reached})

    def jobs(self, builtin: BackendRunner, resources: contextlib.ExitStack) -> list[Job]:
        """Runs the model on the reference kernels. The jobs last until `resources` is closed."""
        observer, found = Observer(builtin, resources, self.feeding.seed), {}
        try:
            for entry in self._entries():
                usual = _INVOKES_WITH_STATE if entry.has_state else _INVOKES
                invokes = max(self.feeding.invokes or usual, entry.invokes)
                found[entry.number] = observer.observe(entry, invokes)
            for observed in list(found.values()):
                observe_called(observer, observed.graph, found, self.graph)
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None
        return self._jobs(found)

    def _entries(self) -> list[Graph]:
        """The subgraphs that an application invokes."""
        others = (each for each in self.graph.subgraphs if each.signature_key)
        return [self.graph, *(replace(each, subgraphs=self.graph.subgraphs) for each in others)]

    def _jobs(self, found: dict[int, Observed]) -> list[Job]:
        subgraphs = [
            replace(found[each.number].graph, subgraphs=()) if each.number in found else each
            for each in self.graph.subgraphs
        ]
        nodes: dict[int, list[Job]] = {}
        wholes, ids = [], Ids()
        for entry in self._entries():
            test = self._whole(found[entry.number], subgraphs)
            placement = Placement(test)
            for each in test.graph.reached():
                if each.number not in nodes:
                    nodes[each.number] = list(self._node_jobs(found[each.number], placement))
            key = entry.signature_key if len(self._entries()) > 1 else ""
            job = Job(f"{self._label}/whole", self._suite, WHOLE, WHOLE, given(test), self._origin)
            if entry.number:
                job = replace(job, id=f"{job.id}/{ids.next(key)}", name=f"{WHOLE} {key}")
            review = functools.partial(_review_whole, test.graph)
            wholes.append(replace(job, subgraph=entry.number, signature_key=key, review=review))
        return [*(job for number in sorted(nodes) for job in nodes[number]), *wholes]

    def _whole(self, observed: Observed, subgraphs: Sequence[Graph]) -> Test:
        graph = replace(_with_answers(observed.graph, observed), subgraphs=subgraphs)
        reference = (
            _fed_alike(self._reference, graph) if self._reference and not graph.number else None
        )
        why_not = unsupported_reasons.of_model(graph)
        if observed.needs_delegate or reference:
            return CompiledTest(
                graph, private=True, unsupported_reason=why_not, reference=reference
            )
        samples = () if graph.number else self._samples
        why_not = observed.whole_reason or why_not
        return Test(graph, private=True, unsupported_reason=why_not, samples=samples)

    def _node_jobs(self, observed: Observed, placement: Placement) -> Iterator[Job]:
        graph, shapes = observed.graph, causes.RunTimeShapes(observed.graph)
        where = f"subgraph {graph.number} " * bool(graph.number)
        for node in graph.nodes:
            test = Test(
                _with_answers(cut(graph.tensors, [node], number=graph.number), observed),
                private=True,
                samples=() if graph.number else self._samples,
                remark=_INVENTED
                if observed.invented.intersection(node.operands)
                else observed.remark,
                unsupported_reason=_PINNED * graph.is_pinned
                or observed.node_reasons.get(node.number)
                or unsupported_reasons.of_node(graph, node),
            )
            parts = (self._label, where.replace(" ", ""), f"{node.number}.{slug(node.label)}")
            job = Job(
                "/".join(filter(None, parts)),
                self._suite,
                f"{where}node {node.number} {node.label}",
                node.label,
                given(test),
                self._origin,
                generated=True,
                node=node.number,
                subgraph=graph.number,
            )
            review = functools.partial(_review_node, placement, shapes, graph, node, job)
            yield replace(job, review=review)


def _review_node(
    placement: Placement,
    shapes: causes.RunTimeShapes,
    graph: Graph,
    node: Node,
    job: Job,
    result: Result,
    runner: BackendRunner,
) -> Result:
    if graph.is_pinned and runner.backend.name == BUILTIN:  # There a pin changes nothing.
        test = replace(job.test(), unsupported_reason=unsupported_reasons.of_node(graph, node))
        [result] = runner.judge([job.of(test)])
    elif graph.is_pinned:
        return replace(result, verdict=Verdict.FALLBACK)
    result = placement.review(graph, node, job, result, runner)
    is_refused = result.verdict is Verdict.FALLBACK or result.stage == "prepare"
    return _explained(result, causes.broken_rule(graph, node), shapes.of_node(node) * is_refused)


def _review_whole(graph: Graph, result: Result, runner: BackendRunner) -> Result:
    if result.verdict is Verdict.PASS:
        return result
    rules = (causes.broken_rule(each, node) for each in graph.reached() for node in each.nodes)
    is_refused = result.verdict is Verdict.FALLBACK or result.stage == "prepare"
    shapes = causes.RunTimeShapes(graph).of_model() * is_refused
    return _explained(result, next(filter(None, rules), ""), shapes)


def _explained(result: Result, before: str, after: str) -> Result:
    return replace(result, detail="; ".join(filter(None, [before, result.detail, after])))


def _with_answers(graph: Graph, observed: Observed) -> Graph:
    """Spares the reference kernels a second run, unless state that others share has a part."""
    is_answered = observed.answers.issuperset(graph.outputs)
    return replace(graph, answered=is_answered and not graph.has_state)


def _fed_alike(reference: Graph, graph: Graph) -> Graph:
    fed = {}
    for ours, theirs in zip(reference.inputs, graph.inputs, strict=True):
        spec = graph.tensors[theirs]
        fed[ours] = replace(reference.tensors[ours], values=spec.values, shape=spec.shape)
    resized = [n for n, spec in fed.items() if spec.shape != reference.tensors[n].shape]
    return replace(reference.updated(fed), resized=resized)


def _reference_for(graph: Graph, path: Path) -> Graph:
    reference = reader.read(path)
    for side in ("inputs", "outputs"):
        ours, theirs = (
            ", ".join(
                f"{g.tensors[n].element}{list(g.tensors[n].shape_signature or g.tensors[n].shape)}"
                for n in getattr(g, side)
            )
            for g in (graph, reference)
        )
        if ours != theirs:
            raise InputError(f"{path}: its {side} are {theirs}, and the model's are {ours}")
    return reference
