"""The files and signals that a user asks for."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Outputs:
    """How results are judged as a whole, and where they go."""

    json: Path | None = None
    junit: Path | None = None
    html: Path | None = None
    explorer: Path | None = None
    lava: bool = False
    baseline: Path | None = None
    write_baseline: Path | None = None
    require_delegation: bool = False
    min_agreement: float | None = None
    # In per cent.
    max_slowdown: float | None = None
    verbose: bool = False
