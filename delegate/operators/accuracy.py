"""How close an answer must be, and why."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from delegate.case import Array, Case, Tolerance

EXACT = Tolerance()
ONE_STEP = Tolerance(absolute=1)
# What Arm's suite allows a float32 through doctest's Approx: 100 epsilons.
ARM_FLOAT32 = Tolerance(absolute=1.19e-5, relative=1.19e-5)
# One unit in the last place, which is a denormal's size near zero.
HALF_PRECISION = Tolerance(absolute=2.0**-14, relative=2.0**-10)


@dataclass(frozen=True)
class Accuracy:
    """Its functions are called only when an answer is not the expected one bit for bit."""

    reason: str
    # None demands the same bits; EXACT lets zeros differ in sign and NaNs in payload.
    tolerance: Callable[[Case], Tolerance | None]
    # The elements of the first output on which correct implementations may differ.
    unspecified: Callable[[Case], Array | None] = lambda case: None
    # How many products are added up in each element.
    products: Callable[[Case], int] = lambda case: 0


BIT_EXACT = Accuracy("bit-exact: it only moves data", lambda case: None)


def by_output(
    float32: Tolerance = ARM_FLOAT32, quantised: Tolerance = ONE_STEP
) -> Callable[[Case], Tolerance]:
    """The usual rule for arithmetic. Plain integers and booleans are exact."""

    def tolerance(case: Case) -> Tolerance:
        output = case.outputs[0]
        if output.data.dtype == np.float16:
            return HALF_PRECISION
        if output.data.dtype.kind == "f":
            return float32
        return quantised if output.quantisation else EXACT

    return tolerance
