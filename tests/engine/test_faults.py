"""Each fault of the fault-injecting delegate is reported as what it is."""

import re
import shlex
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

import delegate
from delegate.backends.bench import Bench
from delegate.backends.execution import Execution, Placement
from delegate.backends.spec import BackendSpec
from delegate.sources.builtin import armnn_suites
from delegate.workers import worker
from tests.support import ROOT, addition, entry, suite, write_cases


@pytest.mark.parametrize(
    ("fault", "verdict", "fields", "words"),
    [
        ("decline", "fallback", {}, "declin"),
        ("wrong_value", "wrong", {}, "differs first at [2], expected 2.0"),
        ("write_nothing", "wrong", {"symptom": "output not written"}, "3 of 3"),
        ("drift", "wrong", {}, "actual 2.002"),
        ("raise_prepare", "error", {"stage": "prepare"}, "raised at prepare"),
        ("raise_invoke", "error", {"stage": "invoke"}, "raised at invoke"),
        ("crash_prepare", "crash", {"stage": "prepare", "signal": "SIGSEGV"}, "SIGSEGV"),
        ("crash_invoke", "crash", {"stage": "invoke", "signal": "SIGSEGV"}, "SIGSEGV"),
        ("hang", "timeout", {"stage": "invoke"}, "hung at invoke"),
        ("wrong_after_first", "flaky", {}, "first wrong"),
    ],
)
def test_a_fault_costs_exactly_its_own_case(
    cli, faulty, three_cases, fault, verdict, fields, words
):
    limit = ["--timeout", 2] if fault == "hang" else []
    run = cli(three_cases, *faulty(fault, elements=3), *limit, "-v", report=True)
    assert [result["verdict"] for result in run.results] == ["pass", verdict, "pass"]
    culprit = run.results[1]
    assert {name: culprit[name] for name in fields} == fields
    assert words in culprit["detail"]
    assert culprit["detail"] in run.out
    assert run.status == (verdict != "fallback")
    if verdict in ("fallback", "crash"):
        assert culprit["log"]
        assert not run.results[2].get("log")


def test_the_printed_command_runs_just_that_case(cli, faulty, three_cases):
    run = cli(three_cases, *faulty("wrong_value", elements=3), report=True)
    command = run.results[1]["command"]
    assert f"$ {command}" in run.out
    assert cli(*shlex.split(command)[1:], report=True).results == [run.results[1]]


def test_a_fallback_fails_on_request_or_when_nothing_else_passed(cli, faulty, three_cases):
    assert cli(three_cases, *faulty("decline", elements=3), "--require-delegation").status == 1
    everything = cli(three_cases, *faulty("decline"))
    assert everything.status == 1
    assert "passed no case" in everything.out


def test_a_crash_at_load_is_a_backend_that_cannot_be_loaded(cli, faulty, three_cases):
    run = cli(three_cases, *faulty("crash_load"))
    assert run.status == 2
    assert "died with SIGSEGV at load" in run.err


def test_a_hang_at_load_ends_too(faulty_library, monkeypatch):
    monkeypatch.setattr(worker, "LEAST_SECONDS", 0)
    options = {"fault": "hang_load"}
    with pytest.raises(delegate.InputError, match="hung at load"):
        delegate.run(
            [], backends="external", delegate=faulty_library, delegate_options=options, timeout=0.5
        )


@pytest.mark.parametrize(
    ("fault", "verdict"),
    [("crash_exit", "crash"), ("crash_destroy", "crash"), ("hang_destroy", "timeout")],
)
def test_a_failure_when_destroyed_is_a_result_that_a_baseline_can_list(
    cli, faulty, three_cases, fault, verdict
):
    arguments = [three_cases, *faulty(fault), "--timeout", 0.5]
    run = cli(*arguments, "--write-baseline", "known.txt", report=True)
    assert (run.status, run.verdicts()) == (1, {"pass": 3, verdict: 1})
    assert (run.results[-1]["id"], run.results[-1]["reason"]) == ("exit", "when_destroyed")
    assert cli(*arguments, "--baseline", "known.txt").status == 0


def test_what_tflite_aborts_on_is_not_the_delegates_fault(cli, faulty, tmp_path):
    unscaled = entry([1, 2], "int8")
    doomed = suite("ADD", [unscaled, unscaled], [entry([2, 4], "int8")], opset={"domain": "tflite"})
    path = write_cases(tmp_path / "cases.json", doomed, addition())
    run = cli(path, *faulty(), "--backend", "builtin", report=True)
    assert [result["verdict"] for result in run.results] == ["unsupported", "pass"] * 2
    assert "SIGABRT" in run.results[0]["detail"]


def test_an_invalid_case_never_reaches_the_delegate(cli, faulty, tmp_path):
    pair = entry([1, 2])
    path = write_cases(
        tmp_path / "cases.json",
        suite("Add", [pair, entry([1, 2, 3])], [pair]),
        suite("GatherND", [pair, entry([[2]], "int64")], [entry([1])]),
        suite("GatherND", [pair, entry([[-3]], "int64")], [entry([1])]),
        suite("Tile", [pair, entry([-1], "int64")], [pair]),
        suite("Tile", [pair, entry([2**40], "int64")], [pair]),
    )
    run = cli(path, *faulty("crash_prepare"), report=True)
    assert run.verdicts() == {"unsupported": 5}
    reasons = ["do not broadcast", "[2] is out of", "[-3] is out of", "negative", "over the limit"]
    for result, reason in zip(run.results, reasons, strict=True):
        assert reason in result["detail"]


def test_a_mirrored_case_is_also_compared_with_plain_tflite():
    job = next(armnn_suites.jobs("CpuRef"))

    def answering(off, **more):
        outputs = [[job.recipe().outputs[0].data + off]]
        return SimpleNamespace(ahead=0, run=lambda request: Execution(outputs=outputs, **more))

    plain, subject = answering(1, in_tflite=True), answering(0, placement=Placement.ALL)
    bench = Bench(BackendSpec("CpuRef"), plain, plain, plain, subject)
    assert job(bench).reason == "plain_is_off"
    assert replace(job, mirrored=False)(bench).verdict == "pass"


@pytest.mark.slow
def test_more_crashes_than_a_process_may_open_files(faulty):
    arguments = ["sweep", "--operator", "NEG", "--cases", 120, *faulty("crash_invoke")]
    command = ["prlimit", "--nofile=64", sys.executable, "-m", "delegate", *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")
    assert int(re.search(r"(\d+) crash", done.stdout.splitlines()[-1])[1]) > 64
