"""The form of an operator's entry."""

import functools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from delegate.case import TYPE_NAMES, Array, Case, Tensor
from delegate.errors import InvalidCase, require
from delegate.operators.accuracy import Accuracy
from delegate.operators.onnx.lowering import OnnxMapping
from delegate.operators.rewrites import Rewrite
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.draw import Draw


def by_type(default: int = 1, *, operand: int = 0, **versions: int) -> Callable[[Case], int]:
    """An operator version that depends only on one operand's type: `by_type(int8=2)`."""
    return lambda case: versions.get(TYPE_NAMES[case.operands[operand].data.dtype], default)


@dataclass(frozen=True, kw_only=True)
class Operator:
    """docs/contributing/adding-an-operator.md walks through the fields."""

    name: str
    # The fewest and the most operands.
    operands: tuple[int, int]
    # The positions of the inputs that may be None.
    optional: Collection[int] = ()
    # The outputs' data, from the inputs and from the types and quantisation of `case.outputs`.
    # It raises InvalidCase for what the operator does not define.
    reference: Callable[[Case], Array | Sequence[Array]]
    accuracy: Accuracy
    axes: Sequence[Axis]
    # The sweep's case for a point. Its outputs only stand for a type and a quantisation.
    draft: Callable[[Point, Draw], Case]
    options_table: str | None = None
    # The version that TFLite's converter would set.
    version: Callable[[Case], int] = by_type()  # noqa: RUF009
    onnx: Sequence[OnnxMapping] = ()
    # Exact ways round a backend's fault, in the order in which `repair` tries them.
    rewrites: Sequence[Rewrite] = ()
    # The operand whose type stands for the case's in reports.
    data_operand: int = 0
    # Smaller drafts of a case, where operands must change together in ways of their own.
    shrink: Callable[[Case], Iterable[Case]] | None = None
    # What an invoke leaves in the variable inputs, by their positions.
    state: Callable[[Case], Mapping[int, Array]] | None = None

    @functools.cached_property
    def base(self) -> dict[str, Any]:
        """The point at which every axis has its first value."""
        return {axis.name: axis.values[0] for axis in self.axes}

    def evaluate(self, case: Case) -> list[Array]:
        fewest, most = self.operands
        count = len(case.operands)
        if not fewest <= count <= most or not case.outputs:
            wanted = fewest if fewest == most else f"{fewest} to {most}"
            raise InvalidCase(
                f"{self.name} takes {wanted} operands and has an output, "
                f"not {count} and {len(case.outputs)}"
            )
        if count < len(case.inputs):
            require(self.optional, f"{self.name} has no operand that may be omitted")
        for position in range(max(len(case.inputs), max(self.optional, default=0))):
            if case.input(position) is None:
                require(position in self.optional, f"{self.name} needs its input {position}")
        require(len(case.inputs) <= most, f"{self.name} has no input {most}")
        try:
            with np.errstate(all="ignore"):
                outputs = self.reference(case)
        except (ValueError, IndexError, TypeError, ArithmeticError) as error:
            raise InvalidCase(str(error).strip()) from error
        if isinstance(outputs, (list, tuple)):
            return [np.asarray(output) for output in outputs]
        return [np.asarray(outputs)]

    def answers(self, case: Case) -> list[Tensor]:
        """The outputs as the reference computes them, for both invokes where there are two."""
        firsts = self.evaluate(case)
        again = second_invoke(case, self)
        seconds: Sequence[Array | None] = self.evaluate(again) if again else [None] * len(firsts)
        last = len(case.outputs) - 1
        return [
            Tensor(first, case.outputs[min(index, last)].quantisation, second=second)
            for index, (first, second) in enumerate(zip(firsts, seconds, strict=True))
        ]


def second_invoke(case: Case, entry: Operator | None = None) -> Case | None:
    """The case as its second invoke sees it, if it has one. The entry carries the state over."""
    if all(tensor.second is None for tensor in case.operands):
        return None

    def advanced(tensor: Tensor) -> Tensor:
        return tensor if tensor.second is None else replace(tensor, data=tensor.second, second=None)

    inputs = [tensor and advanced(tensor) for tensor in case.inputs]
    for position, data in (entry.state(case) if entry and entry.state else {}).items():
        inputs[position] = (tensor := inputs[position]) and replace(tensor, data=data)
    return replace(case, inputs=inputs, outputs=[advanced(tensor) for tensor in case.outputs])
