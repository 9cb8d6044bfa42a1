"""The view of a run that a person reads."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from delegate import files
from delegate.backends.environment import Environment
from delegate.check import native_log
from delegate.reports.console import Piece, Styled, heading, say, table, verdict_piece
from delegate.reports.text import counted
from delegate.results import status
from delegate.results.reasons import Reason
from delegate.results.record import Record, fails
from delegate.results.result import FAILURES, Finding, Result, Verdict

_MOST_REASONS = 8
_MOST_CHANGES = 50
_LOG_LINES = 6
_OF_THE_FILE = (
    *(Reason.EXPECTED_ROUNDED, Reason.EXPECTED_DISAGREES),
    *(Reason.EXPECTED_FROM_KERNEL, Reason.EXPECTED_FROM_NUMPY),
)


def show(record: Record, *, grouped: bool) -> None:
    """`grouped` shows findings in place of single failures."""
    environment(record.environment)
    say()
    if record.verbose:
        support_table(record)
    else:
        _backends(record)
    if record.verbose or status.problems(record):
        reasons(record.notable())
    else:
        if record.count(Verdict.FALLBACK) or record.count(Verdict.UNSUPPORTED):
            say("-v shows why cases fell back to TFLite's own kernels, or were unsupported")
        if not (grouped or record.baseline):
            _remarks(record)
    _misleading(record)
    if grouped:
        findings(record)
    else:
        failures(record)


def environment(facts: Environment) -> None:
    cpu = "" if "cpu" in facts.emulated else f", {facts.cpu}"
    say(f"{facts.runtime} {facts.runtime_version} on {facts.architecture}{cpu}")
    if facts.reference:
        say(f"that is the board {facts.board}; the answers to expect are from {facts.reference}")
    if facts.other_runtimes:
        say(f"runtime: {facts.runtime_path} (not taken: {', '.join(facts.other_runtimes)})")
    if facts.gpu and facts.gpu not in facts.emulated.get("gpu", ""):
        say(f"GPU: {facts.gpu}")
    if facts.compiler:
        say(f"compiler: {facts.compiler}")
    if facts.delegate:
        say(f"delegate: {facts.delegate}", f" ({facts.armnn})" if facts.armnn else "")
    emulation(facts)


def emulation(facts: Environment) -> None:
    for part, description in facts.emulated.items():
        say(Styled(f"emulated {part.upper()}: {description}", "yellow"))


def _backends(record: Record) -> None:
    names = dict.fromkeys(backend for _, backend, _ in record.tally)
    rows: list[Sequence[Sequence[Piece]]] = [
        [[Styled(name, bold=True)], counts((each, record.count(each, name)) for each in Verdict)]
        for name in names
        if name not in record.environment.absent
    ]
    table(rows)


def support_table(record: Record) -> None:
    operators = sorted({operator for operator, _, _ in record.tally})
    backends = list(dict.fromkeys(backend for _, backend, _ in record.tally))
    rows: list[Sequence[Sequence[Piece]]] = [
        [[Styled(name, bold=True)] for name in ("", *backends)]
    ]
    for operator in operators:
        cells = [
            counts((verdict, record.tally[operator, backend, verdict]) for verdict in Verdict)
            for backend in backends
        ]
        rows.append([[Styled(operator, bold=True)], *cells])
    table(rows)


def counts(tally: Iterable[tuple[Verdict, int]]) -> list[Piece]:
    pieces: list[Piece] = []
    for verdict, count in tally:
        if count:
            pieces += [", ", verdict_piece(verdict, f"{count:,} {verdict}")]
    return pieces[1:] or ["-"]


def _remarks(record: Record) -> None:
    """On the expected values in a user's own files."""
    own = (r for r in record.notable() if r.verdict is Verdict.PASS and r.note(*_OF_THE_FILE))
    reasons(own)


def _misleading(record: Record) -> None:
    found = [result for result in record.notable() if result.misleads]
    for backend in dict.fromkeys(result.backend for result in found):
        own = [result for result in found if result.backend == backend]
        what = f"{backend} leaves {counted(len(own), 'case')} to a kernel of TFLite's that is wrong"
        say(Styled(f"{what}, such as {own[0].id}", "red"))


def reasons(results: Iterable[Result]) -> None:
    """Why cases did not reach the backend, and which files the reference doubts."""
    tallies: dict[Verdict, Counter[tuple[str, str]]] = {}
    examples: dict[tuple[str, str], Result] = {}
    declined: dict[str, Counter[str]] = {}
    for result in results:
        if result.verdict is Verdict.FALLBACK and result.operators and result.plan:
            left = {result.operators[n] for s in result.plan if not s.delegated for n in s.nodes}
            declined.setdefault(result.backend, Counter()).update(sorted(left))
        elif result.verdict in (Verdict.PASS, Verdict.FALLBACK, Verdict.UNSUPPORTED):
            backend = result.backend if result.verdict is Verdict.FALLBACK else ""
            key = (backend, native_log.gist(result.detail))
            tallies.setdefault(result.verdict, Counter())[key] += 1
            examples.setdefault(key, result)
    for backend, operators in declined.items():
        heading(f"Fallbacks: graphs in which {backend} left a node of this operator to TFLite")
        for operator, count in operators.most_common(_MOST_REASONS):
            say(f"{count:>6,}  {operator}")
        if len(operators) > _MOST_REASONS:
            others = counted(len(operators) - _MOST_REASONS, "other operator")
            say(f"        and {others}: see --json")
    titles = {
        Verdict.FALLBACK: "Fallbacks: the delegate declined, and TFLite's kernel answered",
        Verdict.UNSUPPORTED: "Unsupported",
        Verdict.PASS: "Passed, with a remark",
    }
    for verdict, title in titles.items():
        if tally := tallies.get(verdict):
            heading(title)
            for key, count in tally.most_common(_MOST_REASONS):
                example = examples[key]
                where = f" on {key[0]}" if key[0] else ""
                say(f"{count:>6,}  {example.detail}")
                say(f"        {'such as ' * (count > 1)}{example.id}{where}")
            if len(tally) > _MOST_REASONS:
                say(
                    f"        and {counted(len(tally) - _MOST_REASONS, 'other reason')}: see --json"
                )


