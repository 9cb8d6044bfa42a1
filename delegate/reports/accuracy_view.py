"""A whole model's outputs in the usual figures, and how its error grows along the nodes."""

import math
from collections.abc import Sequence

from delegate.reports.console import Piece, say, table
from delegate.reports.text import counted
from delegate.reports.wording import amount
from delegate.results.result import Agreement, NodeError, OutputError, Result

_TITLES = ("output", "largest error", "mean error", "cosine", "SNR", "top classes")
_LONGEST_NAME, _MOST_OUTPUTS, _MOST_SAMPLES = 48, 5, 3
# The noise has doubled.
_NOTABLE_DB = 6


def show(whole: Result, *, with_growth: bool, verbose: bool = False) -> None:
    for line in sentences(whole.agreement) if whole.agreement else ():
        say(f"    {line}")
    # A box or a class's number has no useful error, and a cache has dozens of outputs.
    is_said = whole.agreement and whole.agreement.kind in ("objects", "pixels")
    if outputs := whole.outputs[: None if verbose else 0 if is_said else _MOST_OUTPUTS]:
        has_classes = any(output.top1 is not None for output in outputs)
        rows: list[Sequence[Sequence[Piece]]] = [
            [[f"    {name}"], *([cell] for cell in (cells if has_classes else cells[:-1]))]
            for name, *cells in [_TITLES, *map(_row, outputs)]
        ]
        table(rows)
        if more := len(whole.outputs) - len(outputs):
            say(f"    and {counted(more, 'more output')}, which -v shows")
    if with_growth and (steps := _growth(whole.growth)):
        later = f", and grows at {', '.join(steps[1:])}" if steps[1:] else ""
        say(f"    the error starts at {steps[0]}{later}")


def sentences(agreement: Agreement) -> list[str]:
    """The first says how much agrees."""
    a, named = agreement, agreement.disagreements
    share = f"{round(a.share * a.count):,} of {a.count:,}"
    lines = {
        "classes": [f"{share} samples get the reference's class"],
        "objects": [f"{share} objects match the reference's, at scores from {a.min_score}"],
        "pixels": [f"{percent(a.share)} of the pixels get the reference's class"],
    }.get(a.kind, [f"{share} {a.kind} are the reference's"])
    lines[0] += f": {a.missed} missed, {a.extra} extra" * bool(a.missed or a.extra)
    lines[0] += "" if a.mean_overlap is None else f"; mean overlap {a.mean_overlap:.3f}"
    lines[0] += " (on seeded noise; give --input)" * a.seeded
    if a.reference_accuracy is not None and a.backend_accuracy is not None:
        ours, theirs = percent(a.backend_accuracy), percent(a.reference_accuracy)
        lines.append(
            f"accuracy on {a.labelled} labelled samples: {ours}; the reference's: {theirs}"
        )
    for each in named[: 0 if a.seeded else 1 if a.positions else _MOST_SAMPLES]:
        how = (
            f"{each.actual} for {each.expected}"
            if each.expected
            else f"{percent(each.share)} agree"
        )
        lines.append(f"{'the first that is not: ' * bool(a.positions)}{each.sample}: {how}")
    return lines


def percent(share: float) -> str:
    """Rounded down, so that 100 % is all."""
    return f"{math.floor(round(share * 1000, 6)) / 10:g} %"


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
