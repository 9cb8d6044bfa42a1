"""Limits on input, set above real use. docs/reference/case-files.md states them."""

import math
import os
from collections.abc import Sequence

from delegate.errors import Unsupported

MIB = 2**20
FILE_BYTES = 64 * MIB
# What the machine can spare beside the runtime.
MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * 7 // 10
NESTING = 32
RANK = 16
TENSOR_BYTES = 256 * MIB
# In a user's model. A check holds several copies, and TFLite counts elements in 32 bits.
MODEL_TENSOR_BYTES = max(TENSOR_BYTES, min(2047, MEMORY // MIB // 12) * MIB)


def check_tensor(shape: Sequence[int], itemsize: int, most: int = TENSOR_BYTES) -> None:
    """Refuse a tensor before anything allocates it."""
    if len(shape) > RANK:
        raise Unsupported(f"a tensor of rank {len(shape)} is over the limit of {RANK}")
    # An empty tensor's other dimensions still drive loops, and must fit the model's int32.
    size = math.prod(int(extent) or 1 for extent in shape) * itemsize
    if size > most:
        raise Unsupported(
            f"a tensor of shape {[int(extent) for extent in shape]} needs {size:,} bytes, "
            f"over the limit of {most // MIB:,} MiB"
        )
