"""What later events make of a result: a second run, a timing, or the end of the process."""

from dataclasses import replace

from delegate.check import native_log, verdict
from delegate.check.verdict import Outcome
from delegate.results.reasons import Note, Reason, Symptom
from delegate.results.result import RIGHT, Result, Verdict
from delegate.workers.trace import Crash


def confirmed(first: Result, alone: Result) -> Result:
    """A failure, and the same test again in a fresh worker."""
    if alone.verdict is first.verdict:
        return alone
    verdicts = {"first": str(first.verdict), "then": str(alone.verdict)}
    note = Reason.CHANGED_ALONE.note(*first.notes, **verdicts)
    return _flaky(first, note, f"{first.verdict}, then {alone.verdict} alone")


def unconfirmed(first: Result) -> Result:
    return first.saying([*first.notes, Reason.NOT_CONFIRMED.note()])


def failed_when_timed(result: Result, problem: Crash | str) -> Result:
    if result.verdict not in RIGHT:
        return result
    cause = (
        verdict.crashed(problem).notes[0]
        if isinstance(problem, Crash)
        else Reason.RAISED.note(stage="invoke", message=native_log.essence(problem))
    )
    note = Reason.FAILED_WHEN_TIMED.note(cause, first=str(result.verdict))
    return _flaky(result, note, str(Symptom.FAILS_WHEN_TIMED))


def _flaky(result: Result, note: Note, symptom: str) -> Result:
    return replace(result, verdict=Verdict.FLAKY, reason=note.reason, symptom=symptom).saying(
        [note]
    )


def ended_the_run() -> Outcome:
    return Outcome(Verdict.CRASH, (Reason.ENDED_THE_RUN.note(),), str(Symptom.ENDED_THE_RUN))


def when_destroyed(crash: Crash) -> Outcome:
    outcome = verdict.crashed(crash)
    return outcome._replace(notes=(Reason.WHEN_DESTROYED.note(outcome.notes[0]),))
