"""The backend TOSA: Arm's converter, and then Arm's reference model. It is a simulation."""

import importlib
import importlib.metadata
import re
from collections.abc import Container

import numpy as np

from delegate.backends.compilers import command, tosa_interpreter
from delegate.backends.compilers.compiling import own_folder
from delegate.backends.compilers.tosa_interpreter import Declined
from delegate.backends.environment import Facts
from delegate.backends.execution import Execution, NotRun, Placement, PlanEntry
from delegate.backends.interface import Keep
from delegate.backends.local.backend import LocalBackend
from delegate.backends.local.interpreter import Interpreter
from delegate.backends.local.model import Model, Rejected, native
from delegate.backends.request import Allocate, Invoke, Load, Request
from delegate.backends.spec import PLAIN, BackendSpec
from delegate.case import Array
from delegate.errors import LoadError
from delegate.graph import writer
from delegate.graph.graph import Graph
from delegate.workers.trace import Crashed, Stage, Trace

_PACKAGES = ("tosa-converter-for-tflite", "ai-ml-sdk-model-converter", "tosa-tools")
# Its greeting, and what says only where a file was.
_CHATTER = re.compile(
    r"^INFO: TOSA file created.*\n?|loc\(.*?\)\): (error: )?|\S*/(?=model\.)", re.M
)


class _NoCpu(Exception):
    pass


class Tosa(LocalBackend):
    def __init__(self, runtime: str, spec: BackendSpec, trace: Trace) -> None:
        super().__init__(trace)
        self._spec, self._plain = spec, Interpreter(runtime, PLAIN, trace)
        try:
            for name in tosa_interpreter.PACKAGES:
                importlib.import_module(name)
        except ImportError as error:
            remedy = "pip install 'delegate-check[tosa]', on Python 3.11 to 3.13"
            raise LoadError(str(error), remedy=remedy, absent=True) from None

    def facts(self) -> Facts:
        versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in _PACKAGES)
        return Facts({"compiler": versions}, {"npu": "a simulation, by TOSA's reference model"})

    def load(self, step: Load, request: Request, *, keep_all: bool = False) -> Model:
        graph = self._plain.static(step)
        (path := own_folder(self._spec) / "model.tflite").write_bytes(writer.write(graph))
        self.trace.enter(Stage.COMPILE)
        try:
            return _Simulated(graph, tosa_interpreter.convert(path, command.run))
        except Declined as why:
            raise _NoCpu(str(why)) from None
        except (RuntimeError, ValueError) as error:
            raise Rejected(str(error)) from None

    def run(self, request: Request, keep: Keep | None = None) -> Execution:
        try:
            execution = super().run(request)
        except _NoCpu as why:
            execution = Execution(
                not_run=NotRun.NO_CPU, refusal=str(why), log=self.trace.take_log()
            )
        except Crashed as other:
            return Execution(crash=other.crash)
        graph = next(step.graph for step in request.steps if isinstance(step, Load))
        if graph and graph.has_state and len(execution.outputs) > 1:
            execution.not_run = NotRun.NO_STATE
        execution.log, execution.message = (
            _CHATTER.sub("", t).strip() for t in (execution.log, execution.message)
        )
        return execution


def open_backend(runtime: str, spec: BackendSpec, trace: Trace) -> Tosa:
    return Tosa(runtime, spec, trace)


class _Simulated(Model):
    placement = Placement.ALL

    def __init__(self, graph: Graph, tosa: bytes) -> None:
        self._tosa, self._types = tosa, [graph.tensors[number].dtype for number in graph.outputs]
        self._inputs, self._outputs = graph.positions(graph.inputs), graph.positions(graph.outputs)
        # An empty input is never written.
        specs = zip(self._inputs, map(graph.tensors.__getitem__, graph.inputs), strict=True)
        self._values = {n: np.empty(s.shape, s.dtype) for n, s in specs if 0 in s.shape}
        self._subgraph = 0

    def allocate(self, step: Allocate) -> None:
        self._subgraph = step.subgraph

    def write(self, subgraph: int, index: int, value: Array) -> None:
        self._values[index] = value

    def invoke(self, subgraph: int) -> None:
        fed = [self._values[index] for index in self._inputs]
        answers = native(tosa_interpreter.simulate, self._tosa, fed, self._types)
        self._values |= zip(self._outputs, answers, strict=False)

    def read(self, subgraph: int, index: int) -> Array:
        if index not in self._values:
            raise Rejected("an output is missing")
        return self._values[index]

    def written_at_invoke(self, step: Invoke) -> Container[int]:
        return step.fills

    def inspect(self, request: Request, execution: Execution) -> None:
        execution.plan = [
            PlanEntry(None, tuple(self._inputs), tuple(self._outputs), self._subgraph)
        ]