def failures(record: Record) -> None:
    for result in record.notable():
        if record.fails(result) and fails(result, record.require_delegation):
            say()
            say(
                verdict_piece(result.verdict, result.verdict.upper()),
                Styled(f" {result.suite} / {result.name} on {result.backend}", bold=True),
            )
            evidence(result)
            if result.command:
                say("  $ ", result.command)
    saved = [finding.saved_in for finding in record.findings if finding.saved_in]
    if saved:
        heading("Reproducers")
    for folder in saved:
        say(f"  {folder}")


def evidence(result: Result) -> None:
    # A graph's has a line for each node.
    for line in result.signature.split("; ") if result.operators else [result.signature]:
        if line:
            say(f"  {line}")
    if result.lowerings:
        say(f"  lowered: {'; '.join(result.lowerings)}")
    say(f"  {result.detail}")
    if (difference := result.difference) and difference.actual:
        first = max(0, difference.window_differs.index(True) - 2)
        shown = slice(first, first + 8)
        actual = zip(difference.window_actual[shown], difference.window_differs[shown], strict=True)
        wanted = ([value] for value in difference.window_expected[shown])
        got = ([Styled(f"{value}*", "red") if differs else value] for value, differs in actual)
        table([[["    expected"], *wanted], [["    actual"], *got]])
    if result.verdict in (Verdict.CRASH, Verdict.TIMEOUT):
        last = result.log.splitlines()[-_LOG_LINES:]
        for line in last if any(line not in result.detail for line in last) else ():
            say(f"    | {line}")
    if result.known:
        say(f"  known fault: {result.known}")


def findings(record: Record) -> None:
    shown = record.findings
    if record.baseline:
        shown = [f for f in shown if f.saved_in or record.fails(f.smallest)]
    for number, finding in enumerate(shown, 1):
        _finding(number, finding)


def _finding(number: int, finding: Finding) -> None:
    verdict = finding.smallest.verdict
    say()
    say(
        verdict_piece(verdict, f"{number}. {verdict.upper()} x {finding.count:,}"),
        Styled(f" {finding.title}", bold=True),
    )
    if not all(operator in finding.title for operator in finding.operators):
        say(f"  operators: {', '.join(finding.operators)}")
    if finding.common:
        shared = (f"{name} = {' or '.join(values)}" for name, values in finding.common.items())
        say(f"  in common: {'; '.join(shared)}")
    example = finding.shrunk or finding.smallest
    evidence(replace(example, known="") if finding.known else example)
    for title, count in finding.known.items():
        # A new fault may share a finding with a known one.
        share = f", in {count:,} of these {finding.count:,} cases" * (count < finding.count)
        say(f"  known fault{share}: {title}")
    if finding.shrunk and finding.smallest.command:
        say("  that is the case made smaller; this runs it at its own size:")
    if finding.smallest.command:
        say("  $ ", finding.smallest.command)
    if finding.saved_in:
        say(f"  saved in {finding.saved_in}")


def baseline(record: Record, *, whole_run: bool) -> None:
    if not record.baseline:
        return
    changes = record.baseline.changes
    heading(f"Against {record.baseline.path}: {counted(len(changes), 'change')}")
    for name, former in record.baseline.renamed.items():
        say(f"  {name} is held to the lines of {former}, most of whose nodes it has")
    for change in changes[:_MOST_CHANGES]:
        news = "unexpected pass: " if change.after is Verdict.PASS else ""
        say("  ", Styled(f"{news}{change}", "red"))
    if len(changes) > _MOST_CHANGES:
        say(f"  and {len(changes) - _MOST_CHANGES:,} more: --write-baseline gives them all")
    stale = record.baseline.stale(backend for _, backend, _ in record.tally)
    if stale and not whole_run:
        say(f"  {counted(len(stale), 'line')} outside this selection went unchecked")
    for line in stale if whole_run else ():
        say(f"  stale, as no such case ran: line {line.number}: {line}")


def summary(record: Record, problems: Iterable[str]) -> None:
    say()
    facts = record.environment
    if facts.absent and not record.verbose:
        say(f"not tested, as absent: {', '.join(facts.absent)} (-v or `doctor` says why)")
    for why in dict.fromkeys(facts.absent.values() if record.verbose else ()):
        names = ", ".join(name for name, reason in facts.absent.items() if reason == why)
        say(f"not tested, as absent: {names}: {why}")
    for warning in facts.warnings:
        say(Styled(f"warning: {warning}", "yellow"))
    if written := [str(path) for path in record.written if not files.is_stream(path)]:
        say(f"wrote {', '.join(written)}")
    for problem in problems:
        say(Styled(problem, "red"))
    word = status.word(record)
    known = record.baseline and word == "OK" and any(map(record.count, FAILURES))
    say(
        Styled(f"{word}: ", "green" if word == "OK" else "red", bold=True),
        *counts((verdict, record.count(verdict)) for verdict in Verdict),
        " (as in the baseline)" if known else "",
    )
