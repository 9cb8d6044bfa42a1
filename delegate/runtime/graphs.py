"""Running a model of any number of nodes, and reading its real execution plan."""

import contextlib
import ctypes
import enum
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from delegate.case import Array
from delegate.runtime.backends import BUILTIN
from delegate.runtime.session import RUNTIME_ERRORS, Execution, Session, _read, reported_so_far
from delegate.workers.trace import Stage


class Kernels(enum.Enum):
    REFERENCE = enum.auto()
    OPTIMISED = enum.auto()
    BACKEND = enum.auto()


class Request(NamedTuple):
    """A model's bytes or path and, by tensor index, what to feed, read and fill beforehand."""

    model: bytes | str
    inputs: Mapping[int, Array]
    outputs: Sequence[int]
    fills: Mapping[int, Array] = {}
    # The inputs whose shapes are not those in the model.
    resized: Sequence[int] = ()


class Step(NamedTuple):
    """One entry of an execution plan: a node of the model, or a partition that replaces some."""

    node: int | None
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


@dataclass
class GraphExecution(Execution):
    plan: list[Step] = field(default_factory=list)


def run(
    session: Session,
    request: Request,
    kernels: Kernels,
    *,
    with_plan: bool = False,
    keep: Callable[[int, Array], None] | None = None,
) -> GraphExecution:
    """With `keep`, the outputs may be any tensors, and are handed to it one by one."""
    plain = kernels is not Kernels.BACKEND
    in_tflite = plain or session.backend.name == BUILTIN
    arguments: dict[str, Any] = {
        "model_path" if isinstance(request.model, str) else "model_content": request.model,
        "experimental_preserve_all_tensors": keep is not None,
    }
    if kernels is Kernels.REFERENCE:
        arguments["experimental_op_resolver_type"] = session._runtime.OpResolverType.BUILTIN_REF
    execution, stage, interpreter, probe = GraphExecution(), Stage.PREPARE, None, None
    session.trace.enter(stage, in_tflite)
    try:
        interpreter = session.interpreter(plain=plain, **arguments)
        _allocate(interpreter, request)
        written = _written_by_delegate(interpreter._interpreter)
        execution.delegated = written is not None
        stage = Stage.INVOKE
        session.trace.enter(stage, not execution.delegated)
        _invoke(interpreter, request, written or set())
        if keep:
            _hand_over(interpreter, request.outputs, keep)
        else:
            execution.outputs.append([_read(interpreter, index) for index in request.outputs])
        if not in_tflite:
            execution.refusal = reported_so_far(interpreter)
        if with_plan and execution.delegated:
            probe = _Probe()
            execution.plan = probe.plan_of(interpreter._interpreter)
    except RUNTIME_ERRORS as error:
        execution.failed_at, execution.message = stage, str(error).strip()
    session.trace.enter(Stage.RELEASE, in_tflite)
    del interpreter, probe  # In this order: an interpreter uses its delegates to the last.
    session.trace.enter(Stage.CHECK)
    execution.log = session.trace.take_log()
    return execution


def _allocate(interpreter: Any, request: Request) -> None:
    for index in request.resized:
        interpreter.resize_tensor_input(index, request.inputs[index].shape)
    interpreter.allocate_tensors()


def _written_by_delegate(native: Any) -> set[int] | None:
    """The outputs of the partitions, which are listed after the model's own nodes."""
    written = None
    for node in reversed(range(native.NumNodes())):
        if native.NodeName(node) != "DELEGATE":
            break
        written = {*(written or ()), *map(int, native.NodeOutputs(node))}
    return written


def _invoke(interpreter: Any, request: Request, written: set[int]) -> None:
    for index, fill in request.fills.items():
        # Not the others: TFLite has answered some nodes already, as it prepared them.
        if index in written:
            with contextlib.suppress(ValueError):  # It has no memory yet, or another shape.
                interpreter.set_tensor(index, fill)
    for index, data in request.inputs.items():
        if data.size:
            interpreter.set_tensor(index, data)
    interpreter.invoke()


def _hand_over(
    interpreter: Any, indices: Sequence[int], keep: Callable[[int, Array], None]
) -> None:
    for index in indices:
        try:
            value = np.asarray(interpreter.get_tensor(index))
        except ValueError:
            continue  # An empty tensor, which has no values to keep.
        keep(index, value)


_Plan = ctypes.POINTER(ctypes.c_int)  # TfLiteIntArray: a count, and then the elements.


class _Context(ctypes.Structure):
    """The start of TfLiteContext."""

    _fields_ = (
        ("tensor_count", ctypes.c_size_t),
        ("get_plan", ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.POINTER(_Plan))),
    )


_Prepare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(_Context), ctypes.c_void_p)


class _Delegate(ctypes.Structure):
    """TfLiteDelegate."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("prepare", _Prepare),
        ("buffer_functions", ctypes.c_void_p * 3),
        ("flags", ctypes.c_int64),
        ("opaque_builder", ctypes.c_void_p),
    )


class _Probe:
    """A delegate that claims nothing. Python lists every node; only a delegate sees the plan."""

    _ALLOW_DYNAMIC_TENSORS = 1

    def __init__(self) -> None:
        plans: list[list[int]] = []

        def prepare(context: Any, delegate: int) -> int:
            plan = _Plan()
            if context.contents.get_plan(context, ctypes.byref(plan)) == 0:
                plans.append(plan[1 : plan[0] + 1])
            return 0

        self._plans = plans
        self._delegate = _Delegate(prepare=_Prepare(prepare), flags=self._ALLOW_DYNAMIC_TENSORS)

    def plan_of(self, native: Any) -> list[Step]:
        native.ModifyGraphWithDelegate(ctypes.addressof(self._delegate))
        return [
            Step(
                None if native.NodeName(node) == "DELEGATE" else node,
                tuple(map(int, native.NodeInputs(node))),
                tuple(map(int, native.NodeOutputs(node))),
            )
            for node in self._plans[0]  # The main subgraph comes first.
        ]
