"""The view of a user's model in the terminal: the answer, and then each node."""

from collections import defaultdict
from collections.abc import Sequence

from delegate.check import native_log
from delegate.check.tolerance import amount
from delegate.graph.graph import ranges
from delegate.reports import accuracy_view, terminal
from delegate.reports.console import Piece, Styled, heading, say, table, verdict_piece
from delegate.reports.text import counted
from delegate.result import FAILURES, Finding, Result, Verdict
from delegate.results.record import Record

_WIDEST_OUTPUT = 40


def show(record: Record, *, real_data: bool) -> None:
    by_backend: dict[str, list[Result]] = defaultdict(list)
    for result in record:
        by_backend[result.backend].append(result)
    for backend, results in by_backend.items():
        _answer(backend, results, record.findings)
    say()
    terminal.environment(record.environment)
    _nodes(by_backend)
    _reasons(record, Verdict.FALLBACK, "Left on the CPU")
    _reasons(record, Verdict.UNSUPPORTED, "Not checked")
    _reasons(record, Verdict.PASS, "Passed, with a remark")
    if wholes := [result for result in record if result.node is None]:
        heading("Whole model")
    for whole in wholes:
        say(f"  {whole.backend}: ", verdict_piece(whole.verdict))
        for part in filter(None, whole.detail.split("; ")):
            say(f"    {part}")
        accuracy_view.show(whole)
    if saved := [finding.saved_in for finding in record.findings if finding.saved_in]:
        heading(f"Reproducers, with {'YOUR OWN' if real_data else 'random'} weights and inputs")
    for folder in saved:
        say(f"  {folder}")


def _answer(backend: str, results: Sequence[Result], findings: Sequence[Finding]) -> None:
    bad = [result for result in results if result.verdict in FAILURES]
    if not bad:
        say(Styled(f"{backend}: {_all_clear(results)}", bold=True))
        return
    first, others = bad[0], [result.node for result in bad[1:] if result.node is not None]
    if first.node is not None:
        _lead(f"{backend}: the first bad node is {first.node}, {first.operator}: ", first)
        if others:
            say(f"  also bad: {ranges(others)}")
        if results[-1].node is None and results[-1].verdict in (Verdict.PASS, Verdict.FALLBACK):
            say("  the whole model's outputs are right: its other nodes hide or avoid the fault")
    narrowed = [f.shrunk for f in findings if f.shrunk and f.shrunk.backend == backend]
    for piece in narrowed:
        _lead(f"{backend}: the whole model fails, narrowed to {piece.name}: ", piece)
    if first.node is None and not narrowed:
        _lead(f"{backend}: the whole model fails: ", first)
    if first.command:
        say("  $ ", first.command)


def _lead(title: str, result: Result) -> None:
    say(Styled(title, bold=True), verdict_piece(result.verdict))
    terminal.evidence(result)


def _all_clear(results: Sequence[Result]) -> str:
    """Only the nodes that ran on the backend are vouched for."""
    verdicts = [result.verdict for result in results if result.node is not None]
    passed, declined = verdicts.count(Verdict.PASS), verdicts.count(Verdict.FALLBACK)
    unchecked = len(verdicts) - passed - declined
    parts = [f"{passed:,} of {counted(len(verdicts), 'node')} ran and passed"] * bool(verdicts)
    parts += [f"{declined:,} stayed on the CPU"] * bool(declined)
    parts += [f"{unchecked:,} could not be checked"] * bool(unchecked)
    parts += [f"whole model: {result.verdict}" for result in results if result.node is None]
    return f"{'no bad node' if passed else 'no node was checked on it'}: {'; '.join(parts)}"


def _nodes(by_backend: dict[str, list[Result]]) -> None:
    nodes: dict[int, dict[str, Result]] = defaultdict(dict)
    for backend, results in by_backend.items():
        for result in results:
            if result.node is not None:
                nodes[result.node][backend] = result
    if not nodes:
        return
    titles = ("node", "operator", "output", "spread", *by_backend)
    rows: list[Sequence[Sequence[Piece]]] = [[[Styled(title, bold=True)] for title in titles]]
    for number, row in sorted(nodes.items()):
        first = next(iter(row.values()))
        output = first.signature.rpartition(" -> ")[2]
        if len(output) > _WIDEST_OUTPUT:
            output = f"{output[: _WIDEST_OUTPUT - 3]}..."
        spreads = (amount(d.spread, d.unit) for r in row.values() if (d := r.deviation))
        cells = (_cell(row.get(backend)) for backend in by_backend)
        rows.append([[str(number)], [first.operator], [output], [next(spreads, "-")], *cells])
    say()
    table(rows)
    say("Distances from TFLite's reference kernel, in steps or relative to the largest value.")
    say("The spread is that of TFLite's own optimised kernel.")


def _cell(result: Result | None) -> list[Piece]:
    if result is None:
        return ["-"]
    deviation = result.deviation if result.verdict is not Verdict.FALLBACK else None
    error = f" {amount(deviation.error, deviation.unit)}" if deviation else ""
    return [verdict_piece(result.verdict), error]


def _reasons(record: Record, verdict: Verdict, title: str) -> None:
    groups: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in record.notable():
        if result.verdict is verdict and result.node is not None:
            where = f" on {result.backend}" if verdict is Verdict.FALLBACK else ""
            groups[where, native_log.gist(result.detail)].append(result)
    if groups:
        heading(title)
    for (where, _), results in groups.items():
        numbers = {result.node for result in results if result.node is not None}
        say(f"  {ranges(numbers)}{where}: {results[0].detail}")
