"""A runtime and one backend, loaded inside a worker."""

import contextlib
import ctypes
import functools
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from delegate import limits
from delegate.backends import releases, runtimes
from delegate.backends.choice import BUILTIN, WEBGPU, XNNPACK, BackendSpec
from delegate.backends.execution import Execution, Invoke, Kernels, Request
from delegate.backends.local.probe import Probe
from delegate.backends.local.signature import SignatureInterpreter
from delegate.backends.local.webgpu import WebGpu
from delegate.case import Array
from delegate.errors import InternalError, LoadError
from delegate.workers.trace import Stage, Trace

Value = TypeVar("Value")

_ENTRY_POINTS = ("tflite_plugin_create_delegate", "tflite_plugin_destroy_delegate")
# How Python shows a failure of native code. A delegate's std::bad_alloc is a MemoryError.
_NATIVE_ERRORS = (RuntimeError, ValueError, MemoryError)


class Rejected(Exception):
    """Raised by the runtime or the delegate. No other exception can become a verdict."""


def _native(function: Callable[..., Value], *arguments: Any, **keywords: Any) -> Value:
    try:
        return function(*arguments, **keywords)
    except _NATIVE_ERRORS as error:
        message = str(error).strip()
    raise Rejected(message)  # Out here, so that no traceback keeps an interpreter alive.


class Session:
    def __init__(self, runtime: str, backend: BackendSpec, trace: Trace) -> None:
        """Raises LoadError."""
        self.backend = backend
        self.trace = trace
        # What a task leaves for the worker's later tasks.
        self.kept: object = None
        self._runtime, _ = runtimes.load(runtime)
        # TensorFlow warns on every interpreter, which would land in every case's native log.
        warnings.simplefilter("ignore")
        self._delegates = [self._load(backend.library)] if backend.library else []
        self._gpu = WebGpu(runtime, backend.options, trace) if backend.name == WEBGPU else None
        trace.take_log()

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *exception: object) -> None:
        self.kept = None
        self._delegates.clear()

    def _load(self, library: str) -> Any:
        if self.backend.hide_opencl:
            os.environ["OCL_ICD_VENDORS"] = os.devnull
            os.environ.pop("OCL_ICD_FILENAMES", None)
        try:
            loaded = ctypes.CDLL(library)
        except OSError as error:
            raise LoadError(str(error), whole_library=True) from None
        for name in _ENTRY_POINTS:
            if not hasattr(loaded, name):
                problem = f"it is no TFLite external delegate: it lacks {name}"
                raise LoadError(problem, whole_library=True)
        members = self.backend.armnn_backends
        # Arm NN drops from a list what it lacks, and carries on. Alone, such a backend is an error.
        for member in members if len(members) > 1 else ():
            try:
                self._create(library, {**self.backend.options, "backends": member})
            except LoadError as error:
                raise LoadError(f"{member} does not load: {error}") from None
        return self._create(library, self.backend.options)

    def _create(self, library: str, options: Mapping[str, str]) -> Any:
        try:
            return self._runtime.load_delegate(library, dict(options))
        except ValueError as error:
            # The runtime's first line only repeats the library's path.
            cause = "\n".join([*str(error).splitlines()[1:], self.trace.take_log()]).strip()
        raise LoadError(cause or "the library refused to create a delegate")

    def armnn(self) -> tuple[str, str, str]:
        """The file name and release of the delegate's Arm NN, and Compute Library's release."""
        version, path = releases.armnn(self.backend.library or "")
        release = version and releases.release_of(version)
        return os.path.basename(path), release, release and releases.compute_library()

    def gpu(self) -> tuple[str, bool] | None:
        """WebGPU's device, and whether that is really software."""
        return (self._gpu.device, self._gpu.is_software) if self._gpu else None

    def run(
        self,
        request: Request,
        kernels: Kernels = Kernels.BACKEND,
        keep: Callable[[int, Array], None] | None = None,
    ) -> Execution:
        """With `keep`, the outputs may be any tensors, and are handed to it one by one."""
        if self._gpu and kernels is Kernels.BACKEND:
            return self._gpu.run(request, lambda: self.run(request, Kernels.PLAIN))
        in_tflite = kernels is not Kernels.BACKEND or self.backend.name == BUILTIN
        execution, interpreter, probe = Execution(in_tflite), None, None
        self.trace.enter(Stage.PREPARE, in_tflite)
        try:
            interpreter = self._interpreter(request.model, kernels, keep_all=keep is not None)
            self._invoke(interpreter, request, execution, keep)
            if not in_tflite and (request.with_plan or not execution.delegated):
                execution.refusal = _reported_so_far(interpreter)
            if request.with_plan and execution.delegated:
                if not (probe := Probe(request)).apply(interpreter._interpreter):
                    raise InternalError("TFLite does not show the execution plan")
                execution.plan = probe.steps
                execution.delegated = any(step.node is None for step in probe.steps)
            elif in_tflite and not request.invokes:
                probe = Probe(request, allow_dynamic=False)
                execution.dynamic = not probe.apply(interpreter._interpreter)
        except Rejected as error:
            execution.failed_at, execution.message = self.trace.position()[0], str(error)
        self.trace.enter(Stage.RELEASE, in_tflite)
        del interpreter, probe
        self.trace.enter(Stage.MAKE if in_tflite else Stage.CHECK)
        execution.log = self.trace.take_log()
        return execution

    def load(self, request: Request) -> tuple[Any, Callable[[], None]]:
        """An interpreter that is ready to be fed, and its invoke. Both raise Rejected."""
        if self._gpu:
            interpreter, invoke = _native(self._gpu.load, request)
        else:
            interpreter = self._interpreter(request.model, Kernels.BACKEND, keep_all=False)
            _allocate(interpreter, request)
            invoke = interpreter.invoke
        return interpreter, functools.partial(_native, invoke)

    def _invoke(
        self,
        interpreter: Any,
        request: Request,
        execution: Execution,
        keep: Callable[[int, Array], None] | None,
    ) -> None:
        if request.subgraph:
            interpreter = SignatureInterpreter(interpreter, request.subgraph, request.outputs)
        _allocate(interpreter, request)
        written = None if request.subgraph else _written_by_delegate(interpreter._interpreter)
        # Python lists the nodes of the main subgraph only. The plan will tell of the others.
        execution.delegated = written is not None or bool(
            request.subgraphs and not execution.in_tflite
        )
        for invoke in request.invokes:
            self.trace.enter(Stage.INVOKE, not execution.delegated)
            _feed(interpreter, invoke, (written or set()) if request.answered_early else None)
            _native(interpreter.invoke)
            if keep:
                _hand_over(interpreter, request.outputs, keep)
            else:
                execution.outputs.append([_read(interpreter, n) for n in request.outputs])

    def _interpreter(self, model: bytes | str, kernels: Kernels, *, keep_all: bool) -> Any:
        # Under the default resolver XNNPACK would take what a delegate declined.
        resolver = "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
        if kernels is Kernels.REFERENCE:
            resolver = "BUILTIN_REF"
        elif kernels is Kernels.BACKEND and self.backend.name == XNNPACK:
            resolver = "BUILTIN"
        arguments = {
            "experimental_delegates": self._delegates if kernels is Kernels.BACKEND else [],
            "experimental_op_resolver_type": self._runtime.OpResolverType[resolver],
            "experimental_preserve_all_tensors": keep_all,
            "num_threads": self.backend.threads if kernels is Kernels.BACKEND else None,
        }
        if isinstance(model, bytes):
            return _native(self._runtime.Interpreter, model_content=model, **arguments)
        with open(model, "rb") as file:  # The runtimes take only a path that is UTF-8.
            path = f"/proc/self/fd/{file.fileno()}"
            return _native(self._runtime.Interpreter, model_path=path, **arguments)


