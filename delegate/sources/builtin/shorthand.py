"""Short ways to write down the built-in suites' tensors."""

from collections.abc import Sequence

import numpy as np

from delegate.case import Quantisation, Shape, Tensor


def tensor(
    shape: Shape,
    values: Sequence[float],
    type: str = "float32",
    quantisation: Quantisation | None = None,
    *,
    constant: bool = False,
) -> Tensor:
    return Tensor(np.array(values, type).reshape(shape), quantisation, constant=constant)
