"""A model's nodes in the terminal."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from delegate.check import native_log
from delegate.graph.graph import ranges
from delegate.reports.console import Piece, Styled, heading, say, table, verdict_piece
from delegate.reports.wording import amount
from delegate.results.result import Result, Verdict

_WIDEST_OUTPUT = 40


def listed(results: Iterable[Result]) -> str:
    """`nodes 0-2; subgraph 1 node 4`."""
    places = sorted({(r.subgraph, r.node) for r in results if r.node is not None})
    return "; ".join(
        ranges((node for _, node in own), subgraph)
        for subgraph, own in itertools.groupby(places, lambda place: place[0])
    )


def nodes(by_backend: Mapping[str, Sequence[Result]]) -> None:
    found: dict[tuple[int, int], dict[str, Result]] = defaultdict(dict)
    for backend, results in by_backend.items():
        for result in results:
            if result.node is not None:
                found[result.subgraph, result.node][backend] = result
    if not found:
        return
    titles = ("node", "operator", "output", *by_backend)
    rows: list[Sequence[Sequence[Piece]]] = [[[Styled(title, bold=True)] for title in titles]]
    for (subgraph, number), row in sorted(found.items()):
        first = next(iter(row.values()))
        output = first.signature.rpartition(" -> ")[2]
        if len(output) > _WIDEST_OUTPUT:
            output = f"{output[: _WIDEST_OUTPUT - 3]}..."
        place = f"{number}{f' of subgraph {subgraph}' * bool(subgraph)}"
        rows.append([[place], [first.operator], [output], *(_cell(row.get(b)) for b in by_backend)])
    say()
    table(rows)
    say("The figure is the error: in quantisation steps, or as a share of the largest value.")


def _cell(result: Result | None) -> list[Piece]:
    if result is None:
        return ["-"]
    deviation = result.deviation if result.verdict is not Verdict.FALLBACK else None
    error = f" {amount(deviation.error, deviation.unit)}" if deviation else ""
    return [verdict_piece(result.verdict), error]


def reasons(results: Iterable[Result], verdict: Verdict, title: str) -> None:
    groups: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in results:
        if result.verdict is verdict and result.node is not None and result.detail:
            where = f" on {result.backend}" if verdict is not Verdict.UNSUPPORTED else ""
            groups[where, native_log.gist(result.detail)].append(result)
    if groups:
        heading(title)
    for (where, _), own in groups.items():
        # Their figures may differ, and the first's must not pass for those of all.
        example = f", such as {listed(own[:1])}" * any(r.detail != own[0].detail for r in own)
        say(f"  {listed(own)}{where}{example}: {own[0].detail}")
