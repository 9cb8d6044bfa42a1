"""The finer rules of a baseline, without running a case."""

import itertools

from delegate import Verdict
from delegate.backends.environment import Environment
from delegate.results import status
from delegate.results.baseline.reader import Baseline
from delegate.results.record import Record
from tests.results.test_baseline import result, written


def read(folder, text):
    (folder / "known.txt").write_text(text)
    return Baseline(folder / "known.txt")


def test_each_verdict_is_written_and_any_other_is_a_change(tmp_path):
    for before, after in itertools.product(Verdict, repeat=2):
        baseline = read(tmp_path, written([result("a", before), result("a", after, "CpuRef")]))
        baseline.check(result("a", after))
        assert baseline.changes == [("a", "CpuAcc", before, after)] * (before is not after)


def test_only_lines_that_no_result_matched_are_stale(tmp_path):
    baseline = read(tmp_path, "A,CpuAcc,wrong\nb,CpuAcc,wrong\nb,CpuRef,wrong\n")
    baseline.check(result("a", "wrong"))
    assert list(map(str, baseline.stale(["CpuAcc"]))) == ["b,CpuAcc,wrong"]


def test_a_reason_stays_with_its_line_for_as_long_as_the_verdict_does(tmp_path):
    baseline = read(tmp_path, "a#1,CpuAcc,wrong # Zeros.\n\n# Raises.\nb,CpuAcc,error\n")
    text = written([result("a#1", "wrong"), result("b", "crash")], baseline)
    assert text.split("\n\n")[1:] == ["b,CpuAcc,crash", "# Zeros.\na#1,CpuAcc,wrong\n"]


def test_a_backend_that_a_baseline_does_not_cover_must_pass_all_that_it_knows(tmp_path):
    baseline = read(tmp_path, written([result("a", "pass")]))
    assert baseline.expected(result("graph/1", "wrong", "CpuRef")) == "pass"


def test_one_absent_backend_does_not_make_another_delegate_missing(tmp_path):
    baseline = read(tmp_path, written([result("a", "pass", "external")]))
    record = Record(Environment(delegate="a.so", absent={"GpuAcc": "why"}), baseline=baseline)
    assert status.problems(record) == []
    record.close()
