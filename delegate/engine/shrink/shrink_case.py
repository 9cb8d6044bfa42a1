"""Smaller versions of a case: first of its shapes, then of its values.

The moves know no operator. Most of what they propose is invalid, and the reference sorts it out.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from delegate.case import Array, Case, Tensor
from delegate.operators import registry
from delegate.operators.shared import movement, shorter

_MOST_VALUES_TRIED = 16


def drafts(case: Case) -> Iterator[Case]:
    """Each has the outputs of `case`, which still have to be computed anew."""
    return map(_tied, _drafts(case))


def _drafts(case: Case) -> Iterator[Case]:
    entry = registry()[case.operator]
    operands = case.operands
    if any(tensor.second is not None for tensor in operands):
        yield _given(case, [replace(tensor, second=None) for tensor in operands])
    if any(tensor.storage != "dense" or tensor.same_as is not None for tensor in operands):
        yield _given(case, [replace(tensor, storage="dense", same_as=None) for tensor in operands])
    if entry.shrink:
        yield from entry.shrink(case)
    for move in (_fewer_operands, _fewer_dimensions, _shorter_dimensions, _smaller_integers):
        for inputs in move(operands):
            yield _given(case, inputs)
    for name in case.options:
        yield replace(case, options={k: v for k, v in case.options.items() if k != name})
    for inputs in _plainer_values(operands):
        yield _given(case, inputs)


def smaller_together(tensors: list[Tensor]) -> Iterator[list[Tensor]]:
    """For the inputs of several nodes, whose shapes mostly have to change all at once."""
    data = [tensor for tensor in tensors if not (tensor.constant and _is_plain_integer(tensor))]
    for extent in sorted({n for tensor in data for n in tensor.data.shape}, reverse=True):
        for length in movement.shorter(extent):
            cut = [_cut_all(t, extent, range(length)) if t in data else t for t in tensors]
            yield cut
            # Parameters such as a new shape may hold the extent too.
            yield [
                t
                if old in data
                else movement.with_values(t, np.where(t.data == extent, length, t.data))
                for old, t in zip(tensors, cut, strict=True)
            ]
    yield from _fewer_dimensions(tensors)
    yield from _shorter_dimensions(tensors)


def _cut_all(tensor: Tensor, extent: int, kept: range) -> Tensor:
    for axis in range(-tensor.data.ndim, 0):
        tensor = _cut(tensor, axis, extent, kept)
    return tensor


def _given(case: Case, operands: list[Tensor]) -> Case:
    """Omitted operands keep their places."""
    left = iter(operands)
    inputs = [tensor and next(left, None) for tensor in case.inputs]
    if (
        len(operands) < len(case.operands)
        and len(inputs) - 1 not in registry()[case.operator].optional
    ):
        inputs.pop()
    return replace(case, inputs=inputs)


def _tied(case: Case) -> Case:
    """An operand that is the same as an earlier one follows it."""
    inputs = list(case.inputs)
    for position, tensor in enumerate(inputs):
        if tensor and tensor.same_as is not None and (original := inputs[tensor.same_as]):
            inputs[position] = replace(original, same_as=tensor.same_as)
    return replace(case, inputs=inputs)


def _changed(tensor: Tensor, change: Callable[[Array], Array]) -> Tensor:
    second = None if tensor.second is None else np.array(change(tensor.second))
    return replace(tensor, data=np.array(change(tensor.data)), second=second)


def _with(operands: list[Tensor], position: int, tensor: Tensor) -> list[Tensor]:
    return [*operands[:position], tensor, *operands[position + 1 :]]


def _is_plain_integer(tensor: Tensor) -> bool:
    return tensor.data.dtype.kind == "i" and not tensor.quantisation


def _fewer_operands(operands: list[Tensor]) -> Iterator[list[Tensor]]:
    if len(operands) > 2:
        yield operands[:-1]


def _fewer_dimensions(operands: list[Tensor]) -> Iterator[list[Tensor]]:
    rank = max(tensor.data.ndim for tensor in operands)
    for axis in range(rank):
        yield [_without_axis(tensor, axis - rank) for tensor in operands]
    for position, tensor in enumerate(operands):
        for axis in range(tensor.data.ndim):
            alone = _with(operands, position, _without_axis(tensor, axis - tensor.data.ndim))
            yield alone
            # Operands such as multiples and paddings have an entry for each dimension.
            yield [
                _changed(other, lambda data: np.delete(data, axis, 0))  # noqa: B023
                if index != position
                and _is_plain_integer(other)
                and other.data.shape[:1] == (tensor.data.ndim,)
                else other
                for index, other in enumerate(alone)
            ]


def _without_axis(tensor: Tensor, axis: int) -> Tensor:
    if tensor.data.ndim < -axis or not tensor.data.shape[axis]:
        return tensor
    return _changed(tensor, lambda data: data.take(0, axis))


def _shorter_dimensions(operands: list[Tensor]) -> Iterator[list[Tensor]]:
    for position, tensor in enumerate(operands):
        for axis, extent in enumerate(tensor.data.shape, -tensor.data.ndim):
            lengths = sorted({n for n in (1, 2, extent // 2, extent - 1) if 0 < n < extent})
            for kept in [*map(range, lengths), *([range(1, extent)] if extent > 1 else [])]:
                alone = _with(operands, position, _cut(tensor, axis, extent, kept))
                yield [_cut(other, axis, extent, kept) for other in operands]
                yield alone
                # Indices have to follow the data that they point into.
                yield [
                    _changed(other, lambda data: np.minimum(data, len(kept) - 1))  # noqa: B023
                    if index != position and _is_plain_integer(other)
                    else other
                    for index, other in enumerate(alone)
                ]


def _cut(tensor: Tensor, axis: int, extent: int, kept: range) -> Tensor:
    if tensor.data.ndim < -axis or tensor.data.shape[axis] != extent:
        return tensor
    return shorter.cut(tensor, axis, kept)


def _smaller_integers(operands: list[Tensor]) -> Iterator[list[Tensor]]:
    """Counts, indices and paddings move towards zero."""
    for position, tensor in enumerate(operands):
        if not _is_plain_integer(tensor) or tensor.data.size > _MOST_VALUES_TRIED:
            continue
        for index, value in enumerate(tensor.data.ravel().tolist()):
            for smaller in sorted({1, 0, value // 2, value - 1}, key=lambda n: (n != 1, n)):
                if 0 <= smaller < value <= 64:
                    yield _with(operands, position, _set(tensor, index, smaller))


def _plainer_values(operands: list[Tensor]) -> Iterator[list[Tensor]]:
    """Values become 1, 2, 3 and so on, wherever the fault does not need them as they are."""
    for position, tensor in enumerate(operands):
        data = tensor.data
        if data.dtype.kind == "b" or (_is_plain_integer(tensor) and (abs(data) <= 64).all()):
            continue
        if tensor.variable or tensor.same_as is not None:
            continue
        highest = 7 if tensor.storage == "int4" else 100
        counting = (np.arange(data.size) % highest + 1).astype(data.dtype)
        differing = np.flatnonzero(data.ravel() != counting).tolist()
        if differing:
            yield _with(operands, position, replace(tensor, data=counting.reshape(data.shape)))
        for index in differing[:_MOST_VALUES_TRIED]:
            yield _with(operands, position, _set(tensor, index, counting[index]))


def _set(tensor: Tensor, index: int, value: object) -> Tensor:
    data = tensor.data.copy()
    data.reshape(-1)[index] = value
    return replace(tensor, data=data)
