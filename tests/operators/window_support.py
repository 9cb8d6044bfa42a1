"""Short spellings for the tests of operators on images."""

from dataclasses import replace

import numpy as np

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
