"""TFLite's interpreter: with its own kernels, with XNNPACK, or with an external delegate."""

import ctypes
import functools
import warnings
from collections.abc import Container, Mapping
from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np

from delegate import limits
from delegate.backends import releases, runtimes
from delegate.backends.environment import Facts
from delegate.backends.execution import Execution, Placement, PlanEntry, placement_in
from delegate.backends.local import timing
from delegate.backends.local.backend import LocalBackend
from delegate.backends.local.model import Model, Rejected, native
from delegate.backends.local.probe import Probe
from delegate.backends.request import Allocate, Invoke, Load, Request
from delegate.backends.spec import DEFAULT, PLAIN, BackendSpec
from delegate.case import Array
from delegate.errors import InternalError, LoadError
from delegate.graph.graph import Graph
from delegate.workers.trace import Trace

_ENTRY_POINTS = ("tflite_plugin_create_delegate", "tflite_plugin_destroy_delegate")


@functools.cache
def _module(runtime: str) -> ModuleType:
    # TensorFlow warns on every interpreter, which would land in every case's native log.
    warnings.simplefilter("ignore")
    return runtimes.load(runtime)[0]


class Interpreter(LocalBackend):
    def __init__(
        self, runtime: str, spec: BackendSpec, trace: Trace, *, is_judge: bool = False
    ) -> None:
        super().__init__(trace, in_tflite=spec.is_plain, is_judge=is_judge)
        self.spec = spec
        self._runtime = _module(runtime)
        # Under the default resolver XNNPACK would take what a delegate declined.
        is_default = spec.name == DEFAULT.name
        self.resolver = "BUILTIN" if is_default else "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
        self._delegates = [self._open(spec.library)] if spec.library else []

    def _open(self, library: str) -> Any:
        try:
            loaded = ctypes.CDLL(library)
        except OSError as error:
            raise LoadError(str(error), whole_library=True) from None
        for name in _ENTRY_POINTS:
            if not hasattr(loaded, name):
                problem = f"it is no TFLite external delegate: it lacks {name}"
                raise LoadError(problem, whole_library=True)
        return self.create_delegate(library, self.spec.options)

    def create_delegate(self, library: str, options: Mapping[str, str]) -> Any:
        try:
            return self._runtime.load_delegate(library, dict(options))
        except ValueError as error:
            # The runtime's first line only repeats the library's path.
            cause = "\n".join([*str(error).splitlines()[1:], self.trace.take_log()]).strip()
        raise LoadError(cause or "the library refused to create a delegate")

    def _address(self) -> int | None:
        """Of the delegate that the default one would stand behind, if there is one."""
        return self._delegates[0]._get_native_delegate_pointer() if self._delegates else None

    def load(self, step: Load, request: Request, *, keep_all: bool = False) -> Model:
        named = self._address() if request.as_shipped else None
        make = functools.partial(
            native,
            self._runtime.Interpreter,
            experimental_delegates=list(self._delegates),
            experimental_op_resolver_type=self._runtime.OpResolverType[
                self.resolver if named is None else "BUILTIN"
            ],
            experimental_preserve_all_tensors=keep_all,
            num_threads=self.spec.threads,
        )
        if isinstance(step.model, bytes):
            interpreter = make(model_content=step.model)
        else:
            with open(step.model, "rb") as file:  # The runtimes take only a path that is UTF-8.
                interpreter = make(model_path=f"/proc/self/fd/{file.fileno()}")
        return _Interpreted(interpreter, step, named, in_tflite=self.in_tflite)

    def static(self, load: Load) -> Graph:
        """Its subgraph as a model of its own with fixed shapes, for a compiler."""
        graph = load.graph
        assert graph
        if graph.resized and graph.file:
            model = self.load(load, Request([]))
            assert isinstance(model, _Interpreted)
            model.allocate(
                Allocate({n: graph.tensors[n].shape for n in graph.resized}, graph.number)
            )
            specs = {n: s for n, s in graph.tensors.items() if not s.constant}
            graph = graph.updated(
                {n: replace(s, shape=model.shape(graph.number, n)) for n, s in specs.items()}
            )
        return graph.static()

    def time_plan(self, request: Request) -> list[tuple[PlanEntry, float]]:
        timed = self.timed(request)
        assert isinstance(timed.model, _Interpreted)
        probe = timed.model.probe()
        timed.model.allocate(Allocate(subgraph=timed.step.subgraph))
        return timing.time_entries(timed, probe)

    def facts(self) -> Facts:
        """A library under any name may bring Arm NN in."""
        version, path = releases.armnn(self.spec.library) if self.spec.library else ("", "")
        return releases.facts(version, path, version and releases.compute_library())

    def close(self) -> None:
        super().close()
        self._delegates.clear()


