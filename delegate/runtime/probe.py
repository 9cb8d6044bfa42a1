"""A delegate that claims nothing. Python lists every node; only a delegate sees the plan."""

import ctypes
from typing import Any

from delegate.runtime.execution import Step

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


class Probe:
    """Keep it until the interpreter is gone, which uses its delegates to the last."""

    def __init__(self, *, allow_dynamic: bool = True) -> None:
        plans: list[list[int]] = []

        def prepare(context: Any, delegate: int) -> int:
            plan = _Plan()
            if context.contents.get_plan(context, ctypes.byref(plan)) == 0:
                plans.append(plan[1 : plan[0] + 1])
            return 0

        self._plans = plans
        self._delegate = _Delegate(prepare=_Prepare(prepare), flags=int(allow_dynamic))

    def is_refused_by(self, native: Any) -> bool:
        """Apply it. Without `allow_dynamic`, TFLite refuses it for shapes set at run time."""
        try:
            native.ModifyGraphWithDelegate(ctypes.addressof(self._delegate))
        except RuntimeError:
            return True
        return False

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
