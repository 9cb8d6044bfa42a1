"""The tolerance that a user grants a backend beyond the usual one."""

from collections.abc import Mapping
from typing import NamedTuple

# The options with which Arm NN, and LiteRT on a GPU, trade precision for speed.
_LOWERING = {
    "reduce-fp32-to-fp16": ("1", "true"),
    "enable-fast-math": ("1", "true"),
    "enforce_f32": ("0", "false"),
}


class Precision(NamedTuple):
    # float32 tensors may be computed in float16.
    float16: bool = False
    # How far a quantised output may be off, if that is more than its operator's rule.
    steps: int = 0

    @property
    def flags(self) -> list[str]:
        """As the command line takes it."""
        return [
            *(["--precision", "float16"] if self.float16 else []),
            *(["--steps", str(self.steps)] if self.steps else []),
        ]

    def __str__(self) -> str:
        return " ".join(self.flags)


USUAL = Precision()


def lowers_precision(options: Mapping[str, str]) -> bool:
    return any(options.get(key, "").lower() in values for key, values in _LOWERING.items())
