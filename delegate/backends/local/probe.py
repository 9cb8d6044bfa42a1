"""A delegate that claims nothing. Python lists every node; only a delegate sees the plan."""

import ctypes
from collections.abc import Sequence
from typing import Any

from delegate.backends.execution import PlanEntry
from delegate.backends.request import Load

_DEFAULT_DELEGATE = b"TfLiteXNNPackDelegate"
_Integers = ctypes.POINTER(ctypes.c_int)  # TfLiteIntArray: a count, and then the elements.


class _Node(ctypes.Structure):
    """The start of TfLiteNode."""

    _fields_ = (
        ("inputs", _Integers),
        ("outputs", _Integers),
        ("other_lists_and_data", ctypes.c_void_p * 5),
        ("custom_data_size", ctypes.c_int),
        ("delegate", ctypes.c_void_p),
    )


_Address = ctypes.c_void_p


class _Context(ctypes.Structure):
    """The start of TfLiteContext."""

    _fields_ = (
        ("tensor_count", ctypes.c_size_t),
        ("get_plan", ctypes.CFUNCTYPE(ctypes.c_int, _Address, _Address)),
        ("tensors_and_their_functions", _Address * 5),
        ("get_node", ctypes.CFUNCTYPE(ctypes.c_int, _Address, ctypes.c_int, _Address, _Address)),
    )


Invoke = ctypes.CFUNCTYPE(ctypes.c_int, _Address, _Address)


class _Kernel(ctypes.Structure):
    """The start of TfLiteRegistration."""

    _fields_ = (
        ("init_free_and_prepare", _Address * 3),
        ("invoke", Invoke),
        ("profiling_string", _Address),
        ("builtin_code", ctypes.c_int32),
        ("custom_name", ctypes.c_char_p),
    )


_Prepare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(_Context), _Address)


class _Delegate(ctypes.Structure):
    """TfLiteDelegate."""

    _fields_ = (
        ("data", _Address),
        ("prepare", _Prepare),
        ("buffer_functions", _Address * 3),
        ("flags", ctypes.c_int64),
        ("opaque_builder", _Address),
    )


def _listed(integers: Any) -> tuple[int, ...]:
    return tuple(integers[1 : integers[0] + 1])


def _node(context: Any, index: int) -> tuple[Any, Any]:
    """And its kernel."""
    node, kernel = ctypes.POINTER(_Node)(), ctypes.POINTER(_Kernel)()
    failed = context.contents.get_node(context, index, ctypes.byref(node), ctypes.byref(kernel))
    return (None, None) if failed else (node.contents, kernel.contents)


def _is_subgraph(context: Any, plan: Sequence[int], outputs: Sequence[tuple[int, ...]]) -> bool:
    nodes = (_node(context, index)[0] for index in range(len(outputs)))
    return bool(plan) == bool(outputs) and all(
        node and _listed(node.outputs) == own for node, own in zip(nodes, outputs, strict=True)
    )


class Probe:
    """Keep it until the interpreter is gone, which uses its delegates to the last.

    TFLite offers a delegate the subgraphs in order, but leaves some out and names none. So
    those after the first are told apart by the outputs of their nodes, which the request has.
    """

    def __init__(self, load: Load, named: int | None = None, *, allow_dynamic: bool = True) -> None:
        """`named` is the address of the backend's delegate, where the default one is behind it."""
        steps: list[PlanEntry] = []
        kernels: list[Any] = []
        subgraphs = load.subgraphs
        waiting = iter(subgraphs if load.first_is_pinned else [0, *subgraphs])

        def prepare(context: Any, delegate: int) -> int:
            integers = _Integers()
            if context.contents.get_plan(context, ctypes.byref(integers)):
                return 1
            plan = _listed(integers)
            found = (n for n in waiting if not n or _is_subgraph(context, plan, subgraphs[n]))
            if (subgraph := next(found, None)) is not None:
                for index in plan:
                    node, kernel = _node(context, index)
                    kernels.append(kernel)
                    tensors = _listed(node.inputs), _listed(node.outputs)
                    by_default = (
                        named is not None
                        and node.delegate not in (None, named)
                        and kernel.custom_name == _DEFAULT_DELEGATE
                    )
                    place = None if node.delegate else index
                    steps.append(PlanEntry(place, *tensors, subgraph, by_default))
            return 0

        self.steps, self.kernels = steps, kernels
        self._delegate = _Delegate(prepare=_Prepare(prepare), flags=int(allow_dynamic))

    def apply(self, native: Any) -> bool:
        """False if TFLite refuses it: without `allow_dynamic`, for shapes set at run time."""
        try:
            native.ModifyGraphWithDelegate(ctypes.addressof(self._delegate))
        except RuntimeError:
            return False
        return True
