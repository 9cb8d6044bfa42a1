"""A delegate that claims nothing. Python lists every node; only a delegate sees the plan."""

import ctypes
from typing import Any

from delegate.backends import plans
from delegate.backends.execution import PlanEntry
from delegate.backends.plans import Offer, PlannedNode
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


class Probe:
    """Keep it until the interpreter is gone, which uses its delegates to the last."""

    def __init__(self, load: Load, named: int | None = None, *, allow_dynamic: bool = True) -> None:
        """`named` is the address of the backend's delegate, where the default one is behind it."""
        offers: list[Offer] = []
        kernels: list[Any] = []

        def prepare(context: Any, delegate: int) -> int:
            integers = _Integers()
            if context.contents.get_plan(context, ctypes.byref(integers)):
                return 1
            plan, indices = [], _listed(integers)
            for index in indices:
                node, kernel = _node(context, index)
                kernels.append(kernel)
                is_other = node.delegate not in (None, named)
                is_xnnpacks = is_other and kernel.custom_name == _DEFAULT_DELEGATE
                tensors = _listed(node.inputs), _listed(node.outputs)
                plan.append(PlannedNode(index, bool(node.delegate), is_xnnpacks, *tensors))
            count = max(indices, default=-1) + 1 if load.subgraphs else 0
            offers.append(
                Offer(plan, [_listed(_node(context, n)[0].outputs) for n in range(count)])
            )
            return 0

        self._load, self._named, self._offers, self._kernels = load, named, offers, kernels
        self._delegate = _Delegate(prepare=_Prepare(prepare), flags=int(allow_dynamic))

    def entries(self) -> list[tuple[PlanEntry, Any]]:
        """Each with its kernel."""
        found = plans.entries(self._offers, self._load, has_default=self._named is not None)
        return [
            (entry, kernel) for entry, kernel in zip(found, self._kernels, strict=True) if entry
        ]

    def apply(self, native: Any) -> bool:
        """False if TFLite refuses it: without `allow_dynamic`, for shapes set at run time."""
        try:
            native.ModifyGraphWithDelegate(ctypes.addressof(self._delegate))
        except RuntimeError:
            return False
        return True
