"""Running a graph on the reference kernels, to learn what each tensor holds at each invoke."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from delegate.backends.bench import Bench
from delegate.case import Array
from delegate.check import defined, unsupported_reasons, variation, verdict
from delegate.check.test import Test
from delegate.check.variation import Spread
from delegate.engine.evidence.runs import Runs
from delegate.engine.evidence.samples import batches
from delegate.engine.run.backend_runner import BackendRunner
from delegate.errors import InputError, Unsupported
from delegate.graph import exposing
from delegate.graph.graph import Graph, Stored, TensorSpec, cut
from delegate.graph.index_ranges import is_plain_integer
from delegate.graph.random_data import USUAL_SPAN, Maker, Span
from delegate.results.reasons import Note, Reason
from delegate.sources.model.store import Store
from delegate.workers.trace import Crash, Stage

# Tried in turn, for as long as some tensor does not vary.
_SPANS: Sequence[Span] = (
    *(USUAL_SPAN, (0.05, 1), (-8, 8), (0, 255), (-1, -0.05), (-0.01, 0.01), (-1e4, 1e4)),
)


Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Observed:
    graph: Graph
    # Why the whole graph, and single nodes by their numbers, did not run.
    whole_reason: Note | None = None
    node_reasons: dict[int, Note] = field(default_factory=dict)
    # The tensors whose values stem from stand-ins for the outputs of such nodes.
    invented: frozenset[int] = frozenset()
    # The tensors that hold what the reference kernels gave in a run of the whole.
    answers: frozenset[int] = frozenset()
    # The tensors that no input makes vary.
    flat: frozenset[int] = frozenset()
    # What stops the whole is an operator that only a delegate could have.
    needs_delegate: bool = False
    # Said of each node.
    remark: Note | None = None
    # The user's files that its first invokes are fed from.
    samples: Sequence[str] = ()
    # It does not run on any values but the given ones.
    takes_only_given: bool = False


class _Capture(NamedTuple):
    specs: dict[int, TensorSpec]
    spreads: Mapping[int, Spread] = {}
    problem: Note | None = None
    failed_at: Stage | None = None
    on_reference_kernels: bool = False


class Observer:
    def __init__(self, builtin: BackendRunner, store: Store, seed: int) -> None:
        self.builtin, self.store, self._seed = builtin, store, seed

    def observe(self, graph: Graph, seeded: int, *, vary: bool = True) -> Observed:
        """On the values that its inputs hold, and then on `seeded` more.

        With `vary`, also on any that make a tensor vary which those leave flat.
        """
        given = max((len(graph.tensors[n].values) for n in graph.inputs), default=0)
        usual = [(USUAL_SPAN, invoke) for invoke in range(seeded)]
        # Seeded values may be ones that the model is not defined for.
        attempts = [(usual, False), (usual, True), *[([], False)] * bool(given)] if seeded else []
        for draws, cautious in attempts or [([], False)]:
            fed = self._fed(graph, draws, Maker(graph, self._seed, cautious=cautious))
            if (capture := self._whole(fed)).failed_at is not Stage.INVOKE:
                break
        observed, spreads = self._observed(fed, capture)
        maker = Maker(graph, self._seed, cautious=cautious)
        flat = observed.flat
        not_numbers = {number for number in flat if spreads[number] == Spread()}
        found: list[tuple[Span, int]] = []
        for draw in ((span, seeded + n) for n, span in enumerate(_SPANS) if vary):
            if not flat:
                break
            trial = self._fed(graph, [draw], maker).at([given])
            if (own := self._whole(trial, keep=False)).problem and not capture.problem:
                continue
            others = self._observed(trial, own)[1]
            joined = {n: each.joined(others.get(n, each)) for n, each in spreads.items()}
            if (left := variation.flat(graph, joined)) != flat:
                flat, spreads, found = left, joined, [*found, draw]
        if found and not_numbers - flat:  # Kernels may differ on NaN, which no real input gives.
            draws = [(found[0][0], invoke) for _, invoke in draws[1:]]
        if found:
            fed = self._fed(graph, [*draws, *found], maker)
            observed, _ = self._observed(fed, self._whole(fed))
        return replace(
            observed, takes_only_given=bool(seeded and not (draws or found or capture.problem))
        )

    def perform(self, task: Callable[[Bench], Answer | Note]) -> Answer:
        """On TFLite's own kernels. Raises Unsupported if they die, or the task says why not."""
        answer = self.builtin.perform(task)
        if isinstance(answer, Crash | Note):
            raise Unsupported(_why_not(answer) if isinstance(answer, Crash) else answer)
        return answer

    def answered(self, graph: Graph) -> Graph:
        """With the reference's outputs for each of any number of invokes. Raises Unsupported."""
        values: dict[int, list[Stored]] = defaultdict(list)
        for batch in batches(graph):
            answer = self.perform(functools.partial(_answers, graph.at(batch), self.store))
            for number, *own in zip(graph.outputs, *answer, strict=True):
                values[number] += own
        return graph.updated({n: graph.tensors[n].holding_stored(own) for n, own in values.items()})

    def _whole(self, graph: Graph, *, keep: bool = True) -> _Capture:
        made = {number for node in graph.nodes for number in node.results}
        readable = [n for n in sorted(made) if graph.tensors[n].dtype is not None]
        if problem := _unsupported_reason(graph):
            return _Capture({}, problem=problem)
        return self._captured(replace(graph, outputs=readable), keep=keep)

    def _observed(self, graph: Graph, capture: _Capture) -> tuple[Observed, Mapping[int, Spread]]:
        if capture.problem:
            observed, spreads = self._node_by_node(graph, capture.problem)
        else:
            answers = capture.specs if capture.on_reference_kernels else ()
            observed = Observed(graph.updated(capture.specs), answers=frozenset(answers))
            spreads = capture.spreads
        graph = _with_unpacked_constants(observed.graph)
        return replace(observed, graph=graph, flat=variation.flat(graph, spreads)), spreads

    def _fed(self, graph: Graph, draws: Sequence[tuple[Span, int]], maker: Maker) -> Graph:
        """Each draw adds an invoke: it is the span of its values, and their number."""
        made = {number for node in graph.nodes for number in node.results}
        used = (number for node in graph.nodes for number in node.operands)
        loose = [n for n in used if n not in made and 0 not in graph.tensors[n].shape]
        given = max((len(graph.tensors[n].values) for n in graph.inputs), default=0)
        earlier = [(USUAL_SPAN, 1000 + invoke) for invoke in range(given)]
        specs = {}
        for number in _fed_at_run_time(graph, [*graph.inputs, *loose]):
            spec = graph.tensors[number]
            # Given integers may be sizes or lengths, which no others can be.
            is_kept = (
                spec.values and is_plain_integer(spec) and spec.element not in ("int8", "uint8")
            )
            is_kept = is_kept and (maker.cautious or not maker.is_index(number))
            more = (
                spec.values[-1] if is_kept else self.store.put(maker.value(number, *draw))
                for draw in [*earlier, *draws][len(spec.values) :]
            )
            specs[number] = replace(spec, values=(*spec.values, *more))
        return graph.updated(specs)

    def _captured(self, graph: Graph, *, keep: bool = True) -> _Capture:
        answer = self.builtin.perform(
            functools.partial(_capture, graph, self.store if keep else None)
        )
        return _Capture({}, problem=_why_not(answer)) if isinstance(answer, Crash) else answer

    def _node_by_node(self, graph: Graph, problem: Note) -> tuple[Observed, Mapping[int, Spread]]:
        """For a graph that does not run whole. What a node cannot give gets random values."""
        tensors, maker = dict(graph.tensors), Maker(graph, self._seed)
        needs_delegate = problem.reason is Reason.LACKS_CUSTOM_OPERATOR
        failed: dict[int, Note] = {}
        invented: set[int] = set()
        spreads: dict[int, Spread] = {}
        for node in graph.nodes:
            why = unsupported_reasons.of_one_kernel(graph, node)
            if not why:
                specs, own, why, *_ = self._captured(cut(tensors, [node]))
                spreads |= own
            if why:
                failed[node.number], specs = why, {}
                for n in _fed_at_run_time(graph, node.results):
                    made = (maker.value(n, invoke=invoke) for invoke in range(graph.invokes))
                    specs[n] = tensors[n].holding_stored(list(map(self.store.put, made)))
            if why or invented.intersection(node.operands):
                invented.update(node.results)
            tensors.update(specs)
        stops = (node for node in graph.nodes if node.number in failed and not node.calls)
        if first := next(stops, None):
            where = {"node": first.number, "label": first.label}
            problem = Reason.STOPS_AT_NODE.note(failed[first.number], **where)
        observed = Observed(graph.updated(tensors), problem, failed, frozenset(invented))
        return replace(observed, needs_delegate=needs_delegate), spreads


