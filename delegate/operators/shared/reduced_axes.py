"""The operand that names the dimensions to reduce: reading, sweeping and shrinking it."""

import functools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from delegate.case import Case, Shape
from delegate.errors import InvalidCase
from delegate.operators.rewrites import Form, merged
from delegate.operators.shared import numerics, single_input

SLICES = {
    "last": slice(-1, None),
    "first": slice(1),
    "second": slice(1, 2),
    "penultimate": slice(-2, -1),
    "inner": slice(1, -1),
    "all": slice(None),
    "last_two": slice(-2, None),
    "alternate": slice(None, None, 2),
}


def dimensions(case: Case) -> Shape:
    """The dimensions that are reduced. TFLite lets them repeat, and ignores them for a scalar."""
    rank = case.operands[0].data.ndim
    given = numerics.integers(case.operands[1], "axes").ravel().tolist() if rank else []
    for axis in given:
        if not -rank <= axis < rank:
            raise InvalidCase(f"axis {axis} is out of range at rank {rank}")
    return tuple(sorted({axis % rank for axis in given}))


def merged_form(form: Form, axis: int) -> Form | None:
    """Two dimensions can be one if both are reduced, or neither is."""
    reduced = {each % len(form.shape) for each in np.ravel(form.parameters[0]).tolist()}
    if (axis in reduced) != (axis + 1 in reduced):
        return None
    fewer = sorted({each - (each > axis) for each in reduced})
    if len(form.output) == len(form.shape):
        return form.merged(axis, fewer)
    shape = merged(form.shape, axis)
    return Form(shape, tuple(n for each, n in enumerate(shape) if each not in fewer), [fewer])


@functools.cache
def chosen(names: tuple[str, ...], name: str, rank: int) -> Shape | None:
    """The dimensions that a name picks, unless there are none or an earlier name picks them."""
    if name == "none":
        return ()
    picks = [tuple(range(rank)[SLICES[each]]) for each in names[: names.index(name) + 1]]
    return picks[-1] if picks[-1] and picks[-1] not in picks[:-1] else None


def without_a_dimension(case: Case) -> Iterator[Case]:
    """The axes have to be renumbered when a dimension goes."""
    source, operand = case.operands
    reduced = dimensions(case)
    for gone in range(source.data.ndim):
        left = [axis - (axis > gone) for axis in reduced if axis != gone]
        if source.data.shape[gone] and (left or not reduced):
            numbers = np.array(left, operand.data.dtype)
            numbers = numbers.reshape(-1 if operand.data.ndim else ())
            thinner = single_input.changed(source, functools.partial(np.take, indices=0, axis=gone))
            yield replace(case, inputs=[thinner, replace(operand, data=numbers, second=None)])
