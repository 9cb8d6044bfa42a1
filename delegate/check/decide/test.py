"""The verdict on a test: on its own run, and on the others that it depends on."""

from dataclasses import replace

from delegate.backends.spec import DEFAULT
from delegate.check import agreement, verdict
from delegate.check.decide import compiled, graph, scenarios
from delegate.check.decide.evidence import Evidence
from delegate.check.test import Dataset, Expected, Part, Terms
from delegate.check.verdict import Outcome
from delegate.errors import Unsupported
from delegate.results.reasons import Note, Reason
from delegate.results.result import FAILURES, RIGHT, Agreement, Verdict


def decide(evidence: Evidence) -> Outcome:
    test, outcome = evidence.test, _own(evidence)
    if test.dataset and (outcome.outputs or outcome.verdict in (*RIGHT, Verdict.WRONG)):
        outcome = _on_all_samples(evidence, test.dataset, outcome)
    elif test.terms and outcome.outputs and not test.compiled:
        outcome = outcome._replace(agreement=_agreement(evidence, test.terms))
    for part in test.parts:
        is_shipped = not (evidence.backend.compiles and part.note.reason is Reason.AT_SIZE)
        if outcome.verdict not in FAILURES and is_shipped and _is_in_use(part, outcome):
            outcome = _with_part(outcome, decide(evidence.on(part.test)), part.note)
    return outcome


def _own(evidence: Evidence) -> Outcome:
    test = evidence.test
    if test.unsupported_reason:
        return verdict.unsupported(test.unsupported_reason)
    if test.script:
        return scenarios.decide(test, test.script, evidence.played(test.script))
    try:
        outcome = compiled.decide(evidence) if test.compiled else graph.decide(evidence)
    except Unsupported as why:
        return verdict.unsupported(why)
    is_declined = not test.compiled and evidence.actual.is_declined
    if test.doubt and outcome.verdict in RIGHT and not is_declined:
        return outcome.unjudged(test.doubt)
    if test.as_shipped and outcome.verdict in FAILURES and _is_right_without_default(evidence):
        return outcome.noting(Reason.DEFAULT_DELEGATE.note(name=DEFAULT.name))
    return outcome


def _is_right_without_default(evidence: Evidence) -> bool:
    if evidence.backend.is_embedded or evidence.test.compiled:
        return False
    actual = evidence.actual
    if actual.failed_at is None and not (actual.by_default or actual.partly):
        return False
    return _own(evidence.on(replace(evidence.test, as_shipped=False))).verdict in RIGHT


def _is_in_use(part: Part, whole: Outcome) -> bool:
    """A subgraph is not, if the delegate replaces the node that calls it."""
    number = part.test.graph.number
    return not whole.plan or any(step.subgraph == number for step in whole.plan)


def _with_part(whole: Outcome, part: Outcome, note: Note) -> Outcome:
    if part.verdict in FAILURES:
        return part._replace(plan=whole.plan or part.plan, agreement=whole.agreement).noting(note)
    is_doubtful = part.reason is Reason.ROUNDING_OR_FAULT or note.reason is not Reason.IN_PART
    if whole.verdict in RIGHT and part.verdict is Verdict.UNSUPPORTED and is_doubtful:
        return whole.unjudged(part.notes[0]).noting(note)
    if whole.verdict is Verdict.PASS and part.verdict is Verdict.FALLBACK and is_doubtful:
        return part._replace(agreement=whole.agreement).noting(note)
    if whole.verdict is Verdict.UNSUPPORTED and part.verdict is Verdict.PASS and not is_doubtful:
        return whole.noting(Reason.REST_IS_RIGHT.note(**note.facts))
    return whole


def _agreement(evidence: Evidence, terms: Terms) -> Agreement | None:
    """On the user's samples or, with none, on the seeded inputs."""
    graph, samples = evidence.test.graph, evidence.test.samples
    tally = agreement.Tally(graph, graph.outputs, terms)
    names = samples or [f"seeded input {n + 1}" for n in range(graph.invokes)]
    for n, name in enumerate(names):
        tally.add(name, n, evidence.expected[n].outputs, evidence.actual.outputs[n])
    return replace(found, seeded=not samples) if (found := tally.agreement()) else None


def _on_all_samples(evidence: Evidence, dataset: Dataset, outcome: Outcome) -> Outcome:
    """If the sample that is furthest off is right, the others are."""
    survey, at = evidence.survey(dataset), Reason.AT_STEP if dataset.carry else Reason.ON_SAMPLE
    if survey.failure:
        place = at.note(sample=dataset.names[len(survey.distances)])
        return _with_part(outcome, verdict.raised(survey.failure, None), place)
    outcome = outcome._replace(agreement=survey.agreement)
    if not survey.fed or not (most := max(survey.distances)):
        return outcome
    name = dataset.names[worst := survey.distances.index(most)]
    summary = Reason.WORST_SAMPLE.note(count=len(dataset.names), sample=name)
    if outcome.verdict in FAILURES:
        return outcome.noting(None if dataset.carry else summary)
    alone = evidence.on(evidence.test.of(survey.fed))
    if dataset.carry or name not in evidence.test.samples or alone.actual.failed_at is not None:
        outcome = _with_part(outcome, decide(alone), at.note(sample=name))
    # The backend may answer otherwise after many invokes than it does at the first.
    firsts = [Expected(outputs) for outputs in alone.actual.outputs] * (outcome.verdict in RIGHT)
    if firsts and (mismatch := verdict.first_mismatch(alone.test.graph, firsts, [survey.worst])):
        later = mismatch._replace(note=Reason.LATER_INVOKE.note(mismatch.note, invoke=worst + 1))
        outcome = _with_part(outcome, verdict.wrong(later), at.note(sample=name))
    return outcome.noting(None if dataset.carry else summary)
