import io

import pytest

from delegate import InputError, Result, Verdict
from delegate.results.baseline import baseline_writer, case_sets
from delegate.results.baseline.reader import Baseline
from tests.reports import samples
from tests.support import addition, write_cases


def result(id, verdict, backend="CpuAcc", operator="ADD"):
    return Result(id, "suite", "name", operator, backend, Verdict(verdict))


def written(results, previous=None):
    file = io.StringIO()
    baseline_writer.write(file, results, previous)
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
    groups = written(results, Baseline(path)).split("\n\n")
    assert groups == [
        "# My board.\n# covers CpuAcc: case set 1",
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
        "# Mine.\n# covers CpuAcc: case set 1\n# covers builtin: case set 1\n\n# Why.\n"
        "armnn/ADD_FP32,CpuAcc,error\narmnn/SUB_FP32,builtin,wrong\nnet/3.add,builtin,crash\n"
    )


def test_an_absent_backend_changes_nothing_in_a_baseline_that_covers_it(known):
    text = written([result("a", "wrong"), result("b", "pass")])
    assert written([result("a", "skipped"), result("b", "skipped")], known(text)) == text


def test_an_absent_backend_is_not_covered(known):
    baseline = known(written([result("a", "skipped"), result("a", "pass", "builtin")]))
    assert baseline.covers == {"builtin": 2}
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


@pytest.mark.parametrize(
    ("id", "operator", "case_set"),
    [
        ("sweep/ADD", "ADD", 1),
        ("sweep/UNPACK/rank=1/seed=3", "UNPACK", 1),
        ("sweep/CONV_2D", "CONV_2D", 2),
        ("sweep/RANK/rank=1", "RANK", 2),
        ("armnn/Tile_Float32", "TILE", 1),
        ("armnn/MUL_FP32", "MUL", 2),
        ("requested/tile_1d/t_2", "TILE", 1),
        ("graph/17", "ADD", 2),
        ("graph/17/seed=3", "ADD", 2),
        ("net/3.conv_2d", "CONV_2D", 1),
        ("net/whole", "whole model", 1),
        ("net/subgraph1/3.add", "ADD", 2),
        ("net/whole/decode", "whole model", 2),
        # Users' files and models with unlucky names.
        ("sweep/conv/case", "CONV_2D", 1),
        ("armnn/conv/case", "CONV_2D", 1),
        ("armnn/3.add", "ADD", 1),
        ("graph/conv/case", "CONV_2D", 1),
        ("graph/3.add", "ADD", 1),
        ("graph/whole", "whole model", 1),
        ("cases/whole/numbers", "ADD", 1),
    ],
)
def test_the_set_that_a_case_came_with(id, operator, case_set):
    assert case_sets.of(result(id, "pass", operator=operator)) == case_set


def test_newer_cases_are_reported_and_count_once_the_baseline_is_written_again(cli, tmp_path):
    def report(conv, pool, *flags):
        verdicts = {"sweep/ADD": "wrong", "sweep/CONV_2D": conv, "sweep/MAX_POOL_2D": pool}
        samples.save(tmp_path / "a.json", [samples.result(*pair) for pair in verdicts.items()])
        return cli("report", "a.json", "--baseline", "known.txt", *flags)

    (tmp_path / "known.txt").write_text("sweep/ADD,CpuAcc,wrong\n")
    run = report("crash", "pass", "--junit", "a.xml", "--write-baseline", "known.txt")
    assert run.status == 0
    assert "so not judged: 1 pass, 1 crash\n    sweep/CONV_2D on CpuAcc: crash\n" in run.out
    assert run.out.endswith("(as in the baseline, but for new cases)\n")
    assert "crash (the case is newer than the baseline)" in (tmp_path / "a.xml").read_text()
    run = report("crash", "wrong")
    assert run.status == 1
    assert "1 change\n  sweep/MAX_POOL_2D on CpuAcc: pass -> wrong\n" in run.out


def test_a_backend_moves_to_the_later_set_only_with_a_run_that_had_its_cases(known):
    old = known("a,CpuAcc,wrong\na,CpuRef,wrong\n")
    results = [result("sweep/CONV_2D", "pass"), result("b", "pass"), result("b", "pass", "CpuRef")]
    again = known(written(results, old))
    assert again.covers == {"CpuAcc": 2, "CpuRef": 1}
    assert not again.is_new(result("graph/1", "wrong"))
    assert again.is_new(result("graph/1", "wrong", "CpuRef"))
    assert known(written([result("b", "pass")], again)).covers == again.covers


def test_a_line_for_a_newer_case_is_checked(known):
    baseline = known("sweep/CONV_2D,CpuAcc,wrong\n")
    baseline.check(result("sweep/CONV_2D", "pass"))
    assert list(map(str, baseline.changes)) == ["sweep/CONV_2D on CpuAcc: wrong -> pass"]
    assert not baseline.new


def test_what_a_baseline_covers_survives_a_spreadsheet(known):
    assert known('\ufeff"# Covers cpuacc: Case set 2",,\r\n').covers == {"CpuAcc": 2}
