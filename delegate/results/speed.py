"""What measured times mean: which differences are more than noise, and what to ship on."""

from collections.abc import Sequence

from delegate.backends.spec import DEFAULT, PLAIN, BackendSpec
from delegate.errors import InputError
from delegate.results.record import Record
from delegate.results.result import FAILURES, RIGHT, WHOLE, Result, StepTime, Timing

# Two runs differ by more than each one's own rounds do, as their memory is laid out otherwise.
_MARGIN = 1.05
# An application has these without asking, so they are the choice unless another is faster.
_PLAINEST_FIRST = (DEFAULT.name, PLAIN.name)


def is_slower(one: Timing, other: Timing) -> bool:
    """Beyond the noise."""
    return one.low_ms > other.high_ms * _MARGIN


def timed(record: Record) -> list[tuple[Result, Timing]]:
    has_wholes = any(operator == WHOLE for operator, _, _ in record.tally)
    return [(r, r.timing) for r in record if r.timing] if has_wholes else []


def title(result: Result, among: Sequence[tuple[Result, Timing]]) -> str:
    if not result.timing or {timing.threads for _, timing in among} == {1}:
        return result.backend
    return f"{result.backend}, {result.timing.threads} thread{'s' * (result.timing.threads > 1)}"


def pairs(before: Record, after: Record) -> list[tuple[str, Timing, Timing]]:
    """The name, and the times before and after, of what both have timed."""
    earlier = {(r.suite, r.backend, timing.threads): timing for r, timing in timed(before)}
    later = timed(after)
    return [
        (f"{result.suite} on {title(result, later)}", old, new)
        for result, new in later
        if (old := earlier.get((result.suite, result.backend, new.threads)))
    ]


def percent(before: Timing, after: Timing) -> float:
    return 100 * (after.median_ms / before.median_ms - 1)


def limit_slowdowns(records: Sequence[Record], most_percent: float) -> None:
    """Each is compared with the first. A limit with nothing to compare must not pass."""
    found = [pairs(records[0], record) for record in records[1:]]
    if not found or not all(found):
        raise InputError(
            "--max-slowdown needs reports from `profile` of the same model, backend and threads"
        )
    for record, own in zip(records[1:], found, strict=True):
        record.speed_problems = [
            f"{name} is {percent(old, new):.0f} % slower, which is over --max-slowdown"
            for name, old, new in own
            if is_slower(new, old) and percent(old, new) > most_percent
        ]


def declined(timing: Timing) -> list[tuple[StepTime, bool]]:
    """The steps left to TFLite, dearest first, and whether each splits the delegate's work."""
    places = [place for place, step in enumerate(timing.steps) if step.delegated]
    found = [
        (step, places[0] < place < places[-1])
        for place, step in enumerate(timing.steps if places else ())
        if not step.delegated
    ]
    return sorted(found, key=lambda pair: -pair[0].median_ms)


def emulation(record: Record) -> str:
    """What is emulated, among the parts that were timed."""
    on_gpu = any(BackendSpec(r.backend).on_gpu for r, _ in timed(record))
    parts = [part for part in record.environment.emulated if on_gpu or part != "gpu"]
    return " and ".join(part.upper() for part in parts)


def is_unfit(result: Result) -> bool:
    """Whether it rules its backend out. What fails on one count of threads rules out only that."""
    if result.scenario and result.timing:
        return False
    return result.verdict in FAILURES or (result.is_whole and result.verdict not in RIGHT)


def recommendation(record: Record) -> str:
    """One sentence."""
    if emulated := emulation(record):
        return f"No recommendation: with an emulated {emulated}, times mean nothing for hardware."
    everything = timed(record)
    unfit = {r.backend for r in record.notable() if is_unfit(r)}
    # A delegate that took no node is only `builtin` under another name.
    fit = [(r, t) for r, t in everything if r.backend not in unfit and r.is_own_work]
    if not fit:
        return "No recommendation: no backend was shown to get this model right."
    _, fastest = min(fit, key=lambda pair: pair[1].median_ms)
    result, timing = min((p for p in fit if not is_slower(p[1], fastest)), key=_plainness)
    others = sorted((p for p in fit if p[0] is not result), key=lambda pair: pair[1].median_ms)
    name = title(result, everything)
    if not others:
        return f"Ship on {name}: it is the only one shown to run this model and get it right."
    second, its_timing = title(others[0][0], everything), others[0][1]
    if is_slower(its_timing, timing):
        ratio = its_timing.median_ms / timing.median_ms
        return f"Ship on {name}: it is right, and {ratio:.1f} times as fast as the next, {second}."
    return f"Ship on {name}: it is right, and no other that is right is faster beyond the noise."


def _plainness(pair: tuple[Result, Timing]) -> tuple[int, int, float]:
    result, timing = pair
    rank = (*_PLAINEST_FIRST, result.backend).index(result.backend)
    return rank, timing.threads, timing.median_ms
