"""From what happened to a verdict. Every command's results come from here."""

from collections.abc import Sequence
from typing import NamedTuple

from delegate.backends.execution import Execution
from delegate.case import Array
from delegate.check import native_log, partitions, tolerance
from delegate.check.compare import Mismatch, compare, identical
from delegate.check.test import Bound, Expected, Test
from delegate.graph.graph import Graph
from delegate.results.result import Deviation, Difference, NodeError, OutputError, PlanStep, Verdict
from delegate.workers.trace import Crash, Stage

_NEEDS_STATIC_SHAPES = (
    "a shape is known only at run time, and TFLite then refuses a delegate that needs static shapes"
)
_NO_BOUND = Bound(None)
LACKS_CUSTOM_OPERATOR = "the runtime lacks this custom operator"
_LEFT_OPEN = "it differs where correct kernels may, such as on an overflow or a NaN"


class Outcome(NamedTuple):
    """The fields of a Result that a run decides."""

    verdict: Verdict
    detail: str = ""
    symptom: str = ""
    stage: str = ""
    signal: str = ""
    log: str = ""
    difference: Difference | None = None
    deviation: Deviation | None = None
    plan: tuple[PlanStep, ...] = ()
    outputs: tuple[OutputError, ...] = ()
    growth: tuple[NodeError, ...] = ()
    relied_on: str = ""

    def remarking(self, *remarks: str) -> "Outcome":
        if not any(remarks):
            return self
        return self._replace(detail="; ".join(filter(None, [self.detail, *remarks])))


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
        return _raised(actual, control)
    graph, log = test.graph, native_log.stable(actual.log)
    mismatch = first_mismatch(graph, expected, actual.outputs) if by_values else None
    deviation = None if test.case else _deviation(graph, expected, actual.outputs, mismatch)
    plan = partitions.steps(graph, actual)
    is_declined = not any(step.delegated for step in plan) if plan else not actual.delegated
    if is_declined and not actual.in_tflite:
        reason = _refusal(actual) or "declined without giving a reason"
        if plan and not test.case:
            reason = f"the delegate took none of the {sum(len(step.nodes) for step in plan)} nodes"
        elif mismatch:
            reason += f"; TFLite's kernel then gave another answer ({mismatch.detail})"
        return Outcome(Verdict.FALLBACK, reason, log=log, deviation=deviation, plan=plan)
    if control and not mismatch:
        if control.failed_at is not None:
            return rejected(control)
        mismatch = _against_plain(graph, expected, actual, control)
    is_partial = actual.partly or not all(step.delegated for step in plan)
    outcome = Outcome(Verdict.FALLBACK if is_partial else Verdict.PASS)
    if mismatch:
        symptom, detail, difference = mismatch
        outcome = Outcome(Verdict.WRONG, detail, symptom, difference=difference)
    said = _refusal(actual) if is_partial else ""
    outcome = outcome._replace(log=log, deviation=deviation, plan=plan)
    if test.cases and outcome.verdict is Verdict.PASS:
        return outcome  # They come in thousands.
    is_open = deviation and by_values and not mismatch
    return outcome.remarking(
        partitions.describe(plan) if is_partial or not test.case else "",
        "the delegate ran only a part of it" if actual.partly else "",
        said and f"it said: {said}",
        tolerance.described(deviation, with_tolerance=bool(mismatch))
        if deviation and (mismatch or (test.private and not graph.is_one_node))
        else "",
        _LEFT_OPEN if is_open and _is_left_open(graph, expected, actual) else "",
    )