def _allocate(interpreter: Any, request: Request) -> None:
    for index, shape in request.resized.items():
        _native(interpreter.resize_tensor_input, index, shape)
    _native(interpreter.allocate_tensors)


def _written_by_delegate(native: Any) -> set[int] | None:
    """The outputs of the partitions, which are listed after the model's own nodes."""
    written = None
    for node in reversed(range(native.NumNodes())):
        if native.NodeName(node) != "DELEGATE":
            break
        written = {*(written or ()), *native.NodeOutputs(node).tolist()}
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


def _feed(interpreter: Any, invoke: Invoke, fill_only: set[int] | None) -> None:
    for index, fill in invoke.fills.items():
        if fill_only is None or index in fill_only:
            # It fails if the output has no memory until invoke, or another shape than expected.
            with contextlib.suppress(ValueError):
                interpreter.set_tensor(index, fill)
    for index, data in invoke.inputs.items():
        if data.size:
            _native(interpreter.set_tensor, index, data)


def _read(interpreter: Any, index: int) -> Array:
    """A view, copied here, so that running out of memory for the copy counts as ours."""
    try:
        return np.array(_native(interpreter.tensor(index)))
    except Rejected:
        # Some empty tensors cannot be read.
        details = next(item for item in interpreter.get_output_details() if item["index"] == index)
        if details["shape"].all():
            raise
        return np.empty(details["shape"], details["dtype"])


def _hand_over(
    interpreter: Any, indices: Sequence[int], keep: Callable[[int, Array], None]
) -> None:
    for index in indices:
        with contextlib.suppress(Rejected):
            keep(index, _read(interpreter, index))
