"""How a run stands as a whole, so that every report agrees with the exit status."""

from delegate.backends.environment import Environment
from delegate.backends.spec import ANY_LIBRARY
from delegate.errors import ExitCode
from delegate.results.record import Record, fails_as_unjudged
from delegate.results.result import Result, Verdict

INTERRUPTED = "the run was interrupted, so some cases have no result"


def exit_code(*records: Record) -> ExitCode:
    """The status of every command that gives results, and of pytest. The worst board's."""
    if any(record.unwritten for record in records):
        return ExitCode.BAD_INPUT
    if any(record.environment.interrupted for record in records):
        return ExitCode.INTERRUPTED
    has_failed = any(record.failing or problems(record) for record in records)
    return ExitCode.FAILED if has_failed else ExitCode.OK


def word(record: Record) -> str:
    code = exit_code(record)
    return code.name if code in (ExitCode.OK, ExitCode.INTERRUPTED) else "FAILED"


def problems(record: Record) -> list[str]:
    """What fails the run although no one result does."""
    if record.repair and record.repair.problem:
        return [record.repair.problem]
    if record.repair and record.repair.edits:  # They may rightly leave a backend nothing to pass.
        return []
    idle = _idle_backends(record) or _nothing_checked(record)
    return record.missing_shards + record.speed_problems + idle + _disagreements(record)


def _disagreements(record: Record) -> list[str]:
    if record.min_agreement is None:
        return []
    pairs = dict.fromkeys((r.suite, r.backend) for r in record.wholes)
    found = {pair: disagreement(record, *pair) for pair in pairs}
    if not found and not record.environment.shard:
        return ["--min-agreement needs the result of a whole model"]
    return [f"{model} on {backend}: {why}" for (model, backend), why in found.items() if why]


def disagreement(record: Record, model: str, backend: str) -> str:
    """Why it does not meet --min-agreement, if it does not. What was not measured does not."""
    if (least := record.min_agreement) is None:
        return ""
    own = [r for r in record.wholes if (r.suite, r.backend) == (model, backend)]
    if not (found := [r.agreement for r in own if r.agreement]):
        return "--min-agreement has no classes, objects, pixels or tokens of it to compare"
    if not (real := [each for each in found if each.count and not each.seeded]):
        return "--min-agreement needs real inputs with something in them: give --input"
    if (worst := min(real, key=lambda each: each.share)).share >= least:
        return ""
    same = round(worst.share * worst.count)
    return f"{same:,} of {worst.count:,} {worst.kind} agree, under --min-agreement {least:g}"


def _nothing_checked(record: Record) -> list[str]:
    """A shard may happen to get only such cases, and a baseline may list them."""
    verdicts = {verdict for _, _, verdict in record.tally}
    is_idle = verdicts and verdicts <= {Verdict.UNSUPPORTED, Verdict.SKIPPED}
    is_expected = record.environment.shard or record.baseline
    return ["nothing could be checked"] if is_idle and not is_expected else []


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
    idle = [
        f"{name} was asked for by name and passed no case"
        for name in record.environment.named
        if name in ran and name not in record.working
    ]
    tried = ran.intersection(record.environment.of_named_delegate) - {*record.environment.absent}
    if tried and not idle and record.working.isdisjoint(tried):
        return [f"{record.environment.delegate} was asked for by name and passed no case"]
    return idle


def _absent(facts: Environment) -> list[str]:
    # With no library at all, a run looks for Arm NN's backends and never for `external`.
    no_library = facts.absent and not facts.delegate
    return list(dict.fromkeys([*facts.absent, *([ANY_LIBRARY.name] if no_library else [])]))


def partial(record: Record) -> str:
    shard = record.environment.shard
    return shard and f"this is not a whole run: it holds only shard {shard}"


def remark(record: Record, result: Result) -> str:
    """What the baseline or --require-delegation makes of a result, if anything."""
    if not record.baseline:
        if result.verdict is Verdict.FALLBACK and record.require_delegation:
            return "delegation is required"
        return "a whole model must be judged" if fails_as_unjudged(result) else ""
    expected = record.baseline.expected(result)
    if expected is not result.verdict:
        return f"the baseline expects {expected}"
    return "" if expected is Verdict.PASS else "known from the baseline"
