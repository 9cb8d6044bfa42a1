"""TFLite defines some functions on int16 by a table, and interpolates between its entries."""

import math
from collections.abc import Callable

import numpy as np

from delegate.case import Array, Case, Tensor, Tolerance
from delegate.operators.shared import numerics

# A table has an entry for every 128th stored value.
_STRIDE = 128


def applies(case: Case) -> bool:
    return case.operands[0].type == "qint16" and case.outputs[0].quantisation is not None


def error(function: Callable[[Array], Array], case: Case) -> Array:
    """How many steps the table may cost each element. Not finite next to a pole."""
    source, output = case.operands[0], case.outputs[0]
    scale = np.max(output.quantisation.scale) if output.quantisation else 1.0

    def exact(stored: Array) -> Array:
        return np.asarray(function(numerics.real(Tensor(stored, source.quantisation))) / scale)

    def saturated(steps: Array) -> Array:
        return np.asarray(np.clip(steps, -(2**15), 2**15))

    stored = source.data.astype(np.int32)
    offset = stored % _STRIDE
    with np.errstate(all="ignore"):
        left, middle, right = (exact(stored - offset + _STRIDE * n // 2) for n in range(3))
        here = saturated(exact(stored))
        chord = saturated(left) + (saturated(right) - saturated(left)) * offset / _STRIDE
        # Entries are moved to halve the error between them, and lie up to one input step off.
        bias = abs((left + right) / 2 - middle) / 2
        drift = abs(here - saturated(exact(stored - 1)))
        return np.asarray(abs(chord - here) + bias + drift)


def tolerance(function: Callable[[Array], Array], case: Case) -> Tolerance:
    """Two steps are for rounding the table's entries and the interpolation between them."""
    steps = error(function, case)
    return Tolerance(absolute=2 + math.ceil(steps[np.isfinite(steps)].max(initial=0)))
