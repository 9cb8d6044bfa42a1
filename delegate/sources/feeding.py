"""What a user's model is run on. It imports nothing slow."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Feeding:
    inputs: Sequence[Path] = ()
    invokes: int | None = None
    # Of the inputs that are not given.
    seed: int = 0
    # A model whose outputs are the ones to expect.
    reference: Path | None = None

    def arguments(self) -> Iterator[str]:
        """As on the command line."""
        given = [*(("--input", path) for path in self.inputs), ("--invokes", self.invokes)]
        for flag, value in (*given, ("--seed", self.seed), ("--reference", self.reference)):
            if value:
                yield from (flag, str(value))
