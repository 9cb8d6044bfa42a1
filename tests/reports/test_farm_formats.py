"""JUnit and LAVA."""

import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st
from junitparser import JUnitXml

from delegate.reports import lava
from delegate.results.result import Verdict
from tests.reports.samples import junit_outcomes, lava_results, result, save
from tests.support import ROOT, addition, write_cases

PLAIN = {
    "pass": ("pass", "pass"),
    "fallback": ("skipped", "skip"),
    "wrong": ("failure", "fail"),
    "error": ("error", "fail"),
    "crash": ("error", "fail"),
    "timeout": ("error", "fail"),
    "flaky": ("failure", "fail"),
    "unsupported": ("skipped", "skip"),
    "skipped": ("skipped", "skip"),
}
KNOWN = "".join(f"{verdict},CpuAcc,{verdict}\n" for verdict in Verdict)
OPPOSITE = "pass,CpuAcc,wrong\n"


@pytest.mark.parametrize(
    ("flags", "baseline", "expected", "status"),
    [
        ([], None, PLAIN, 1),
        (["--require-delegation"], None, PLAIN | {"fallback": ("failure", "fail")}, 1),
        ([], KNOWN, dict.fromkeys(PLAIN, ("skipped", "skip")) | {"pass": ("pass", "pass")}, 0),
        (
            [],
            OPPOSITE,
            {
                v: ("error" if tag == "error" else "failure", "fail")
                for v, (tag, _) in PLAIN.items()
            },
            1,
        ),
    ],
    ids=["plain", "delegation required", "all known", "all changed"],
)
def test_how_each_verdict_is_shown(render, tmp_path, flags, baseline, expected, status):
    saved = save(tmp_path / "a.json", [result(verdict, verdict) for verdict in Verdict])
    if baseline:
        (tmp_path / "known.txt").write_text(baseline)
        flags = ["--baseline", "known.txt"]
    run = render(saved, "--junit", "a.xml", "--lava", *flags)
    junit, signals = junit_outcomes(tmp_path / "a.xml"), lava_results(run.out)
    assert {v: (junit["CpuAcc.ADD", v], signals[f"CpuAcc.{v}"]) for v in PLAIN} == expected
    assert run.status == status
    [suite] = JUnitXml.fromfile(str(tmp_path / "a.xml"))
    stated = (suite.tests, suite.failures, suite.errors, suite.skipped)
    suite.update_statistics()
    assert stated == (suite.tests, suite.failures, suite.errors, suite.skipped)


def test_junit_carries_the_evidence_and_tells_namesakes_apart(cli, faulty, tmp_path):
    cases = write_cases(tmp_path / "cases.json", addition(), addition())
    emulated = {"DELEGATE_CHECK_EMULATED_CPU": "QEMU"}
    run = cli(cases, *faulty("crash_invoke"), "--junit", "a.xml", report=True, env=emulated)
    assert len(junit_outcomes(tmp_path / "a.xml")) == 3  # The third says that nothing passed.
    root = ElementTree.parse(tmp_path / "a.xml")
    assert root.find(".//property[@name='emulated.cpu']").get("value") == "QEMU"
    error = root.find(".//error")
    assert error.get("type") == "crash"
    for field in ("detail", "signature", "command", "log"):
        assert run.results[0][field].strip() in error.text


@pytest.mark.parametrize(
    ("environment", "status"), [({"interrupted": True}, 130), ({"named": ["CpuAcc"]}, 1)]
)
def test_junit_is_not_green_when_the_run_fails_as_a_whole(render, tmp_path, environment, status):
    saved = save(tmp_path / "a.json", [result("a", "fallback")], **environment)
    assert render(saved, "--junit", "a.xml").status == status
    assert list(junit_outcomes(tmp_path / "a.xml").values()) == ["skipped", "error"]


def test_boards_keep_their_cases_apart(render, tmp_path):
    first = save(tmp_path / "a.json", [result("x")], board="rock 5")
    second = save(tmp_path / "b.json", [result("x", "wrong")], board="rock_5")
    run = render(first, second, "--junit", "a.xml", "--lava")
    assert list(lava_results(run.out).values()) == ["pass", "fail"]
    assert list(junit_outcomes(tmp_path / "a.xml").values()) == ["pass", "failure"]


@given(st.sets(st.tuples(st.text("a/", max_size=3), st.text("a/=.-_ é>", max_size=4))))
@example({("a", "x" * 300), ("a", "x" * 301), ("a/b", "c"), ("a", "b/c"), ("a", "b.c")})
def test_lava_names_stay_distinct(pairs):
    assert len({lava.case_name(*pair) for pair in pairs}) == len(pairs)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (
            "--backend builtin -tc ADD_FP32*",
            {"builtin.armnn.ADD_FP32": "pass", "exit-status": "pass"},
        ),
        ("--backend CpuAcc --delegate ./absent.so", {"exit-status": "fail"}),
    ],
)
def test_the_lava_definition_runs(tmp_path, arguments, expected):
    definition = yaml.safe_load((ROOT / "lava/delegate-check.yaml").read_text())
    assert definition["metadata"]["format"] == "Lava-Test Test Definition 1.0"
    stand_ins = {
        "delegate-check": f'exec "{sys.executable}" -m delegate "$@"',
        "lava-test-case": 'echo "<LAVA_SIGNAL_TESTCASE TEST_CASE_ID=$1 RESULT=$3>"',
        "ADD_FP32 is not a file to expand": "",
    }
    for name, body in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    paths = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        ["sh", "-exc", "\n".join(definition["run"]["steps"])],
        env=os.environ | paths | definition["params"] | {"ARGUMENTS": arguments},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    assert lava_results(done.stdout) == expected
