"""How a run stands as a whole, so that every report agrees with the exit status."""

from delegate.backends.choice import EXTERNAL
from delegate.backends.environment import Environment
from delegate.results.record import Record
from delegate.results.result import Result, Verdict

INTERRUPTED = "the run was interrupted, so some cases have no result"
NEW = "the case is newer than the baseline"


def problems(record: Record) -> list[str]:
    """What fails the run although no one result does."""
    if record.repair:  # It may rightly leave a backend nothing to pass.
        return [record.repair.problem] if record.repair.problem else []
    idle = _idle_backends(record) or _nothing_checked(record)
    return record.missing_shards + record.speed_problems + idle


def _nothing_checked(record: Record) -> list[str]:
    """A shard may happen to get only such cases."""
    verdicts = {verdict for _, _, verdict in record.tally}
    is_idle = verdicts and verdicts <= {Verdict.UNSUPPORTED, Verdict.SKIPPED}
    return ["nothing could be checked"] if is_idle and not record.environment.shard else []


def lacks_results(record: Record) -> bool:
    """Whether cases that should have run have no result, so that the rest may look green."""
    is_short = record.missing_shards or (record.baseline and _idle_backends(record))
    return bool(is_short) or record.environment.interrupted


def _idle_backends(record: Record) -> list[str]:
    if record.baseline:
        return [
            f"{name} is absent, and the baseline has results for it"
            for name in _absent(record.environment)
            if name in record.baseline.covers
        ]
    ran = {backend for _, backend, _ in record.tally}
    return [
        f"{name} was asked for by name and passed no case"
        for name in record.environment.named
        if name in ran and not record.count(Verdict.PASS, name)
    ]


def _absent(facts: Environment) -> list[str]:
    # With no library at all, a run looks for Arm NN's backends and never for `external`.
    no_library = facts.absent and not facts.delegate
    return list(dict.fromkeys([*facts.absent, *([EXTERNAL] if no_library else [])]))


def has_failed(record: Record) -> bool:
    if problems(record):
        return True
    if record.baseline:
        return bool(record.baseline.changes)
    return any(verdict.fails(record.require_delegation) for _, _, verdict in +record.tally)


def partial(record: Record) -> str:
    shard = record.environment.shard
    return shard and f"this is not a whole run: it holds only shard {shard}"


def remark(record: Record, result: Result) -> str:
    """What the baseline or --require-delegation makes of a result, if anything."""
    if not record.baseline:
        required = result.verdict is Verdict.FALLBACK and record.require_delegation
        return "delegation is required" if required else ""
    if record.baseline.is_new(result):
        return "" if result.verdict is Verdict.PASS else NEW
    expected = record.baseline.expected(result)
    if expected is not result.verdict:
        return f"the baseline expects {expected}"
    return "" if expected is Verdict.PASS else "known from the baseline"
