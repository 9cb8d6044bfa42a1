import io

import pytest

from delegate import InputError, Result, Verdict
from delegate.results.baseline import baseline_writer
from delegate.results.baseline.reader import Baseline
from tests.reports import samples
from tests.support import addition, write_cases


def result(id, verdict, backend="CpuAcc", operator="ADD"):
    return Result(id, "suite", "name", operator, backend, Verdict(verdict))


def written(results, previous=None):
    file = io.StringIO()
    baseline_writer.write(file, results, previous, {})
    return file.getvalue()


@pytest.fixture
def known(tmp_path):
    """Reads a baseline from its text."""

    def read(text):
        (tmp_path / "known.txt").write_text(text)
        return Baseline(tmp_path / "known.txt")

    return read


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
    cases = write_cases(tmp_path / "cases.json", addition())
    run = cli(cases, "--backend", "builtin", "--baseline", "known.txt")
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
        ("a,Quantum,wrong", "line 1: unknown backend 'Quantum'"),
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
    groups = written(results, Baseline(path)).split("\n\n")
    assert groups == [
        "# My board.\n# covers CpuAcc",
        "a,CpuAcc,crash",
        "# Zeros.\n# Two lines.\nb,CpuAcc,wrong\nd,CpuAcc,wrong\n",
    ]


def test_a_file_that_is_no_baseline_is_not_overwritten(cli, tmp_path):
    cases = write_cases(tmp_path / "cases.json", addition())
    before = cases.read_bytes()
    assert cli("--write-baseline", cases).status == 2
    assert cases.read_bytes() == before


def test_writing_again_keeps_the_lines_of_cases_that_were_not_run(cli, tmp_path):
    path = tmp_path / "known.txt"
    path.write_text(
        "# Mine.\n\n# Why.\narmnn/ADD_FP32,builtin,wrong\narmnn/SUB_FP32,builtin,wrong\n"
        "armnn/ADD_FP32,CpuAcc,error\nnet/3.add,builtin,crash\n"
    )
    run = cli("--backend", "builtin", "--id", "armnn/ADD_FP32", "--write-baseline", path)
    assert (run.status, run.err) == (0, f"{path}: kept 3 lines of cases that were not run\n")
    assert path.read_text() == (
        "# Mine.\n# covers CpuAcc\n# covers builtin\n\n# Why.\n"
        "armnn/ADD_FP32,CpuAcc,error\narmnn/SUB_FP32,builtin,wrong\nnet/3.add,builtin,crash\n"
    )


def test_an_absent_backend_changes_nothing_in_a_baseline_that_covers_it(known):
    text = written([result("a", "wrong"), result("b", "pass")])
    assert written([result("a", "skipped"), result("b", "skipped")], known(text)) == text


def test_an_absent_backend_is_not_covered(known):
    baseline = known(written([result("a", "skipped"), result("a", "pass", "builtin")]))
    assert baseline.covers == {"builtin"}
    assert baseline.expected(result("a", "pass")) == "skipped"


@pytest.mark.parametrize("backend", ["CpuRef", "external"])
def test_a_backend_that_passed_everything_and_went_missing_fails_the_run(
    cli, known, tmp_path, backend
):
    known(written([result("cases/add_suite/case", "pass", backend)]))
    cases = write_cases(tmp_path / "cases.json", addition())
    run = cli(cases, "--baseline", "known.txt", "-sce=XNNPACK")
    assert run.status == 1
    assert f"{backend} is absent" in run.out


def test_a_baseline_keeps_its_lines_beyond_the_five_thousandth(known):
    results = [result(f"case/{n * 7919 % 12_345}", "fallback") for n in range(12_345)]
    text = written(results * 2)
    assert text.split("\n\n")[1].splitlines() == sorted(f"{r.id},CpuAcc,fallback" for r in results)
    baseline = known(text)
    assert {baseline.expected(result(r.id, "pass")) for r in results} == {"fallback"}
    assert written([], baseline) == text


@pytest.mark.parametrize("text", ["", "# covers CpuAcc: case set 1\n", "a,CpuAcc,wrong\n"])
@pytest.mark.parametrize(
    "id", ["sweep/CONV_2D", "graph/17", "net/subgraph1/3.add", "armnn/MUL_FP32"]
)
def test_every_failure_that_is_not_listed_fails(cli, tmp_path, text, id):
    (tmp_path / "known.txt").write_text(text)
    samples.save(tmp_path / "a.json", [samples.result(id, "crash")])
    run = cli("report", "a.json", "--baseline", "known.txt")
    assert run.status == 1
    assert f"{id} on CpuAcc: pass -> crash" in run.out


def test_what_a_baseline_covers_survives_a_spreadsheet(known):
    assert known('\ufeff"# Covers cpuacc: Case set 2",,\r\n').covers == {"CpuAcc"}
