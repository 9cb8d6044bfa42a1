"""From a run's results to its exit status, with no process and no runtime."""

from dataclasses import replace
from pathlib import Path

import pytest

from delegate.backends.environment import Environment
from delegate.results import status
from delegate.results.baseline.reader import Baseline
from delegate.results.record import Record
from delegate.results.result import WHOLE, Agreement, Edit, Repair, Result, Verdict


def result(verdict, backend="CpuAcc", **more):
    return replace(Result("m/a", "m", "a", "ADD", backend, Verdict(verdict)), **more)


def whole(verdict="pass", share=None, **more):
    agreement = None if share is None else replace(Agreement("classes", share, 10), **more)
    return result(verdict, operator=WHOLE, agreement=agreement)


PASS, FALLBACK, UNSUPPORTED = map(result, ("pass", "fallback", "unsupported"))
ON_BUILTIN = result("pass", "builtin")
EDITED = Repair("m", "out", edits=[Edit(0, (0,), ("ADD",), "CpuAcc", Verdict.WRONG, "")])
LIBRARY = {"of_named_delegate": ["CpuAcc", "CpuRef"], "delegate": "lib.so"}


@pytest.fixture
def record_of(tmp_path):
    records = []

    def make(results, known=None, **facts):
        (tmp_path / "known.txt").write_text(known or "")
        own = {name: facts.pop(name) for name in list(facts) if not hasattr(Environment(), name)}
        baseline = None if known is None else Baseline(tmp_path / "known.txt")
        records.append(record := Record(Environment(**facts), baseline=baseline))
        vars(record).update(own)
        for each in results:
            record.add(each)
        return record

    yield make
    for record in records:
        record.close()


@pytest.mark.parametrize(
    ("results", "facts", "code"),
    [
        ([PASS, FALLBACK, UNSUPPORTED], {}, 0),
        ([], {}, 0),
        *(([PASS, result(v)], {}, 1) for v in ("wrong", "error", "crash", "timeout", "flaky")),
        ([PASS, FALLBACK], {"require_delegation": True}, 1),
        ([PASS, whole("unsupported")], {}, 1),
        ([UNSUPPORTED], {}, 1),
        ([result("skipped")], {}, 1),
        ([UNSUPPORTED], {"shard": "1/2"}, 0),
        ([UNSUPPORTED], {"known": "m/a,CpuAcc,unsupported"}, 0),
        ([result("wrong")], {"known": "m/a,CpuAcc,wrong"}, 0),
        ([result("wrong")], {"known": ""}, 1),
        ([PASS], {"known": "m/a,CpuAcc,wrong"}, 1),
        ([ON_BUILTIN], {"known": "# covers CpuAcc", "absent": {"CpuAcc": ""}}, 1),
        ([ON_BUILTIN], {"known": "# covers external", "absent": {"CpuAcc": ""}}, 1),
        (
            [ON_BUILTIN],
            {"known": "# covers external", "absent": {"CpuAcc": ""}, "delegate": "a"},
            0,
        ),
        ([ON_BUILTIN], {"known": "# covers builtin", "absent": {"CpuAcc": ""}}, 0),
        ([ON_BUILTIN, FALLBACK], {"named": ["CpuAcc"]}, 1),
        ([ON_BUILTIN, PASS], {"named": ["CpuAcc", "GpuAcc"]}, 0),
        ([ON_BUILTIN, FALLBACK], LIBRARY, 1),
        ([FALLBACK, result("pass", "CpuRef")], LIBRARY, 0),
        ([ON_BUILTIN], LIBRARY, 0),
        ([PASS], {"interrupted": True}, 130),
        ([PASS], {"interrupted": True, "unwritten": [Path("a")]}, 2),
        ([PASS], {"missing_shards": ["2/2"]}, 1),
        ([PASS], {"speed_problems": ["slower"]}, 1),
        ([PASS], {"repair": Repair("m", problem="no cure")}, 1),
        ([FALLBACK], {"repair": EDITED, "named": ["CpuAcc"]}, 0),
        ([FALLBACK], {"repair": Repair("m", "out"), "named": ["CpuAcc"]}, 1),
        ([whole(share=0.9)], {"min_agreement": 0.9}, 0),
        ([whole(share=0.8), whole(share=1)], {"min_agreement": 0.9}, 1),
        ([whole(share=1, seeded=True)], {"min_agreement": 0.9}, 1),
        ([whole(share=1, count=0)], {"min_agreement": 0.9}, 1),
        ([whole()], {"min_agreement": 0}, 1),
        ([PASS], {"min_agreement": 0}, 1),
        ([PASS], {"min_agreement": 0, "shard": "1/2"}, 0),
    ],
)
def test_the_status(record_of, results, facts, code):
    assert status.exit_code(record_of(results, **facts)) == code


def test_the_worst_board_decides(record_of):
    assert status.exit_code(record_of([PASS]), record_of([result("wrong")])) == 1
