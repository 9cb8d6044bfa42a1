"""The view of users' models in the terminal: the answer and, with -v, each node."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from delegate.reports import accuracy_view, node_view, terminal, wording
from delegate.reports.console import Piece, Styled, heading, say, table, verdict_piece
from delegate.reports.text import counted
from delegate.results.reasons import Note, Reason
from delegate.results.record import Record
from delegate.results.result import EXIT, FAILURES, RIGHT, Finding, Result, Verdict

# One model's results, by backend.
Results: TypeAlias = Mapping[str, Sequence[Result]]
_OF_VALUES = (
    *(Reason.WRONG_VALUES, Reason.NODE_WRONG_ALONE),
    *(Reason.NODE_WRONG_BESIDE_OTHERS, Reason.NODE_WRONG_IN_PLACE),
)
_EXPLAINING = (Reason.REFERENCE_OFF_AT_NODE,)
_MOST_STEPS = 8


def show(record: Record, *, real_data: bool | None = None) -> None:
    models: dict[str, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for result in record:
        if result.id != EXIT:
            models[result.suite][result.backend].append(result)
    for name, results in models.items():
        if len(models) == 1 or record.verbose:
            shown: Results = results
        else:
            shown = {backend: own for backend, own in results.items() if _failures(own)}
        if shown and len(models) > 1:
            say(Styled(f"== {name} ==", bold=True))
        if shown:
            _model(shown, record)
    if len(models) > 1:
        _table(models)
        say()
    for result in record.notable():
        if result.id == EXIT:
            _lead(f"{result.backend}: {result.name} fails: ", result)
    for note in record.environment.inputs:
        say(note)
    terminal.environment(record.environment)
    if saved := [finding.saved_in for finding in record.findings if finding.saved_in]:
        data = f", with {'YOUR OWN' if real_data else 'random'} weights and inputs"
        heading(f"Reproducers{data * (real_data is not None)}")
    for folder in saved:
        say(f"  {folder}")


def _model(results: Results, record: Record) -> None:
    everything = [result for own in results.values() for result in own]
    rules = (str(note) for r in everything if (note := r.note(Reason.BROKEN_RULE)))
    for rule in dict.fromkeys(rules):
        say(Styled(rule, "yellow"))
    for backend, own in results.items():
        _answer(backend, own, record.findings, verbose=record.verbose)
    if record.verbose:
        node_view.nodes(results)
        node_view.reasons(everything, Verdict.FALLBACK, "Left to TFLite's own kernels")
        node_view.reasons(everything, Verdict.PASS, "Passed, with a remark")
    node_view.reasons(everything, Verdict.UNSUPPORTED, "Not checked")
    say()


def _failures(results: Sequence[Result]) -> list[Result]:
    return [result for result in results if result.verdict in FAILURES]


def _answer(
    backend: str, results: Sequence[Result], findings: Sequence[Finding], *, verbose: bool
) -> None:
    bad = [result for result in _failures(results) if result.node is not None]
    wholes = [result for result in results if result.is_whole]
    scenarios = [
        r for r in results if r.scenario and r.verdict is not Verdict.PASS and not r.is_no_news
    ]
    if bad:
        first = bad[0]
        where = f" of subgraph {first.subgraph}" * bool(first.subgraph)
        _lead(f"{backend}: the first bad node is {first.node}{where}, {first.operator}: ", first)
        _command(first)
        if bad[1:]:
            say(f"  also bad: {node_view.listed(bad[1:])}")
        if wholes and all(r.verdict in RIGHT for r in wholes):
            say("  the whole model's outputs are right: its other nodes hide or avoid the fault")
    elif not _failures([*wholes, *scenarios]):
        say(Styled(f"{backend}: {_all_clear(results)}", bold=True))
    for whole in sorted(wholes, key=lambda whole: whole.verdict not in FAILURES):
        title = "the whole model" if len(wholes) == 1 else f"the signature {whole.signature}"
        shrunk = (
            f.shrunk for f in findings if (f.smallest.id, f.smallest.backend) == (whole.id, backend)
        )
        if piece := next(shrunk, None):
            piece = replace(piece, known="") if bad and piece.known == bad[0].known else piece
            _lead(f"{backend}: {title} fails, narrowed to {piece.name}: ", _briefly(piece))
        elif whole.verdict in FAILURES and not bad:
            _lead(f"{backend}: {title} fails: ", whole)
        if whole.verdict in FAILURES and not bad:
            _command(whole)
        if piece or bad or whole.verdict not in FAILURES:
            said = [*(bad[0].said if bad else ()), *[Reason.NO_SINGLE_NODE.note()] * bool(piece)]
            _whole(title, whole, said, verbose)
        accuracy_view.show(whole, with_growth=verbose or whole.verdict in FAILURES, verbose=verbose)
    for each in scenarios:
        _lead(f"{backend}: the {each.name} is ", replace(each, signature=""))
        _command(each)


def _briefly(piece: Result) -> Result:
    """Without what goes without saying, or is said of the whole model."""
    known = Reason.NO_SINGLE_NODE, *[Reason.PLAN] * all(step.delegated for step in piece.plan)
    return piece.saying(note for note in piece.said if note.reason not in known)


def _whole(title: str, whole: Result, said: Sequence[Note], verbose: bool) -> None:
    notes = [note for note in whole.said if note.reason is not Reason.BROKEN_RULE]
    if whole.verdict in FAILURES and not verbose:  # The nodes have said what is wrong.
        notes = [note for note in notes if note.reason not in _OF_VALUES and note not in said]
    say(f"  {title}: ", verdict_piece(whole.verdict))
    for note in notes:
        if verbose or whole.verdict is not Verdict.PASS or note.reason in _EXPLAINING:
            is_long = note.reason is Reason.PLAN and len(whole.plan) > _MOST_STEPS and not verbose
            say(f"    {wording.delegated_share(**note.facts) if is_long else note}")


def _lead(title: str, result: Result) -> None:
    say(Styled(title, bold=True), verdict_piece(result.verdict))
    terminal.evidence(result.saying(map(_without_values, result.said)))


def _without_values(note: Note) -> Note:
    """The rows of values show them."""
    is_quoting = note.reason is Reason.WRONG_VALUES
    facts = {k: v for k, v in note.facts.items() if not (is_quoting and k == "actual")}
    return Note(note.reason, facts, tuple(map(_without_values, note.because)))


def _command(result: Result) -> None:
    if result.command:
        say("  $ ", result.command)


def _all_clear(results: Sequence[Result]) -> str:
    """Only the nodes that ran on the backend are vouched for."""
    verdicts = [result.verdict for result in results if result.node is not None]
    passed, declined = verdicts.count(Verdict.PASS), verdicts.count(Verdict.FALLBACK)
    unchecked = len(verdicts) - passed - declined
    unplaced = sum(result.reason is Reason.PERHAPS_LEFT_IN_MODEL for result in results)
    declined -= unplaced
    parts = [f"{passed:,} of {counted(len(verdicts), 'node')} ran and passed"]
    parts += [f"{unplaced:,} are right alone, but may run on the CPU"] * bool(unplaced)
    parts += [f"{declined:,} left to TFLite's own kernels"] * bool(declined)
    parts += [f"{unchecked:,} could not be checked"] * bool(unchecked)
    answer = "no bad node" if passed or unplaced else "no node was checked on it"
    return f"{answer}: {'; '.join(parts)}" if verdicts else "no node was run alone"


def _table(models: Mapping[str, Results]) -> None:
    backends = list(dict.fromkeys(backend for results in models.values() for backend in results))
    rows: list[Sequence[Sequence[Piece]]] = [[[Styled(t, bold=True)] for t in ("model", *backends)]]
    for name, results in models.items():
        rows.append([[name], *(_cell(results.get(backend, ())) for backend in backends)])
    table(rows)


def _cell(results: Sequence[Result]) -> list[Piece]:
    """The first failure or, with none, the least good verdict of the whole."""
    if bad := _failures(results):
        where = (
            f" at {node_view.listed(bad[:1])}"
            if bad[0].node is not None
            else f" ({bad[0].scenario})" * bool(bad[0].scenario)
        )
        return [verdict_piece(bad[0].verdict), where]
    wholes = [result.verdict for result in results if result.is_whole]
    if not wholes:
        return ["-"]
    nodes = [result.verdict for result in results if result.node is not None]
    verdict = max(wholes, key=list(Verdict).index)
    share = f" ({nodes.count(Verdict.PASS)} of {counted(len(nodes), 'node')} pass)"
    return [verdict_piece(verdict), share * bool(nodes and verdict is not Verdict.PASS)]
