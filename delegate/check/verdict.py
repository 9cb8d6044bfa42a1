"""From one run, or one crash, to a verdict. `decide` builds on it."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import NamedTuple

from delegate.backends.execution import Execution, NotRun, Placement
from delegate.case import Array
from delegate.check import figures, native_log, partitions, private_values, tolerance
from delegate.check.compare import Mismatch, compare, identical
from delegate.check.test import Bound, Expected, Test
from delegate.errors import Unsupported
from delegate.graph.graph import Graph
from delegate.results.reasons import Note, Reason, Symptom
from delegate.results.result import (
    Agreement,
    Deviation,
    Difference,
    Estimate,
    NodeError,
    OutputError,
    PlanStep,
    Verdict,
)
from delegate.workers.trace import Crash, Stage

_NO_BOUND = Bound(None)


class Outcome(NamedTuple):
    """The fields of a Result that a run decides. Unless it passed, the first note says why."""

    verdict: Verdict
    notes: tuple[Note, ...] = ()
    symptom: str = ""
    stage: str = ""
    signal: str = ""
    log: str = ""
    difference: Difference | None = None
    deviation: Deviation | None = None
    plan: tuple[PlanStep, ...] = ()
    outputs: tuple[OutputError, ...] = ()
    growth: tuple[NodeError, ...] = ()
    agreement: Agreement | None = None
    relied_on: str = ""
    estimate: Estimate | None = None

    @property
    def reason(self) -> Reason | None:
        return self.notes[0].reason if self.notes and self.verdict is not Verdict.PASS else None

    def noting(self, *notes: Note | None) -> "Outcome":
        return self._replace(notes=(*self.notes, *filter(None, notes))) if any(notes) else self

    def unjudged(self, why: Note) -> "Outcome":
        """Its figures stand."""
        kept = ("deviation", "plan", "outputs", "growth", "agreement")
        return unsupported(why)._replace(**{name: getattr(self, name) for name in kept})


def unsupported(why: Note | Unsupported) -> Outcome:
    return Outcome(Verdict.UNSUPPORTED, (why if isinstance(why, Note) else Note.of(why),))


def skipped(why: Note) -> Outcome:
    return Outcome(Verdict.SKIPPED, (why,))


def wrong(mismatch: Mismatch) -> Outcome:
    symptom, note, difference = mismatch
    return Outcome(Verdict.WRONG, (note,), str(symptom), difference=difference)


def judge(
    test: Test,
    expected: Sequence[Expected],
    actual: Execution,
    control: Execution | None = None,
    *,
    by_values: bool = True,
) -> Outcome:
    """`control` is the same model with no delegate: prepared if `actual` failed at that, and run
    if the test asks for it. Without `by_values`, the caller judges those."""
    if actual.failed_at is not None:
        return raised(actual, control)
    if actual.not_run:
        return _not_run(test, actual)
    graph, log = test.graph, native_log.stable(actual.log)
    mismatch = first_mismatch(graph, expected, actual.outputs) if by_values else None
    deviation = None if test.case else _deviation(graph, expected, actual.outputs, mismatch)
    plan = partitions.steps(graph, actual)
    is_declined = not any(step.delegated for step in plan) if plan else not actual.delegated
    if is_declined and not actual.in_tflite and not (mismatch and actual.by_default):
        notes = [Reason.DECLINED.note(message=_refusal(actual))]
        if plan and not test.case:
            notes = [Reason.TOOK_NO_NODE.note(count=sum(len(step.nodes) for step in plan))]
        elif mismatch:
            notes.append(Reason.FALLBACK_DIFFERS.note(mismatch.note))
        return Outcome(Verdict.FALLBACK, tuple(notes), log=log, deviation=deviation, plan=plan)
    if control and not mismatch:
        if control.failed_at is not None:
            return rejected(control)
        mismatch = _against_plain(graph, expected, actual, control)
    is_partial = actual.partly or not all(step.delegated for step in plan)
    right = Verdict.FALLBACK if is_partial else Verdict.PASS
    outcome = wrong(mismatch) if mismatch else Outcome(right)
    said = _refusal(actual) if is_partial else ""
    outcome = outcome._replace(log=log, deviation=deviation, plan=plan)
    if test.cases and outcome.verdict is Verdict.PASS:
        return outcome  # They come in thousands.
    is_open = deviation and by_values and not mismatch
    measures = {} if deviation is None else asdict(deviation)
    return outcome.noting(
        partitions.note(plan) if is_partial or not test.case else None,
        partitions.partly(graph, actual),
        Reason.DELEGATE_SAID.note(message=said) if said else None,
        Reason.DEVIATION.note(**measures if mismatch else measures | {"allowed": None})
        if deviation and (mismatch or (test.private and not graph.is_one_node))
        else None,
        Reason.LEFT_OPEN.note() if is_open and _is_left_open(graph, expected, actual) else None,
    )


def _not_run(test: Test, actual: Execution) -> Outcome:
    """A compiler has had its say, and there is no answer to judge."""
    plan, said = partitions.steps(test.graph, actual), _refusal(actual)
    told = Reason.DELEGATE_SAID.note(message=said) if said else None
    if actual.not_run is NotRun.NO_STATE:
        return unsupported(Reason.NO_STATE.note())
    if actual.not_run is NotRun.NO_CPU and test.graph.file:
        return unsupported(Reason.NO_CPU.note()).noting(told)
    if not actual.delegated and not test.graph.file:
        return Outcome(Verdict.FALLBACK, (Reason.DECLINED.note(message=said),))
    outcome = unsupported(Reason.ONLY_COMPILED.note())._replace(plan=plan)
    if planned := partitions.note(plan):
        planned = Reason.PLAN.note(**planned.facts, compiled=True)
    return outcome.noting(planned, told if actual.placement is not Placement.ALL else None)


def first_mismatch(
    graph: Graph, expected: Sequence[Expected], actual: Sequence[Sequence[Array]]
) -> Mismatch | None:
    """Compare the outputs of each invoke."""
    for invoke, (wanted, outputs) in enumerate(zip(expected, actual, strict=True), 1):
        if len(outputs) != len(wanted.outputs):
            counts = Reason.WRONG_COUNT.note(expected=len(wanted.outputs), actual=len(outputs))
            return Mismatch(Symptom.WRONG_COUNT, counts)
        for index, (value, got) in enumerate(zip(wanted.outputs, outputs, strict=True)):
            if identical(value, got):
                continue
            is_alike = value.shape == got.shape
            allowed, unspecified = (
                tolerance.bound_of(graph, wanted, index) if is_alike else _NO_BOUND
            )
            if not (mismatch := compare(value, got, allowed, unspecified, index)):
                continue
            if private_values.copies(graph, index, value, got):
                mismatch = mismatch.withheld()
            if len(graph.output_names) > 1:
                facts = mismatch.note.facts | {"name": figures.name_of(graph, index)}
                mismatch = mismatch._replace(note=Note(mismatch.note.reason, facts))
            if invoke == 1:
                return mismatch
            return mismatch._replace(
                symptom=Symptom.SECOND_INVOKE if invoke == 2 else Symptom.LATER_INVOKE,
                note=Reason.LATER_INVOKE.note(mismatch.note, invoke=invoke),
            )
    return None


def _deviation(
    graph: Graph,
    expected: Sequence[Expected],
    actual: Sequence[Sequence[Array]],
    mismatch: Mismatch | None,
) -> Deviation:
    """Of the first output that is beyond its tolerance or, if none is, of the one nearest to it."""
    found = [
        tolerance.deviation(graph, wanted, index, got)
        for wanted, outputs in zip(expected, actual, strict=True)
        for index, got in enumerate(outputs)
    ]
    beyond = [each for each in found if mismatch and each.error > each.allowed]
    return beyond[0] if beyond else max(found, key=lambda each: each.error / (each.allowed or 1.0))


def _is_left_open(graph: Graph, expected: Sequence[Expected], actual: Execution) -> bool:
    wanted, got = expected[0].outputs[0], actual.outputs[0][0]
    if identical(wanted, got):
        return False
    return bool(compare(wanted, got, tolerance.bound_of(graph, expected[0], 0).tolerance))


def _against_plain(
    graph: Graph, expected: Sequence[Expected], actual: Execution, plain: Execution
) -> Mismatch | None:
    if mismatch := first_mismatch(graph, expected, plain.outputs):
        return mismatch._replace(note=Reason.PLAIN_IS_OFF.note(mismatch.note))
    pairs = zip(expected, plain.outputs, strict=True)
    as_plain = [wanted._replace(outputs=outputs) for wanted, outputs in pairs]
    if mismatch := first_mismatch(graph, as_plain, actual.outputs):
        return mismatch._replace(note=Reason.DIFFERS_FROM_PLAIN.note(mismatch.note))
    return None


def _refusal(execution: Execution) -> str:
    return native_log.essence(f"{execution.log}\n{execution.refusal}")


def _message(execution: Execution) -> str:
    return native_log.essence(native_log.stable(f"{execution.message}\n{execution.log}"))


def raised(actual: Execution, control: Execution | None, *, is_to_blame: bool = False) -> Outcome:
    """Blame the delegate only for what TFLite does not do without it."""
    is_tflites = actual.in_tflite or (actual.failed_at is Stage.INVOKE and not actual.delegated)
    if is_tflites and not is_to_blame:
        return rejected(actual)
    if control and control.failed_at is not None:
        return rejected(control)
    stage, message = str(actual.failed_at), _message(actual)
    causes = [Reason.NEEDS_STATIC_SHAPES.note()] if control and control.dynamic else []
    note = Reason.RAISED.note(*causes * (not message), stage=stage, message=message)
    symptom, log = native_log.gist(str(note)), native_log.stable(actual.log)
    if actual.failed_at is Stage.INVOKE and actual.outputs:
        note = Reason.RAISED.note(stage=stage, message=message, invoke=len(actual.outputs) + 1)
    return Outcome(Verdict.ERROR, (note,), symptom, stage, log=log)


def rejected(execution: Execution) -> Outcome:
    """For a run in which TFLite's own kernels raised."""
    stage = str(execution.failed_at)
    note = Reason.TFLITE_REJECTS.note(stage=stage, message=_message(execution))
    if execution.lacks_operator:
        note = Reason.LACKS_CUSTOM_OPERATOR.note()
    return Outcome(Verdict.UNSUPPORTED, (note,), stage=stage, log=execution.log)


