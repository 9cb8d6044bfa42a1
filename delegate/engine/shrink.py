"""Making a failing case smaller for as long as it fails in the same way."""

import time
from collections.abc import Iterator
from dataclasses import replace

from delegate.case import Case
from delegate.engine import smaller
from delegate.engine.job import Job, elements, given
from delegate.engine.lane import Lane
from delegate.errors import Unsupported
from delegate.operators import registry
from delegate.result import Result, Verdict
from delegate.results.findings import cause

MOST_ATTEMPTS = 400


def shrink(
    job: Job, failure: Result, lane: Lane, control: Lane | None, seconds: float
) -> tuple[Case, Result]:
    """The smallest case found within the effort allowed, and its confirmed result.

    `control` runs TFLite's own kernels. A smaller case counts only if they pass it, or it could
    drift to values on which the reference is no judge.
    """
    original = job.recipe()
    if original.operator not in registry() or failure.verdict in (Verdict.FLAKY, Verdict.TIMEOUT):
        return original, failure

    def as_job(case: Case) -> Job:
        return replace(job, recipe=given(case), generated=False, mirrored=False)

    def fails_alike(result: Result) -> bool:
        return (result.verdict, cause(result)) == (failure.verdict, cause(failure))

    if control and control.attempt(as_job(original)).verdict is not Verdict.PASS:
        control = None  # TFLite lacks this type or shape, so it has no say.
    best, tried, deadline = original, {_identity(original)}, time.monotonic() + seconds
    candidates = _candidates(best)
    while len(tried) <= MOST_ATTEMPTS and time.monotonic() < deadline:
        if (candidate := next(candidates, None)) is None:
            break
        if (identity := _identity(candidate)) in tried:
            continue
        tried.add(identity)
        trial = as_job(candidate)
        if fails_alike(lane.attempt(trial)) and (
            control is None or control.attempt(trial).verdict is Verdict.PASS
        ):
            best, candidates = candidate, _candidates(candidate)
    if best is not original:
        [confirmed] = lane.judge([as_job(best)])
        if fails_alike(confirmed):
            return best, confirmed
    return original, failure


def _candidates(case: Case) -> Iterator[Case]:
    entry = registry()[case.operator]
    was_empty = _has_empty(case)
    for draft in smaller.drafts(case):
        try:
            candidate = replace(draft, outputs=entry.answers(draft))
        except Unsupported:
            continue
        if elements(candidate) <= elements(case) and _has_empty(candidate) == was_empty:
            yield candidate


def _has_empty(case: Case) -> bool:
    return any(tensor.data.size == 0 for tensor in (*case.operands, *case.outputs))


def _identity(case: Case) -> int:
    data = [(tensor.data.tobytes(), tensor.second is None) for tensor in case.operands]
    return hash((str(case), *data))
