"""The account of a repair in the terminal."""

from collections.abc import Sequence

from delegate.backends.environment import Environment
from delegate.graph.graph import ranges
from delegate.reports import terminal
from delegate.reports.console import Piece, Styled, heading, say, table, verdict_piece
from delegate.reports.text import counted
from delegate.results.result import Edit, Repair, Share, Verdict


def show(repair: Repair, environment: Environment) -> None:
    if not repair.output:
        say(Styled(f"{repair.model} was not repaired, and nothing was written", bold=True))
    elif repair.edits:
        edits = counted(len(repair.edits), "edit")
        say(Styled(f"Wrote {repair.output}, with {edits}", bold=True))
    else:
        say(Styled(f"No edit was needed: {repair.output} is a copy of {repair.model}", bold=True))
    for edit in (*repair.edits, *repair.uncured):
        _edit(edit)
    if repair.before:
        _shares(repair)
    if repair.output:
        heading("Proof")
        if repair.edits:
            say("  On TFLite's reference kernels its outputs are the original's, bit for bit.")
        unrun = {each.backend for each in repair.after if each.verdict is Verdict.UNSUPPORTED}
        if ran := [name for name in environment.backends if name not in unrun]:
            say(f"  It has no failure on {', '.join(ran)}.")
        for name in sorted(unrun):
            say(
                Styled(
                    f"  For {name} it was only compiled, so its answers there are unchecked.",
                    "yellow",
                )
            )
        if repair.invokes:
            invokes = counted(repair.invokes, "invoke")
            say(f"  That holds over {invokes} with inputs that the search did not see.")
        else:
            say(Styled("  It was checked only on the inputs that the search used.", "yellow"))
    say()
    terminal.environment(environment)


def _edit(edit: Edit) -> None:
    where = (
        f"{edit.model}: " * bool(edit.model)
        + f"subgraph {edit.subgraph} " * bool(edit.subgraph)
        + ranges(edit.nodes)
    )
    say()
    operators = ", ".join(dict.fromkeys(edit.operators))
    title = Styled(f"{where} {operators} on {edit.backend}: ", bold=True)
    say(title, verdict_piece(edit.verdict))
    say(f"  {edit.detail}")
    for attempt in edit.tried:
        say(f"  tried: {attempt}")
    if edit.description:
        say(Styled(f"  cured: {edit.description}", "green"))


def _shares(repair: Repair) -> None:
    rows: list[Sequence[Sequence[Piece]]] = []
    for position, before in enumerate(repair.before):
        rows.append([[f"  {before.backend}, {before.name}"], ["before"], *_cells(before)])
        rows += [[[""], ["after"], *_cells(after)] for after in repair.after[position:][:1]]
    heading("What the delegate runs")
    table(rows)


def _cells(share: Share) -> list[list[Piece]]:
    nodes = f"{share.delegated:,} of {counted(share.nodes, 'node')}"
    if share.delegated and share.partitions:
        nodes += f", {counted(share.partitions, 'partition')}"
        nodes += " counting TFLite's" * (share.delegated < share.nodes)
    return [[verdict_piece(share.verdict)], [nodes if share.nodes else "-"]]
