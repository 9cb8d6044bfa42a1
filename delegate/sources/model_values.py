"""Running a model once on the reference kernels, to learn what each of its tensors holds.

The values go to a file, so that a job carries only their places and memory stays small.
"""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from delegate.case import Array
from delegate.check import native_log, obstacles
from delegate.check.test import Test
from delegate.check.verdict import rejected
from delegate.engine.backend_runner import BackendRunner
from delegate.engine.runs import Runs
from delegate.errors import InputError
from delegate.graph import exposing
from delegate.graph.graph import Graph, Stored, TensorSpec, cut
from delegate.graph.random_data import Maker
from delegate.runtime.execution import Kernels
from delegate.runtime.session import Session
from delegate.workers.trace import Crash

# These unpack weights. A delegate sees through them, and takes what they give for a constant.
_UNPACKERS = ("DEQUANTIZE", "DENSIFY")
_NOT_A_FLATBUFFER = "not a valid flatbuffer"


@dataclass(frozen=True)
class Observed:
    graph: Graph
    # Why the whole model, and single nodes by their numbers, did not run.
    whole_obstacle: str = ""
    obstacles: dict[int, str] = field(default_factory=dict)
    # The tensors whose values stem from stand-ins for the outputs of such nodes.
    invented: frozenset[int] = frozenset()
    # The tensors that hold what the reference kernels gave in a run of the whole.
    answers: frozenset[int] = frozenset()


class _Store:
    def __init__(self, graph: Graph, folder: Path) -> None:
        self.specs: dict[int, TensorSpec] = {}
        self._graph = graph
        self._folder = folder

    def keep(self, number: int, value: Array) -> None:
        # The main process and its one worker take turns, so they can append to one file.
        with open(self._folder / "tensors", "ab") as file:
            stored = Stored(file.name, file.tell(), value.nbytes)
            file.write(value.tobytes())
        self.specs[number] = replace(
            self._graph.tensors[number], values=(stored,), shape=value.shape
        )


class _Capture(NamedTuple):
    specs: dict[int, TensorSpec]
    problem: str = ""
    on_reference_kernels: bool = False


def observe(graph: Graph, runner: BackendRunner, folder: Path) -> Observed:
    """`runner` is the builtin backend's. `folder` must last as long as the graph is used."""
    made = {number for node in graph.nodes for number in node.results}
    used = (number for node in graph.nodes for number in node.operands)
    loose = [n for n in used if n not in made and 0 not in graph.tensors[n].shape]
    graph = graph.updated(_seeded(graph, Maker(graph), [*graph.inputs, *loose], folder))
    capture = _Capture({}, obstacles.of_values(graph, graph.inputs))
    if not capture.problem:
        readable = [n for n in sorted(made) if graph.tensors[n].dtype is not None]
        capture = _captured(replace(graph, outputs=readable), runner, folder)
    if _NOT_A_FLATBUFFER in capture.problem.lower():
        raise InputError("the model is truncated or damaged: TFLite's verifier rejects it")
    if capture.problem:
        observed = _node_by_node(graph, runner, folder, capture.problem)
    else:
        answers = capture.specs if capture.on_reference_kernels else ()
        observed = Observed(graph.updated(capture.specs), answers=frozenset(answers))
    return replace(observed, graph=_with_unpacked_constants(observed.graph))


def _seeded(
    graph: Graph, maker: Maker, numbers: Iterable[int], folder: Path
) -> dict[int, TensorSpec]:
    store = _Store(graph, folder)
    for number in dict.fromkeys(numbers):
        spec = graph.tensors[number]
        if spec.dtype is not None and not (spec.constant or spec.variable):
            store.keep(number, maker.value(number) if not spec.values else spec.value())
    return store.specs


def _captured(graph: Graph, runner: BackendRunner, folder: Path) -> _Capture:
    answer = runner.perform(functools.partial(_capture, graph, folder))
    if isinstance(answer, OSError):
        raise InputError(f"cannot keep its tensors in {folder.parent}: {answer}; set TMPDIR")
    if not isinstance(answer, Crash):
        return answer
    last_words = native_log.essence(answer.log) if answer.signal else "try a longer --timeout"
    problem = f"TFLite itself cannot run it: the process {answer}: {last_words}"
    return _Capture({}, problem.rstrip(": "))


def _capture(graph: Graph, folder: Path, session: Session) -> _Capture | OSError:
    store = _Store(graph, folder)
    try:
        if graph.file:
            copy = folder / "exposed.tflite"
            exposing.copy_with_outputs(graph.file, copy, graph.positions(graph.outputs))
            graph = replace(graph, file=str(copy))
        execution, kernels = Runs(Test(graph), session).capture(store.keep)
    except OSError as error:  # A full disk must not read as a node that TFLite cannot run.
        return error
    problem = "" if execution.failed_at is None else rejected(execution).detail
    return _Capture(store.specs, problem, kernels is Kernels.REFERENCE)


def _node_by_node(graph: Graph, runner: BackendRunner, folder: Path, problem: str) -> Observed:
    """For a model that does not run whole. What a node cannot give gets random values."""
    tensors, maker = dict(graph.tensors), Maker(graph)
    failed: dict[int, str] = {}
    invented: set[int] = set()
    for node in graph.nodes:
        why = obstacles.of_node(graph, node)
        if not why:
            specs, why, _ = _captured(cut(tensors, [node]), runner, folder)
        if why:
            specs, failed[node.number] = _seeded(graph, maker, node.results, folder), why
        if why or invented.intersection(node.operands):
            invented.update(node.results)
        tensors.update(specs)
    if first := next((node for node in graph.nodes if node.number in failed), None):
        problem = f"it stops at node {first.number} ({first.label}): {failed[first.number]}"
    return Observed(graph.updated(tensors), problem, failed, frozenset(invented))


def _with_unpacked_constants(graph: Graph) -> Graph:
    tensors = dict(graph.tensors)
    for node in graph.nodes:
        if node.operator in _UNPACKERS and all(tensors[n].constant for n in node.operands):
            for number in node.results:
                tensors[number] = replace(tensors[number], constant=bool(tensors[number].values))
    return graph.updated(tensors)
