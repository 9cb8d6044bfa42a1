"""Writing to the terminal: colour for people, plain text when piped."""

import contextlib
import os
from collections.abc import Sequence
from typing import NamedTuple

import click

from delegate.reports.text import LAVA_MARK, printable
from delegate.results.result import FAILURES, Verdict


class Styled(NamedTuple):
    text: str
    colour: str | None = None
    bold: bool = False


Piece = str | Styled


def verdict_piece(verdict: Verdict, text: str | None = None) -> Styled:
    colours = {Verdict.PASS: "green", Verdict.FALLBACK: "yellow"}
    return Styled(text or str(verdict), "red" if verdict in FAILURES else colours.get(verdict))


def say(*pieces: Piece, error: bool = False) -> None:
    """One line. Nothing in the pieces can move the cursor or start another line."""
    styled = [Styled(piece) if isinstance(piece, str) else piece for piece in pieces]
    line = "".join(
        click.style(printable(text), fg=colour, bold=bold or None)
        if colour or bold
        else printable(text)
        for text, colour, bold in styled
    )
    if LAVA_MARK in (plain := click.unstyle(line)):  # Harmless pieces can add up to a signal.
        line = printable(plain)
    # A remark that cannot be shown must not cost the run.
    with contextlib.suppress(OSError) if error else contextlib.nullcontext():
        click.echo(line, err=error, color=False if os.environ.get("NO_COLOR") else None)


def heading(text: str) -> None:
    say()
    say(Styled(text, bold=True))


def table(rows: Sequence[Sequence[Sequence[Piece]]]) -> None:
    """Rows of cells, each a list of pieces, in aligned columns."""

    def width(cell: Sequence[Piece]) -> int:
        return sum(
            len(printable(piece if isinstance(piece, str) else piece.text)) for piece in cell
        )

    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        padded = [
            [*cell, " " * (full - width(cell) + 3)] for cell, full in zip(row, widths, strict=True)
        ]
        say(*[piece for cell in padded for piece in cell][:-1])
