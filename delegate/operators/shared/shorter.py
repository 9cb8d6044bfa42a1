"""A shrinking move for a dimension that several operands share, each at an axis of its own."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from delegate.case import Case, Quantisation, Tensor


def together(case: Case, places: Iterable[tuple[int, int]]) -> Iterator[Case]:
    """A place is an input's position and an axis of it. Omitted inputs are passed over."""
    present = [(position, axis) for position, axis in places if case.input(position)]
    extent = min(t.data.shape[axis] for position, axis in present if (t := case.input(position)))
    for length in sorted({n for n in (1, 2, extent // 2, extent - 1) if 0 < n < extent}):
        inputs = list(case.inputs)
        for position, axis in present:
            inputs[position] = (tensor := inputs[position]) and cut(tensor, axis, range(length))
        yield replace(case, inputs=inputs)


def cut(tensor: Tensor, axis: int, kept: range) -> Tensor:
    """Scales for each channel are cut with the channels."""
    quantisation = tensor.quantisation
    if quantisation and quantisation.axis == axis % tensor.data.ndim:
        scale, zero_point = (
            part[kept.start : kept.stop] if isinstance(part, tuple) else part
            for part in quantisation[:2]
        )
        quantisation = Quantisation(scale, zero_point, quantisation.axis)  # type: ignore[arg-type]
    second = None if tensor.second is None else np.take(tensor.second, kept, axis)
    data = np.take(tensor.data, kept, axis)
    return replace(tensor, data=data, second=second, quantisation=quantisation)
