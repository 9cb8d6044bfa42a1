"""The way of a test through a worker: write, expect, run, judge."""

from collections.abc import Sequence

from delegate.backends.choice import BUILTIN
from delegate.backends.local.session import Session
from delegate.backends.precision import USUAL, Precision
from delegate.check import extremes, figures
from delegate.check.compare import errors, largest
from delegate.check.test import Expected, Test
from delegate.check.verdict import Outcome, first_mismatch, judge
from delegate.engine.evidence import one_node, several_nodes, state
from delegate.engine.evidence.one_node import Outputs
from delegate.engine.evidence.runs import Runs
from delegate.errors import Unsupported
from delegate.results.result import OutputError, Verdict


def run_test(test: Test, session: Session) -> tuple[Outcome, Sequence[Expected]]:
    """The outcome, and the answer that was expected. Raises Unsupported."""
    if test.unsupported_reason:
        raise Unsupported(test.unsupported_reason)
    runs = Runs(test, session)
    first = judge(test, runs.expected, runs.actual, runs.control())
    outcome, precision = _judged(runs, first, USUAL), session.backend.precision
    if precision != USUAL and outcome.verdict in (Verdict.WRONG, Verdict.UNSUPPORTED):
        outcome = _judged(runs, first, precision)
        if outcome.verdict in (Verdict.PASS, Verdict.FALLBACK):
            outcome = outcome._replace(relied_on=str(precision))
            outcome = outcome.remarking(f"right only with {precision}")
    if outcome.verdict is Verdict.WRONG:
        outcome = outcome.remarking(state.explanation(runs))
    if test.private and _is_one_node(test):
        outcome = outcome.remarking(extremes.absurd_scale(test.graph))
    if test.graph.file:
        outcome = outcome._replace(outputs=output_errors(runs))
    if len(test.samples) > 1 and (test.graph.file or outcome.verdict is Verdict.WRONG):
        outcome = outcome.remarking(_worst_sample(runs))
    return outcome.remarking(runs.remark, test.remark), runs.expected


def expectations(test: Test, session: Session, *, is_wrong: bool) -> Sequence[Expected]:
    """What a reproducer expects, with tolerances that stand by themselves. Raises Unsupported."""
    runs, graph, precision = Runs(test, session), test.graph, session.backend.precision
    expected = runs.expected
    if _is_one_node(test):
        expected = one_node.measured(graph, expected, session, precision)
    else:
        expected = several_nodes.with_tolerances(runs, precision)
    if test.case:
        return expected
    if is_wrong and not first_mismatch(graph, expected, runs.actual.outputs):
        raise Unsupported("its outputs do not show the fault that lies between its nodes")
    if test.private and (off := first_mismatch(graph, expected, _control_outputs(runs))):
        raise Unsupported(f"TFLite's own kernels would fail it too ({off.detail})")
    return expected


def _control_outputs(runs: Runs) -> Outputs:
    """What a vendor will hold the backend against."""
    is_plain = runs.session.backend.name == BUILTIN
    return (is_plain and runs.on_reference_kernels()) or runs.plain.outputs


def _is_one_node(test: Test) -> bool:
    """A case's graph may have others that only unpack its weights."""
    return bool(test.case) or test.graph.is_one_node


def _judged(runs: Runs, first: Outcome, precision: Precision) -> Outcome:
    """`first` is the outcome under the tolerance that takes no measuring."""
    test, actual = runs.test, runs.actual
    if _is_one_node(test):
        return _node_judged(runs, first, precision) if first.difference else first
    # In a user's model, right outputs may hide a wrong node. Generated graphs come in thousands.
    may_hide = test.expected is None and actual.delegated and actual.failed_at is None
    if first.difference or (may_hide and first.verdict is not Verdict.WRONG):
        return several_nodes.judged(runs, first, precision)
    return first


def _node_judged(runs: Runs, first: Outcome, precision: Precision) -> Outcome:
    test, graph = runs.test, runs.test.graph
    if runs.expected[0].case and precision == USUAL:
        return first
    expected = one_node.measured(graph, runs.expected, runs.session, precision)
    outcome = judge(test, expected, runs.actual, runs.control())
    if outcome.verdict is not Verdict.WRONG:
        doubt = extremes.dispute(graph, expected, runs.actual.outputs)
    elif precision.float16 and (beyond := extremes.beyond_float16(graph, expected)):
        # A model fails at the node that leaves the range, and not at each one after it.
        is_cause = test.private and not extremes.fed_beyond_float16(graph)
        outcome, doubt = outcome.remarking(beyond), "" if is_cause or graph.file else beyond
    else:
        doubt = ""
    return Outcome(Verdict.UNSUPPORTED, doubt, deviation=outcome.deviation) if doubt else outcome


def _worst_sample(runs: Runs) -> str:
    def distance(invoke: int) -> float:
        pairs = zip(runs.expected[invoke].outputs, runs.actual.outputs[invoke], strict=True)
        return max(largest(errors(wanted, got)) / (largest(wanted) or 1) for wanted, got in pairs)

    samples = runs.test.samples
    if len(runs.actual.outputs) < len(samples):
        return ""
    worst = max(range(len(samples)), key=distance)
    return f"the worst of {len(samples)} samples is {samples[worst]}" if distance(worst) else ""


def output_errors(runs: Runs) -> tuple[OutputError, ...]:
    graph, actual = runs.test.graph, runs.actual
    if actual.failed_at is not None or not (actual.delegated or actual.in_tflite):
        return ()
    found = []
    for n in range(len(graph.outputs)):
        wanted = [each.outputs[n] for each in runs.expected]
        got = [outputs[n] for outputs in actual.outputs]
        if [value.shape for value in wanted] == [value.shape for value in got]:
            found.append(figures.of_output(graph, n, wanted, got))
    return tuple(found)
