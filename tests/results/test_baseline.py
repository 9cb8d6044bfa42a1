import pytest

from delegate import InputError, Result, Verdict
from delegate.results.baseline import Baseline, render
from tests.support import addition, write_cases


def result(id, verdict, backend="CpuAcc"):
    return Result(id, "suite", "name", "ADD", backend, Verdict(verdict))


@pytest.mark.parametrize(
    ("before", "after", "status", "words"),
    [
        ("wrong_value", "wrong_value", 0, "as in the baseline"),
        ("none", "wrong_value", 1, "pass -> wrong"),
        ("wrong_value", "none", 1, "unexpected pass"),
        ("none", "decline", 1, "pass -> fallback"),
        ("wrong_value", "crash_invoke", 1, "wrong -> crash"),
    ],
)
def test_the_run_fails_exactly_when_a_verdict_differs(
    cli, faulty, tmp_path, before, after, status, words
):
    cases = write_cases(tmp_path / "cases.json", addition(2), addition(3))
    cli(cases, *faulty(before, elements=3), "--write-baseline", "known.txt")
    run = cli(cases, *faulty(after, elements=3), "--baseline", "known.txt")
    assert run.status == status
    assert words in run.out


def test_stale_lines_are_named(cli, tmp_path):
    (tmp_path / "known.txt").write_text("gone/case,builtin,wrong\nother/case,XNNPACK,wrong\n")
    run = cli("--backend", "builtin", "--baseline", "known.txt")
    assert run.status == 0
    assert "line 1: gone/case,builtin,wrong" in run.out
    assert "other/case" not in run.out


def test_a_backend_that_went_missing_fails_the_run(cli, tmp_path):
    cases = write_cases(tmp_path / "cases.json", addition())
    (tmp_path / "known.txt").write_text("cases/add_suite/case,CpuAcc,wrong\n")
    run = cli(cases, "--baseline", "known.txt")
    assert run.status == 1
    assert "CpuAcc is absent" in run.out


def test_a_baseline_as_people_save_it_reads_the_same(tmp_path):
    path = tmp_path / "known.txt"
    path.write_bytes(b'\xef\xbb\xbfID,Backend,Verdict\r\n\r\n "A/B" , cpuacc, WRONG,, # why\r\n')
    assert Baseline(path).expected(result("a/b", "pass")) == "wrong"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;CpuAcc;wrong", "line 1: expected id,backend,verdict"),
        ("# why\na,CpuAcc,broken", "line 2: unknown verdict 'broken'"),
        ("a,Npu,wrong", "line 1: unknown backend 'Npu'"),
        ("a,CpuAcc,wrong\na,CpuAcc,error", "line 2 contradicts line 1"),
    ],
)
def test_a_bad_line_is_named(tmp_path, text, message):
    path = tmp_path / "known.txt"
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        Baseline(path)


def test_writing_again_keeps_the_reasons_of_lines_that_still_hold(tmp_path):
    path = tmp_path / "known.txt"
    path.write_text(
        "# My board.\n\n# Zeros.\n# Two lines.\nb,CpuAcc,wrong\nd,CpuAcc,wrong\n\n"
        "# Fixed.\nc,CpuAcc,error\n"
    )
    results = [
        result("d", "wrong"),
        result("c", "pass"),
        result("b", "wrong"),
        result("a", "crash"),
    ]
    groups = "".join(render(results, Baseline(path))).split("\n\n")
    assert groups == [
        "# My board.",
        "a,CpuAcc,crash",
        "# Zeros.\n# Two lines.\nb,CpuAcc,wrong\nd,CpuAcc,wrong\n",
    ]


def test_a_file_that_is_no_baseline_is_not_overwritten(cli, tmp_path):
    cases = write_cases(tmp_path / "cases.json", addition())
    before = cases.read_bytes()
    assert cli("--write-baseline", cases).status == 2
    assert cases.read_bytes() == before
