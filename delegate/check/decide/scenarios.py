"""The verdict on what an application does with a model, held to the model's plain run."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from delegate.backends.execution import Memory
from delegate.check import native_log, verdict
from delegate.check.decide.evidence import Played
from delegate.check.scenario import Kind, Script
from delegate.check.test import Expected, Test
from delegate.check.verdict import Outcome
from delegate.errors import LoadError
from delegate.results.reasons import Note, Reason, Symptom
from delegate.results.result import RIGHT, Result, Verdict

# Less than this for each invoke or reload is an allocator's noise: of the heap, and of whole pages.
_LEAST_GROWTH = {Kind.REPEATED: Memory(8, 512), Kind.RELOADED: Memory(1024, 65536)}


def decide(test: Test, script: Script, played: Played) -> Outcome:
    execution = played.execution
    if execution.failed_at is not None:
        # The plain run has shown that TFLite takes it.
        return verdict.raised(execution, None, is_to_blame=True)
    for number, (turn, outputs) in enumerate(zip(played.turns, execution.outputs, strict=True), 1):
        model = script.models[turn[0]]
        wanted = [Expected(model.outputs[turn[1]])]
        if mismatch := verdict.first_mismatch(model.graph, wanted, [outputs]):
            note = Reason.LATER_INVOKE.note(mismatch.note, invoke=number)
            return verdict.wrong(mismatch._replace(note=note) if number > 1 else mismatch)
    if rate := growth(script.kind, execution.memory, played.between):
        each = "invoke" if script.kind is Kind.REPEATED else "reload"
        count = played.between * len(execution.memory)
        note = Reason.MEMORY_GROWS.note(bytes=round(rate), each=each, count=count)
        return Outcome(Verdict.ERROR, (note,), str(Symptom.LEAKS), "invoke")
    first = [Expected(script.models[0].outputs[0])]
    placed = verdict.judge(
        test, first, replace(execution, outputs=execution.outputs[:1]), by_values=False
    )
    return placed._replace(deviation=None)


def growth(kind: Kind, measures: Sequence[Memory], between: int) -> float:
    """In bytes for each invoke or reload, if it is steady."""
    for values, least in zip(
        zip(*measures, strict=True), _LEAST_GROWTH.get(kind, ()), strict=False
    ):
        rates = [(after - before) / between for before, after in itertools.pairwise(values)]
        if min(rates) > least and 2 * rates[-1] >= max(rates):
            return float(rates[-1])
    return 0.0


def with_no_plain_run() -> Outcome:
    return verdict.skipped(Reason.NO_PLAIN_RUN.note())


def not_loaded(error: LoadError) -> Outcome:
    note = Reason.DOES_NOT_LOAD.note(message=native_log.essence(error.cause))
    return Outcome(Verdict.CRASH if error.died else Verdict.ERROR, (note,), "does not load", "load")


def beside(plain: Result | None, result: Result, what: Note) -> Result:
    """`what` the application did is said only where something came of it."""
    if result.verdict is Verdict.SKIPPED:
        return result
    is_worse = plain and plain.verdict is Verdict.PASS and result.verdict is Verdict.FALLBACK
    if result.verdict not in RIGHT or is_worse or (plain and plain.verdict not in RIGHT):
        return result.saying([*result.notes, what])
    if result.verdict is Verdict.PASS:
        return result.saying(())
    same = [Reason.AS_PLAIN_RUN.note(), result.note(Reason.PARTLY_DELEGATED)]
    return replace(result, reason=Reason.AS_PLAIN_RUN).saying(same)
