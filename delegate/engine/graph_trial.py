"""Judging a node, a run of nodes or a whole model against TFLite's reference kernels."""

from typing import NamedTuple

from delegate.case import Array
from delegate.check import allowance, native_log, partitions
from delegate.check.allowance import Measure
from delegate.check.compare import identical
from delegate.engine import pile_up
from delegate.engine.graph_runs import Runs
from delegate.engine.trial import Outcome
from delegate.errors import Unsupported
from delegate.graph.graph import Graph
from delegate.result import Verdict
from delegate.runtime.backends import BUILTIN
from delegate.runtime.graphs import GraphExecution
from delegate.runtime.session import Session
from delegate.workers.trace import Stage

_NO_REFERENCE = "TFLite's reference kernels reject it, so its optimised kernels are the judge"
_LEFT_OPEN = "it differs where correct kernels may, such as on an overflow or a NaN"


class Trial(NamedTuple):
    outcome: Outcome
    # The output that decided the verdict, if it came to comparing any.
    measure: Measure | None = None
    expected: list[Array] | None = None


def message(execution: GraphExecution) -> str:
    return native_log.essence(f"{execution.message}\n{execution.log}") or native_log.NO_MESSAGE


def rejection(execution: GraphExecution) -> str:
    if "unresolved custom op" in execution.message.lower():
        return "the runtime lacks this custom operator"
    return f"TFLite itself rejects it at {execution.failed_at}: {message(execution)}"


def try_graph(graph: Graph, session: Session) -> Trial:
    runs = Runs(graph, session)
    if not (runs.reference.outputs and runs.optimised.outputs):
        stage = str(runs.optimised.failed_at)
        return Trial(Outcome(Verdict.UNSUPPORTED, rejection(runs.optimised), stage=stage))
    expected, execution = runs.reference.outputs[0], runs.actual
    if execution.failed_at is not None:
        return Trial(_raised(execution, execution.failed_at), expected=expected)
    measures, actual = runs.compared()
    measure, mismatch = allowance.worst(measures, expected, actual)
    if not execution.delegated and session.backend.name != BUILTIN:
        reason = _refusal(execution) or "declined without giving a reason"
        if len(graph.nodes) > 1:
            reason = f"the delegate took none of the {len(graph.nodes)} nodes"
            # The answer is TFLite's own, with all the rounding that it piles up.
            measure = measure._replace(allowed=max(measure.allowed, measure.spread))
        return Trial(Outcome(Verdict.FALLBACK, reason, log=execution.log), measure, expected)

    verdict, account = Verdict.PASS, ""
    if mismatch and mismatch.difference and len(graph.nodes) > 1:
        try:
            measures, account = pile_up.allow_for(runs, measures)
            measure, mismatch = allowance.worst(measures, expected, actual)
        except Unsupported as why:
            verdict, account, mismatch = Verdict.UNSUPPORTED, str(why), None
    if verdict is Verdict.PASS and partitions.on_cpu(graph, execution.plan):
        verdict = Verdict.FALLBACK
    remarks = [
        mismatch.detail if mismatch else "",
        _plan(graph, execution),
        allowance.described(measure.deviation) if mismatch or len(graph.nodes) > 1 else "",
        account,
        "" if identical(actual[0], execution.outputs[0][0]) else _LEFT_OPEN,
        "" if runs.on_reference_kernels.outputs else _NO_REFERENCE,
    ]
    outcome = Outcome(verdict, "; ".join(filter(None, remarks)), log=execution.log)
    if mismatch:
        symptom, _, difference = mismatch
        outcome = outcome._replace(verdict=Verdict.WRONG, symptom=symptom, difference=difference)
    return Trial(outcome, measure, expected)


def _refusal(execution: GraphExecution) -> str:
    return native_log.essence(f"{execution.log}\n{execution.refusal}")


def _plan(graph: Graph, execution: GraphExecution) -> str:
    if not execution.plan:
        return ""
    total, left = len(graph.nodes), len(partitions.on_cpu(graph, execution.plan))
    share = f"only {total - left} of {total}" if left else f"all {total}"
    said = _refusal(execution) if left else ""
    return f"the delegate ran {share} nodes ({partitions.describe(graph, execution.plan)})" + (
        f"; it said: {said}" if said else ""
    )


def _raised(execution: GraphExecution, stage: Stage) -> Outcome:
    """TFLite has just run the same model alone, so this is the delegate's doing."""
    text = message(execution)
    symptom = f"raised at {stage}: {native_log.gist(text)}"
    return Outcome(Verdict.ERROR, f"raised at {stage}: {text}", symptom, str(stage), execution.log)
