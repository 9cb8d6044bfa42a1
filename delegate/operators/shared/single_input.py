"""What activations, conversions and reductions share: one tensor of data goes in."""

from collections.abc import Callable
from dataclasses import replace

from delegate.case import Array, Case, Tensor
from delegate.errors import Unsupported
from delegate.operators.shared import axes
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.draw import SPAN, Draw, Span

CONSTANT = Axis("constant", ("none", "data"), lambda point: point["invokes"] == 1)


def operand(
    point: Point, draw: Draw, span: Span = SPAN, whole: tuple[int, int] = (-100, 100)
) -> Tensor:
    return draw.tensor(axes.shape(point), span, whole=whole, constant=point["constant"] == "data")


def output(point: Point, draw: Draw, source: Tensor, span: Span) -> Tensor:
    """Kernels take short cuts where the output has the `same` quantisation as the input."""
    return source if point.get("quantisation") == "same" else draw.output(span)


def changed(tensor: Tensor, change: Callable[[Array], Array]) -> Tensor:
    second = None if tensor.second is None else change(tensor.second)
    return replace(tensor, data=change(tensor.data), second=second)


def require_reals(case: Case) -> None:
    """TFLite would read a plain int8 as quantised with a scale of zero."""
    for tensor in (case.operands[0], case.outputs[0]):
        if tensor.data.dtype.kind != "f" and not tensor.quantisation:
            raise Unsupported(
                f"TFLite's {case.operator} is for floats and quantised types, not {tensor.type}"
            )