def first_mismatch(
    graph: Graph, expected: Sequence[Expected], actual: Sequence[Sequence[Array]]
) -> Mismatch | None:
    """Compare the outputs of each invoke."""
    for invoke, (wanted, outputs) in enumerate(zip(expected, actual, strict=True), 1):
        if len(outputs) != len(wanted.outputs):
            counts = f"{len(outputs)} outputs, expected {len(wanted.outputs)}"
            return Mismatch("wrong number of outputs", counts)
        for index, (value, got) in enumerate(zip(wanted.outputs, outputs, strict=True)):
            if identical(value, got):
                continue
            is_alike = value.shape == got.shape
            allowed, unspecified = (
                tolerance.bound_of(graph, wanted, index) if is_alike else _NO_BOUND
            )
            if not (mismatch := compare(value, got, allowed, unspecified, index)):
                continue
            if invoke == 1:
                return mismatch
            return mismatch._replace(
                symptom="wrong on the second invoke" if invoke == 2 else "wrong on a later invoke",
                detail=f"right at first; on invoke {invoke}, {mismatch.detail}",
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
        return mismatch._replace(detail=f"plain TFLite against expected: {mismatch.detail}")
    pairs = zip(expected, plain.outputs, strict=True)
    as_plain = [wanted._replace(outputs=outputs) for wanted, outputs in pairs]
    if mismatch := first_mismatch(graph, as_plain, actual.outputs):
        return mismatch._replace(detail=f"delegate against plain TFLite: {mismatch.detail}")
    return None


def _refusal(execution: Execution) -> str:
    return native_log.essence(f"{execution.log}\n{execution.refusal}")


def _message(execution: Execution) -> str:
    return native_log.essence(native_log.stable(f"{execution.message}\n{execution.log}"))


def _raised(actual: Execution, control: Execution | None) -> Outcome:
    """Blame the delegate only for what TFLite does not do without it."""
    if actual.in_tflite or (actual.failed_at is Stage.INVOKE and not actual.delegated):
        return rejected(actual)
    if control and control.failed_at is not None:
        return rejected(control)
    stage, message = str(actual.failed_at), _message(actual)
    if not message:
        message = _NEEDS_STATIC_SHAPES if control and control.dynamic else native_log.NO_MESSAGE
    symptom = f"raised at {stage}: {native_log.gist(message)}"
    log = native_log.stable(actual.log)
    return Outcome(Verdict.ERROR, f"raised at {stage}: {message}", symptom, stage, log=log)


def rejected(execution: Execution) -> Outcome:
    """For a run in which TFLite's own kernels raised."""
    stage, message = str(execution.failed_at), _message(execution) or native_log.NO_MESSAGE
    detail = f"TFLite itself rejects it at {stage}: {message}"
    if "unresolved custom op" in message.lower():
        detail = LACKS_CUSTOM_OPERATOR
    return Outcome(Verdict.UNSUPPORTED, detail, stage=stage, log=execution.log)


def crashed(crash: Crash) -> Outcome:
    last_words = native_log.essence(crash.log)
    detail = f"the process {crash}{': ' * bool(last_words)}{last_words}"
    verdict = Verdict.CRASH if crash.signal else Verdict.TIMEOUT
    outcome = Outcome(verdict, detail, str(crash), str(crash.stage), crash.signal, crash.log)
    return outcome.remarking("" if crash.signal else "if it is only slow, raise --timeout")


def blamed(crash: Crash, *, on_builtin: bool, control: Crash | None) -> Outcome:
    """For a crash that happened again. `control` is how TFLite died alone, if it did."""
    if crash.stage is Stage.MAKE:
        return Outcome(Verdict.UNSUPPORTED, "our own reference is too slow for it; raise --timeout")
    if on_builtin:  # Its kernels reject some models with a bare abort().
        is_tflites = crash.in_tflite and crash.signal == "SIGABRT"
    else:
        dies_alike = control and (control.stage, control.signal) == (crash.stage, crash.signal)
        is_tflites = crash.in_tflite or bool(dies_alike)
    if not is_tflites:
        return crashed(crash)
    detail = f"TFLite itself cannot run it, whatever the delegate: {crashed(crash).detail}"
    return Outcome(Verdict.UNSUPPORTED, detail)