def _fed_at_run_time(graph: Graph, numbers: Iterable[int]) -> list[int]:
    specs = {number: graph.tensors[number] for number in numbers}
    return [n for n, s in specs.items() if not (s.dtype is None or s.constant or s.variable)]


def _why_not(crash: Crash) -> Note:
    return verdict.blamed(replace(crash, in_tflite=True), on_builtin=False, control=None).notes[0]


def _unsupported_reason(graph: Graph) -> Note | None:
    """A subgraph that is called runs as a model of its own, so all of it has to be written."""
    written = () if graph.file else graph.reached()
    found = [node.unsupported_reason for each in written for node in each.nodes]
    found += [spec.unsupported_reason for each in written for spec in each.tensors.values()]
    unwritable = (Reason.CANNOT_RUN.note(message=message) for message in found if message)
    return unsupported_reasons.of_values(graph, graph.inputs) or next(unwritable, None)


def _capture(graph: Graph, store: Store | None, bench: Bench) -> _Capture:
    values: dict[int, list[Stored]] = defaultdict(list)
    spreads: dict[int, Spread] = defaultdict(Spread)

    def keep(number: int, value: Array) -> None:
        spreads[number] = spreads[number].joined(variation.spread_of(value))
        if store:
            values[number].append(store.put(value))

    with exposing.with_outputs(graph, graph.outputs) as exposed:
        execution, on_reference = Runs(Test(exposed), bench).capture(keep)
    if execution.is_damaged:
        raise InputError("the model is truncated or damaged: TFLite's verifier rejects it")
    if execution.failed_at is not None:
        return _Capture({}, {}, verdict.rejected(execution).notes[0], execution.failed_at)
    whole = {n: own[-graph.invokes :] for n, own in values.items() if len(own) >= graph.invokes}
    specs = {n: graph.tensors[n].holding_stored(own) for n, own in whole.items()}
    if store and (numbers := [n for n in defined.counted(graph) if n in specs]):
        known, invokes = graph.updated(specs), range(graph.invokes)
        rows = (
            defined.cleared(known, numbers, [specs[n].value(k) for n in numbers], k)
            for k in invokes
        )
        for number, *own in zip(numbers, *rows, strict=True):
            specs[number] = specs[number].holding_stored(list(map(store.put, own)))
    return _Capture(specs, dict(spreads), on_reference_kernels=on_reference)


def _answers(graph: Graph, store: Store, bench: Bench) -> list[list[Stored]] | Note:
    runs = Runs(Test(graph), bench)
    if not (outputs := runs.on_reference_kernels()):
        if runs.plain.failed_at is not None:
            return verdict.rejected(runs.plain).notes[0]
        outputs = runs.plain.outputs
    return [list(map(store.put, each)) for each in outputs]


def _with_unpacked_constants(graph: Graph) -> Graph:
    tensors = dict(graph.tensors)
    for node in graph.nodes:
        if node.may_unpack_weights and all(tensors[n].constant for n in node.operands):
            for number in node.results:
                values = tensors[number].values[:1]
                tensors[number] = replace(tensors[number], constant=bool(values), values=values)
    return graph.updated(tensors)
