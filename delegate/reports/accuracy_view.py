"""A whole model's outputs in the usual figures, and how its error grows along the nodes."""

from collections.abc import Sequence

from delegate.reports.console import Piece, say, table
from delegate.reports.wording import amount
from delegate.results.result import NodeError, OutputError, Result

_TITLES = ("output", "largest error", "mean error", "cosine", "SNR", "top classes")
_LONGEST_NAME = 48
# The noise has doubled.
_NOTABLE_DB = 6


def show(whole: Result, *, with_growth: bool) -> None:
    if whole.outputs:
        has_classes = any(output.top1 is not None for output in whole.outputs)
        rows: list[Sequence[Sequence[Piece]]] = [
            [[f"    {name}"], *([cell] for cell in (cells if has_classes else cells[:-1]))]
            for name, *cells in [_TITLES, *map(_row, whole.outputs)]
        ]
        table(rows)
    if with_growth and (steps := _growth(whole.growth)):
        later = f", and grows at {', '.join(steps[1:])}" if steps[1:] else ""
        say(f"    the error starts at {steps[0]}{later}")


def _row(output: OutputError) -> Sequence[str]:
    name = output.name
    classes = "-" if output.top1 is None else f"top 1 {'agrees' if output.top1 else 'DIFFERS'}"
    return (
        name if len(name) <= _LONGEST_NAME else f"...{name[3 - _LONGEST_NAME :]}",
        f"{output.largest_error:.3g}",
        f"{output.mean_error:.3g}",
        f"{output.cosine:.6f}",
        "exact" if output.snr_db is None else f"{output.snr_db:.1f} dB",
        classes if output.top5 is None else f"{classes}, {output.top5} of the top 5",
    )


def _growth(errors: Sequence[NodeError]) -> list[str]:
    """The first node that is off, and each that is markedly further off than all before."""
    steps, worst = [], float("inf")
    for each in errors:
        if each.snr_db is not None and each.snr_db <= worst - _NOTABLE_DB:
            worst = each.snr_db
            steps.append(f"node {each.node} ({amount(each.error, each.unit)}, {worst:.0f} dB)")
    return steps