class Declining(Interpreter):
    """What is left of a backend that takes no node: TFLite or, as shipped, the default delegate."""

    def __init__(self, runtime: str, spec: BackendSpec, trace: Trace) -> None:
        super().__init__(runtime, spec, trace)
        self.in_tflite = False

    def _address(self) -> int:
        return 0


def open_backend(runtime: str, spec: BackendSpec, trace: Trace) -> Interpreter:
    return Interpreter(runtime, spec, trace)


def reference_kernels(runtime: str, trace: Trace) -> Interpreter:
    backend = Interpreter(runtime, PLAIN, trace, is_judge=True)
    backend.resolver = "BUILTIN_REF"
    return backend


class _Interpreted(Model):
    """It uses the native methods, since the public ones reach a signature only by names."""

    def __init__(self, interpreter: Any, load: Load, named: int | None, *, in_tflite: bool) -> None:
        # An interpreter uses its delegates to the last, and attributes are freed in this order.
        self._interpreter = interpreter
        self._probes: list[Probe] = []
        self._load, self._named, self._in_tflite = load, named, in_tflite
        self._written: set[int] | None = None

    @property
    def _native(self) -> Any:
        """Not kept: the runtime takes any other reference to it for a tensor in use."""
        return self._interpreter._interpreter

    def allocate(self, step: Allocate) -> None:
        for index, shape in step.shapes.items():
            sizes = np.array(shape, np.int32)
            native(self._native.ResizeInputTensor, index, sizes, False, step.subgraph)
        native(self._native.AllocateTensors)  # This is what applies XNNPACK.
        if step.subgraph:
            native(self._native.AllocateTensors, step.subgraph)
        if not self._in_tflite:
            self._written = _written_by_delegates(self._native)
            # Python lists the nodes of the main subgraph only. The plan will tell of the others.
            is_taken = self._written is not None or bool(self._load.subgraphs)
            self.placement = Placement.ALL if is_taken else Placement.NONE

    def write(self, subgraph: int, index: int, value: Array) -> None:
        native(self._native.SetTensor, index, value, subgraph)

    def invoke(self, subgraph: int) -> None:
        native(self._native.Invoke, subgraph)

    def read(self, subgraph: int, index: int) -> Array:
        """A view, copied here, so that running out of memory for the copy counts as ours."""
        try:
            return np.array(native(self._native.tensor, self._native, index, subgraph))
        except Rejected:
            if all(shape := self.shape(subgraph, index)):  # Some empty tensors cannot be read.
                raise
            return np.empty(shape, self._ask(self._native.TensorType, subgraph, index))

    def shape(self, subgraph: int, index: int) -> tuple[int, ...]:
        return tuple(self._ask(self._native.TensorSize, subgraph, index).tolist())

    @staticmethod
    def _ask(method: Any, subgraph: int, index: int) -> Any:
        """Older runtimes know no subgraph here."""
        return native(method, *((index, subgraph) if "arg1" in method.__doc__ else (index,)))

    def written_at_invoke(self, step: Invoke) -> Container[int]:
        return () if step.subgraph else self._written or ()

    def probe(self) -> Probe:
        self._probes.append(probe := Probe(self._load, self._named))
        if not probe.apply(self._native):
            raise InternalError("TFLite does not show the execution plan")
        return probe

    def inspect(self, request: Request, execution: Execution) -> None:
        if self._in_tflite:
            if not request.invokes:
                self._probes.append(probe := Probe(self._load, allow_dynamic=False))
                execution.dynamic = not probe.apply(self._native)
            return
        needs_plan = request.with_plan or self._named is not None
        if needs_plan or not execution.delegated:
            execution.refusal = _reported_so_far(self._interpreter)
        if needs_plan and execution.delegated:
            execution.plan = [entry for entry, _ in self.probe().entries()]
            execution.placement = placement_in(execution.plan)


def _written_by_delegates(interpreter: Any) -> set[int] | None:
    """The outputs of the partitions, which are listed after the model's own nodes."""
    written = None
    for node in reversed(range(interpreter.NumNodes())):
        if interpreter.NodeName(node) != "DELEGATE":
            break
        written = {*(written or ()), *interpreter.NodeOutputs(node).tolist()}
    return written


def _reported_so_far(interpreter: Any) -> str:
    """What a delegate has told TFLite's error reporter, such as why it declined a node.

    Python sees those messages only in front of an error's own. So this causes a harmless error,
    and then causes it again to learn which part is its own.
    """
    messages = []
    for _ in range(2):
        try:
            interpreter.resize_tensor_input(0, [1] * (limits.RANK + 1), strict=True)
        except (RuntimeError, ValueError) as error:
            messages.append(str(error))
    if len(messages) < 2:
        return ""
    first, second = messages
    return first.removesuffix(second.removeprefix(first) or second)