def crashed(crash: Crash) -> Outcome:
    if crash.lost:
        note = Reason.TOOK_THE_BOARD_DOWN.note()
        return Outcome(Verdict.CRASH, (note,), "took the board down", signal=crash.signal)
    stage, message = str(crash.stage), native_log.essence(crash.log)
    facts = {"signal": crash.signal, "stage": stage, "invoke": crash.invoke, "message": message}
    if crash.signal:
        outcome = Outcome(Verdict.CRASH, (Reason.DIED.note(**facts),))
    else:
        outcome = Outcome(Verdict.TIMEOUT, (Reason.HUNG.note(**facts), Reason.MAY_BE_SLOW.note()))
    return outcome._replace(symptom=str(crash), stage=stage, signal=crash.signal, log=crash.log)


def blamed(crash: Crash, *, on_builtin: bool, control: Crash | None) -> Outcome:
    """For a crash that happened again. `control` is how TFLite died alone, if it did."""
    if not crash.signal and (crash.stage is Stage.MAKE or crash.in_judge):
        return unsupported(Reason.REFERENCE_TOO_SLOW.note())
    if on_builtin:  # Its kernels reject some models with a bare abort().
        is_tflites = crash.in_tflite and crash.signal == "SIGABRT"
    else:
        dies_alike = control and (control.stage, control.signal) == (crash.stage, crash.signal)
        is_tflites = crash.in_tflite or bool(dies_alike)
    outcome = crashed(crash)
    return unsupported(Reason.TFLITE_DIES.note(*outcome.notes)) if is_tflites else outcome
