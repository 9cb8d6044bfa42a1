"""What a user's model is run on. It imports nothing slow."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from delegate.errors import InputError

if TYPE_CHECKING:
    from delegate.case import Array

MOST_INVOKES = 10_000
TOKENS, MIN_SCORE = 64, 0.5


@dataclass(frozen=True)
class Feeding:
    # Files and folders or, from Python, arrays and arrays by name.
    inputs: "Sequence[Path | Array | Mapping[str, Array]]" = ()
    invokes: int | None = None
    # Of the inputs that are not given.
    seed: int = 0
    # A model whose outputs are the ones to expect.
    reference: Path | None = None
    # By the input's name.
    shapes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    # The values of a black and of a white pixel.
    pixel_range: tuple[float, float] | None = None
    # The key of the one signature to check.
    signature: str = ""
    # Of sound, in hertz, for a model whose metadata does not give it.
    sample_rate: int | None = None
    # Whether to look for leaks too, which takes hundreds of invokes.
    leaks: bool = False
    # Outputs that are fed back: the name of an input for that of an output.
    carry: Mapping[str, str] = field(default_factory=dict)
    # For a language model: the ids of its first tokens, and how many more to make.
    prompt: Sequence[int] = ()
    tokens: int = TOKENS
    # The least at which a detector's object counts.
    min_score: float = MIN_SCORE
    # Whether reports may hold a picture of the worst sample.
    pictures: bool = False

    def arguments(self) -> Iterator[str]:
        """As on the command line, but for the prompt, which is private."""
        given: list[tuple[str, object]] = [("--input", path) for path in self.paths]
        given += [("--shape", f"{k}={','.join(map(str, v))}") for k, v in self.shapes.items()]
        given += [("--pixel-range", ",".join(f"{end:g}" for end in self.pixel_range or ()))]
        given += [("--invokes", self.invokes), ("--seed", self.seed)]
        given += [("--signature", self.signature), ("--sample-rate", self.sample_rate)]
        given += [("--carry", f"{output}={fed}") for output, fed in self.carry.items()]
        given += [("--tokens", self.tokens * (self.tokens != TOKENS))]
        for flag, value in (*given, ("--reference", self.reference)):
            if value:
                yield from [f"{flag}={value}"] if str(value)[0] == "-" else (flag, str(value))

    @property
    def paths(self) -> list[Path]:
        return [item for item in self.inputs if isinstance(item, Path)]


def parse_shapes(texts: Iterable[str]) -> dict[str, list[int]]:
    shapes = {}
    for text in texts:
        name, _, extents = text.rpartition("=")
        if not re.fullmatch(r"\[?\d{1,9}([,xX]\d{1,9})*\]?", extents := extents.replace(" ", "")):
            raise InputError(f"--shape {text!r} is not NAME=EXTENTS, such as image=1,224,224,3")
        shapes[name] = list(map(int, re.findall(r"\d+", extents)))
    return shapes


def parse_range(text: str) -> tuple[float, float]:
    number = r" *(-?\d{1,9}(?:\.\d+)?) *"
    if not (found := re.fullmatch(f"{number},{number}", text)):
        raise InputError(f"--pixel-range {text!r} is not BLACK,WHITE, such as -1,1")
    return float(found[1]), float(found[2])


def parse_pairs(texts: Sequence[str]) -> dict[str, str]:
    for text in texts:
        if not re.fullmatch("[^=]+=.+", text):
            raise InputError(f"--carry {text!r} is not OUTPUT=INPUT, such as new_state=state")
    return {old.strip(): new.strip() for old, _, new in (text.partition("=") for text in texts)}


def parse_prompt(text: str) -> list[int]:
    if not re.fullmatch(r"\s*\[?(\s*\d{1,9}\b\s*,?)*\]?\s*", text):
        raise InputError(
            "--prompt takes the ids that the model's tokenizer gives, such as 1,504,28"
        )
    return list(map(int, re.findall(r"\d+", text)))
