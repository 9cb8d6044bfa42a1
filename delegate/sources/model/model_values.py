"""Running a graph on the reference kernels, to learn what each tensor holds at each invoke.

The values go to a file, so that a job carries only their places and memory stays small.
"""

import contextlib
import functools
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from delegate.backends.execution import Kernels
from delegate.backends.local.session import Session
from delegate.case import Array
from delegate.check import native_log, unsupported_reasons
from delegate.check.test import Test
from delegate.check.verdict import LACKS_CUSTOM_OPERATOR, rejected
from delegate.engine.evidence.runs import Runs
from delegate.engine.run.backend_runner import BackendRunner
from delegate.errors import InputError
from delegate.files import needing_scratch_space, scratch_file
from delegate.graph import exposing
from delegate.graph.graph import Graph, Stored, TensorSpec, cut
from delegate.graph.random_data import Maker
from delegate.workers.trace import Crash

# These unpack weights. A delegate sees through them, and takes what they give for a constant.
_UNPACKERS = ("DEQUANTIZE", "DENSIFY")
_NOT_A_FLATBUFFER = "not a valid flatbuffer"


@dataclass(frozen=True)
class Observed:
    graph: Graph
    # Why the whole graph, and single nodes by their numbers, did not run.
    whole_reason: str = ""
    node_reasons: dict[int, str] = field(default_factory=dict)
    # The tensors whose values stem from stand-ins for the outputs of such nodes.
    invented: frozenset[int] = frozenset()
    # The tensors that hold what the reference kernels gave in a run of the whole.
    answers: frozenset[int] = frozenset()
    # What stops the whole is an operator that only a delegate could have.
    needs_delegate: bool = False
    # Said of each node.
    remark: str = ""


class _Store:
    """The main process and its one worker take turns, so they can append to one file."""

    def __init__(self, graph: Graph, path: str) -> None:
        self._values: dict[int, list[Stored]] = defaultdict(list)
        self._graph = graph
        self._path = path

    def keep(self, number: int, value: Array) -> None:
        with needing_scratch_space(), open(self._path, "ab") as file:
            self._values[number].append(Stored(self._path, file.tell(), value.nbytes, value.shape))
            file.write(value.tobytes())

    def specs(self, invokes: int) -> dict[int, TensorSpec]:
        return {
            number: replace(
                self._graph.tensors[number], values=(*values,), shape=values[0].shape or ()
            )
            for number, values in self._values.items()
            if len(values) == invokes
        }


class _Capture(NamedTuple):
    specs: dict[int, TensorSpec]
    problem: str = ""
    on_reference_kernels: bool = False


class Observer:
    """The values last until `resources` is closed."""

    def __init__(self, builtin: BackendRunner, resources: contextlib.ExitStack, seed: int) -> None:
        self._builtin = builtin
        self._seed = seed
        # Workers reach the nameless file through this process.
        self._path = f"/proc/{os.getpid()}/fd/{resources.enter_context(scratch_file()).fileno()}"

    def observe(self, graph: Graph, invokes: int) -> Observed:
        """Inputs get seeded values for the invokes for which they have none."""
        made = {number for node in graph.nodes for number in node.results}
        used = (number for node in graph.nodes for number in node.operands)
        loose = [n for n in used if n not in made and 0 not in graph.tensors[n].shape]
        readable = [n for n in sorted(made) if graph.tensors[n].dtype is not None]
        for renew in (True, False):  # New values may be ones that the model is not defined for.
            fed = graph.updated(self._seeded(graph, [*graph.inputs, *loose], invokes, renew))
            capture = _Capture({}, _unsupported_reason(fed))
            if not capture.problem:
                capture = self._captured(replace(fed, outputs=readable))
            if not capture.problem.startswith("TFLite itself rejects it at invoke"):
                break
        if _NOT_A_FLATBUFFER in capture.problem.lower():
            raise InputError("the model is truncated or damaged: TFLite's verifier rejects it")
        if capture.problem:
            observed = self._node_by_node(fed, capture.problem, invokes)
        else:
            answers = capture.specs if capture.on_reference_kernels else ()
            observed = Observed(fed.updated(capture.specs), answers=frozenset(answers))
        return replace(observed, graph=_with_unpacked_constants(observed.graph))

    def _seeded(
        self, graph: Graph, numbers: Iterable[int], invokes: int, renew: bool = True
    ) -> dict[int, TensorSpec]:
        store, maker = _Store(graph, self._path), Maker(graph, self._seed)
        for number in dict.fromkeys(numbers):
            spec = graph.tensors[number]
            if spec.dtype is None or spec.constant or spec.variable:
                continue
            # Plain integers that the user gave may be indices or sizes, which no others can be.
            is_kept = spec.values and not (spec.scales or spec.dtype.kind in "fc")
            for invoke in range(invokes):
                if invoke < len(spec.values) or is_kept or (spec.values and not renew):
                    store.keep(number, spec.value(invoke))
                else:
                    store.keep(number, maker.value(number, invoke=invoke * renew))
        return store.specs(invokes)

    def _captured(self, graph: Graph) -> _Capture:
        answer = self._builtin.perform(functools.partial(_capture, graph, self._path))
        if not isinstance(answer, Crash):
            return answer
        last_words = native_log.essence(answer.log) if answer.signal else "try a longer --timeout"
        problem = f"TFLite itself cannot run it: the process {answer}: {last_words}"
        return _Capture({}, problem.rstrip(": "))

    def _node_by_node(self, graph: Graph, problem: str, invokes: int) -> Observed:
        """For a graph that does not run whole. What a node cannot give gets random values."""
        tensors, needs_delegate = dict(graph.tensors), problem == LACKS_CUSTOM_OPERATOR
        failed: dict[int, str] = {}
        invented: set[int] = set()
        for node in graph.nodes:
            why = unsupported_reasons.of_node(graph, node)
            if not why:
                specs, why, _ = self._captured(cut(tensors, [node]))
            if why:
                specs, failed[node.number] = self._seeded(graph, node.results, invokes), why
            if why or invented.intersection(node.operands):
                invented.update(node.results)
            tensors.update(specs)
        stops = (node for node in graph.nodes if node.number in failed and not node.calls)
        if first := next(stops, None):
            problem = f"it stops at node {first.number} ({first.label}): {failed[first.number]}"
        graph = graph.updated(tensors)
        return Observed(graph, problem, failed, frozenset(invented), needs_delegate=needs_delegate)


def _unsupported_reason(graph: Graph) -> str:
    """A subgraph that is called runs as a model of its own, so all of it has to be written."""
    written = () if graph.file else graph.reached()
    found = [node.unsupported_reason for each in written for node in each.nodes]
    found += [spec.unsupported_reason for each in written for spec in each.tensors.values()]
    return unsupported_reasons.of_values(graph, graph.inputs) or next(filter(None, found), "")


def _capture(graph: Graph, path: str, session: Session) -> _Capture:
    store = _Store(graph, path)
    with exposing.with_outputs(graph, graph.outputs) as exposed:
        execution, kernels = Runs(Test(exposed), session).capture(store.keep)
    problem = "" if execution.failed_at is None else rejected(execution).detail
    return _Capture(store.specs(graph.invokes), problem, kernels is Kernels.REFERENCE)


def _with_unpacked_constants(graph: Graph) -> Graph:
    tensors = dict(graph.tensors)
    for node in graph.nodes:
        if node.operator in _UNPACKERS and all(tensors[n].constant for n in node.operands):
            for number in node.results:
                values = tensors[number].values[:1]
                tensors[number] = replace(tensors[number], constant=bool(values), values=values)
    return graph.updated(tensors)
