"""The verdict on one graph, at the usual tolerance and then at the one that the user grants."""

from delegate.backends.precision import USUAL, Precision
from delegate.check import extremes, figures
from delegate.check.decide import several_nodes, state
from delegate.check.decide.evidence import Evidence
from delegate.check.verdict import Outcome, judge
from delegate.results.reasons import Note, Reason, walk
from delegate.results.result import RIGHT, Verdict


def decide(evidence: Evidence) -> Outcome:
    """Raises Unsupported."""
    test = evidence.test
    first = judge(test, evidence.expected, evidence.actual, evidence.control())
    first = first._replace(estimate=evidence.actual.estimate if test.graph.file else None)
    if evidence.actual.not_run:
        return first
    outcome, precision = _judged(evidence, first, USUAL), granted(evidence)
    if precision != USUAL and outcome.verdict in (Verdict.WRONG, Verdict.UNSUPPORTED):
        outcome = _judged(evidence, first, precision)
        if outcome.verdict in RIGHT:
            is_models = precision != evidence.backend.precision
            outcome = outcome._replace(relied_on=str(precision)).noting(
                Reason.OWN_TOLERANCE.note(flags=str(precision)),
                Reason.ALLOWED_BY_MODEL.note() if is_models else None,
            )
    if outcome.verdict is Verdict.WRONG:
        outcome = _at_first_invoke(evidence, outcome) or outcome.noting(state.explanation(evidence))
    if test.private and test.is_one_node:
        outcome = outcome.noting(extremes.absurd_scale(test.graph))
    if test.graph.file:
        errors = figures.of_outputs(test.graph, evidence.expected, evidence.actual)
        outcome = outcome._replace(outputs=errors, estimate=first.estimate)
    is_seeded = Reason.ON_SEEDED_INPUT.note() in outcome.notes
    if not (test.dataset or is_seeded) and (test.graph.file or outcome.verdict is Verdict.WRONG):
        outcome = outcome.noting(_worst_sample(evidence))
    return outcome.noting(evidence.remark, test.remark)


def granted(evidence: Evidence) -> Precision:
    """By the user, by the backend's options, or by the model itself."""
    backend = evidence.backend
    if evidence.test.graph.allows_float16 and not (backend.is_plain or backend.precision_named):
        return backend.precision._replace(float16=True)
    return backend.precision


def _at_first_invoke(evidence: Evidence, outcome: Outcome) -> Outcome | None:
    """A later invoke may be wrong for its inputs, and not for being later."""
    test = evidence.test
    later = next((n for n in walk(outcome.notes) if n.reason is Reason.LATER_INVOKE), None)
    if not later or not test.private or test.graph.has_state:
        return None
    invoke = later.facts["invoke"]
    alone = decide(evidence.on(test.of(test.graph.at([invoke - 1]))))
    seeded = Reason.ON_SEEDED_INPUT.note() if 0 < len(test.samples) < invoke else None
    return alone.noting(seeded) if alone.verdict is Verdict.WRONG else None


def _judged(evidence: Evidence, first: Outcome, precision: Precision) -> Outcome:
    """`first` is the outcome under the tolerance that takes no measuring."""
    test, actual = evidence.test, evidence.actual
    if test.is_one_node:
        return _node_judged(evidence, first, precision) if first.difference else first
    # In a user's model, right outputs may hide a wrong node. Generated graphs come in thousands.
    has_run = (actual.delegated or actual.by_default) and actual.failed_at is None
    may_hide = test.expected is None and has_run
    if first.difference or (may_hide and first.verdict is not Verdict.WRONG):
        return several_nodes.judged(evidence, first, precision)
    return first


def _node_judged(evidence: Evidence, first: Outcome, precision: Precision) -> Outcome:
    test, graph = evidence.test, evidence.test.graph
    if evidence.expected[0].case and precision == USUAL:
        return first
    expected = evidence.measured(precision)
    outcome, doubt = judge(test, expected, evidence.actual, evidence.control()), None
    if outcome.verdict is not Verdict.WRONG:
        doubt = extremes.dispute(graph, expected, evidence.actual.outputs)
    elif precision.float16 and (beyond := extremes.beyond_float16(graph, expected)):
        # A model fails at the node that leaves the range, and not at each one after it.
        is_cause = test.private and not extremes.fed_beyond_float16(graph)
        outcome, doubt = outcome.noting(beyond), None if is_cause or graph.file else beyond
    return outcome.unjudged(doubt) if doubt else outcome


def _worst_sample(evidence: Evidence) -> Note | None:
    samples, actual = evidence.test.samples, evidence.actual.outputs
    if not 1 < len(samples) <= len(actual):
        return None
    triples = zip(evidence.expected, actual, samples, strict=False)
    distances = {name: figures.distance(each.outputs, got) for each, got, name in triples}
    worst = max(distances, key=distances.__getitem__)
    return Reason.WORST_SAMPLE.note(count=len(samples), sample=worst) if distances[worst] else None
