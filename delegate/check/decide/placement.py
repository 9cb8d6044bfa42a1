"""A node's result alone, held against where the node runs in the whole model.

A delegate may decline a node alone and take it in a model, or the reverse. And a fault may show
only where the node starts or ends a partition.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from delegate.results.reasons import Note, Reason
from delegate.results.result import FAILURES, PlanStep, Result, Verdict


def in_place(
    alone: Result,
    step: PlanStep | None,
    with_neighbours: Callable[[PlanStep], tuple[Sequence[int], Result] | None],
) -> Result:
    """`step` holds the node in the whole model's plan. `with_neighbours` runs it beside those."""
    if not step:
        return _instead(alone, Verdict.UNSUPPORTED, Reason.NEVER_RUNS.note())
    if alone.verdict is (Verdict.PASS if step.delegated else Verdict.FALLBACK):
        return alone
    if not step.delegated:
        return _instead(alone, Verdict.FALLBACK, Reason.LEFT_IN_MODEL.note())
    if alone.reason is Reason.ONLY_COMPILED:
        return alone
    # Several nodes would be held to that very kernel, and neighbours have only the first size.
    if alone.note(Reason.REFERENCE_KERNEL_IS_OFF, Reason.AT_SIZE):
        return alone
    nodes, placed = with_neighbours(step) or ((), None)
    if placed and placed.verdict is Verdict.PASS:
        result = _instead(alone, Verdict.PASS, Reason.RIGHT_IN_PLACE.note(nodes=list(nodes)))
        result = result.saying([*result.notes, *(placed.notes if placed.relied_on else ())])
        return replace(result, deviation=placed.deviation, relied_on=placed.relied_on)
    if alone.verdict is Verdict.FALLBACK and placed and placed.reason is Reason.ONLY_COMPILED:
        return _instead(alone, Verdict.UNSUPPORTED, Reason.ONLY_COMPILED.note())
    if alone.verdict is Verdict.FALLBACK:
        return _instead(alone, Verdict.UNSUPPORTED, Reason.TAKEN_ONLY_IN_MODEL.note())
    return alone


def with_no_plan(alone: Result, taken: int, accepted: int) -> Result:
    """For a pass. In the model the delegate took so many of the nodes that it accepts alone."""
    if accepted <= taken:
        return alone
    why = Reason.PERHAPS_LEFT_IN_MODEL.note(taken=taken, count=accepted)
    return _instead(alone, Verdict.FALLBACK, why)


def pinned(alone: Result) -> Result:
    return _instead(alone, Verdict.FALLBACK, Reason.PINNED.note())


def _instead(alone: Result, verdict: Verdict, why: Note) -> Result:
    is_latent = alone.verdict in FAILURES and verdict is not Verdict.UNSUPPORTED
    latent = Reason.LATENT_FAULT.note(*alone.notes, verdict=str(alone.verdict))
    kept = ("id", "suite", "name", "operator", "backend", "type", "node", "subgraph", "signature")
    result = Result(
        verdict=verdict,
        reason=None if verdict is Verdict.PASS else why.reason,
        **{name: getattr(alone, name) for name in kept},
    )
    return result.saying([why, latent if is_latent else None])
