"""Short spellings for the tests of operators on images."""

import contextlib
from dataclasses import replace

import numpy as np

from delegate.engine.shrink import shrink_case
from delegate.errors import Unsupported
from delegate.operators import registry
from tests.operators.single_input_support import t


def image(rows, *type_and_quantisation):
    """One NHWC image of one channel."""
    return t(np.array(rows)[None, ..., None], *type_and_quantisation)


def nchw(rows):
    return t([[rows]])


def answered(case):
    """The case with the reference's outputs."""
    return replace(case, outputs=registry()[case.operator].answers(case))


def smallest(case):
    """What is left if every valid step that drops an element is taken."""

    def size(each):
        return sum(tensor.data.size for tensor in (*each.operands, *each.outputs))

    smaller = []
    for draft in shrink_case.drafts(case):
        with contextlib.suppress(Unsupported):
            smaller.append(answered(draft))
    best = min(smaller, key=size, default=case)
    return smallest(best) if size(best) < size(case) else case
