"""A runtime and one backend, loaded inside a worker."""

import contextlib
import ctypes
import os
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from delegate import limits
from delegate.case import Array
from delegate.runtime.backends import BUILTIN, XNNPACK, Backend
from delegate.workers.trace import Stage, Trace

_ENTRY_POINTS = ("tflite_plugin_create_delegate", "tflite_plugin_destroy_delegate")
RUNTIME_ERRORS = (RuntimeError, ValueError, MemoryError)


class LibraryError(Exception):
    """The library is absent or no delegate, whichever backend is asked of it."""


class Invocation(NamedTuple):
    """By tensor index: what to feed, and what to fill each output with beforehand."""

    inputs: Mapping[int, Array]
    fills: Mapping[int, Array]
    # TFLite's own kernel may answer while it prepares, and a fill would wipe that answer out.
    answered_early: bool = False


@dataclass
class Execution:
    """`outputs` has a list for each invoke that completed. If the runtime raised, `failed_at`."""

    delegated: bool = False
    outputs: list[list[Array]] = field(default_factory=list)
    failed_at: Stage | None = None
    message: str = ""
    refusal: str = ""
    log: str = ""


class Session:
    # Set by the worker, which may have inherited the session.
    trace: Trace

    def __init__(self, runtime: ModuleType, backend: Backend) -> None:
        self.backend = backend
        self._runtime = runtime
        self._built_ahead: dict[bytes, Any] = {}
        # TensorFlow warns on every interpreter, which would land in every case's native log.
        warnings.simplefilter("ignore")
        threads = _thread_count()
        self._delegates = [self._load(backend.library)] if backend.library else []
        self.started_threads = _thread_count() > threads
        self.armnn_library = _armnn_library() if backend.library else ""

    def _load(self, library: str) -> Any:
        if self.backend.hide_opencl:
            os.environ["OCL_ICD_VENDORS"] = os.devnull
            os.environ.pop("OCL_ICD_FILENAMES", None)
        try:
            loaded = ctypes.CDLL(library)
        except OSError as error:
            raise LibraryError(str(error)) from None
        for name in _ENTRY_POINTS:
            if not hasattr(loaded, name):
                raise LibraryError(f"it is no TFLite external delegate: it lacks {name}")
        return self._runtime.load_delegate(library, dict(self.backend.options))

    def interpreter(self, *, plain: bool = False, **arguments: Any) -> Any:
        """A new interpreter with this backend applied or, if `plain`, with TFLite's own kernels."""
        resolvers = self._runtime.OpResolverType
        # Under the default resolver XNNPACK would take what a delegate declined.
        wants_xnnpack = self.backend.name == XNNPACK and not plain
        resolver = (
            resolvers.BUILTIN if wants_xnnpack else resolvers.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        )
        defaults = {
            "experimental_delegates": [] if plain else self._delegates,
            "experimental_op_resolver_type": resolver,
        }
        return self._runtime.Interpreter(**(defaults | arguments))

    def build_ahead(self, model: bytes) -> None:
        """Build an interpreter for the next copy of this process, which would be slow at it.

        No delegate sees it here. The copy applies the delegate when it runs the model.
        """
        self._built_ahead.clear()
        with contextlib.suppress(*RUNTIME_ERRORS):  # The copy will meet the same error.
            interpreter = self.interpreter(model_content=model, experimental_delegates=[])
            self._built_ahead[model] = interpreter
        if self.trace.take_log():  # Those words belong in the case's own log.
            self._built_ahead.clear()

    def _interpreter_for(self, model: bytes, plain: bool) -> Any:
        if plain or not self._built_ahead or model not in self._built_ahead:
            return self.interpreter(model_content=model, plain=plain)
        interpreter = self._built_ahead.pop(model)
        # All that the runtimes' constructors do with a delegate.
        for delegate in self._delegates:
            pointer = delegate._get_native_delegate_pointer()
            interpreter._interpreter.ModifyGraphWithDelegate(pointer)
        return interpreter

    def run(
        self, model: bytes, invocations: Sequence[Invocation], *, plain: bool = False
    ) -> Execution:
        in_tflite = plain or self.backend.name == BUILTIN
        execution, stage = Execution(), Stage.PREPARE
        self.trace.enter(stage, in_tflite)
        interpreter = None
        try:
            interpreter = self._interpreter_for(model, plain)
            interpreter.allocate_tensors()
            execution.delegated = _has_delegate_node(interpreter)
            stage = Stage.INVOKE
            self.trace.enter(stage, not execution.delegated)
            for invocation in invocations:
                execution.outputs.append(_invoke(interpreter, invocation, execution.delegated))
            if not execution.delegated and not in_tflite:
                execution.refusal = reported_so_far(interpreter)
        except RUNTIME_ERRORS as error:
            execution.failed_at, execution.message = stage, str(error).strip()
        self.trace.enter(Stage.RELEASE, in_tflite)
        del interpreter
        self.trace.enter(Stage.CHECK)
        execution.log = self.trace.take_log()
        return execution

    def close(self) -> None:
        self._delegates.clear()


def _thread_count() -> int:
    return len(list(Path("/proc/self/task").glob("*")))


def _armnn_library() -> str:
    """The file name of the Arm NN that the delegate brought in. It carries the ABI version."""
    maps = Path("/proc/self/maps")
    found = maps.exists() and re.search(rb"/(libarmnn\.so[.\d]*)", maps.read_bytes())
    return found[1].decode() if found else ""


def _has_delegate_node(interpreter: Any) -> bool:
    # What _get_ops_details() reads, without the tensor details that make it slow in LiteRT.
    native = interpreter._interpreter
    return bool(native.NodeName(native.NumNodes() - 1) == "DELEGATE")


def reported_so_far(interpreter: Any) -> str:
    """What a delegate has told TFLite's error reporter, such as why it declined a node.

    Python sees those messages only in front of an error's own. So this causes a harmless error,
    and then causes it again to learn which part is its own.
    """
    messages = []
    for _ in range(2):
        try:
            interpreter.resize_tensor_input(0, [1] * (limits.RANK + 1), strict=True)
        except RUNTIME_ERRORS as error:
            messages.append(str(error))
    if len(messages) < 2:
        return ""
    first, second = messages
    return first.removesuffix(second.removeprefix(first) or second)


def _invoke(interpreter: Any, invocation: Invocation, delegated: bool) -> list[Array]:
    for index, fill in invocation.fills.items():
        if delegated or not invocation.answered_early:
            # It fails if the output has no memory until invoke, or another shape than expected.
            with contextlib.suppress(ValueError):
                interpreter.set_tensor(index, fill)
    for index, data in invocation.inputs.items():
        if data.size:
            interpreter.set_tensor(index, data)
    interpreter.invoke()
    return [_read(interpreter, index) for index in invocation.fills]


def _read(interpreter: Any, index: int) -> Array:
    try:
        return np.asarray(interpreter.get_tensor(index))
    except ValueError:
        # get_tensor() refuses some empty tensors.
        details = next(item for item in interpreter.get_output_details() if item["index"] == index)
        if details["shape"].all():
            raise
        return np.empty(details["shape"], details["dtype"])
