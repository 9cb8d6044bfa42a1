"""The way of a test through a worker: write, expect, run, judge."""

from collections.abc import Sequence

from delegate.check.test import Expected, Test
from delegate.check.verdict import Outcome, judge
from delegate.engine import accumulated_error
from delegate.engine.runs import Runs
from delegate.errors import Unsupported
from delegate.result import Verdict
from delegate.runtime.session import Session


def run_test(test: Test, session: Session) -> tuple[Outcome, Sequence[Expected]]:
    """The outcome, and what the answer was held to. Raises Unsupported."""
    if test.obstacle:
        raise Unsupported(test.obstacle)
    runs = Runs(test, session)
    expected, account = runs.expected, ""
    outcome = judge(test, expected, runs.actual, runs.control())
    if outcome.difference and len(test.graph.nodes) > 1 and not test.case:
        try:
            expected, account = accumulated_error.allow_for(runs)
        except Unsupported as why:
            unjudged = Outcome(Verdict.UNSUPPORTED, str(why), deviation=outcome.deviation)
            return unjudged._replace(plan=outcome.plan), expected
        outcome = judge(test, expected, runs.actual)
    return outcome.remarking(account, runs.remark, test.remark), expected
