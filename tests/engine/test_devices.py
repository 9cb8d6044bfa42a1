"""Devices that only one process can open, that go away, hang or fill the disk."""

import itertools
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.sources.model.nets import Net
from tests.support import ROOT, addition, write_cases


def verdicts(run):
    return [result["verdict"] for result in run.results]


@pytest.mark.parametrize("flags", [[], ["-j", 2], ["--exclusive", "-j", 2]])
def test_a_wrong_answer_on_a_device_that_one_process_holds(cli, device, three_cases, flags):
    delegate = device(fault="wrong_value", elements=3, lock="lock")
    run = cli(three_cases, *delegate, *flags, "--save-failures", "saved", report=True)
    assert (run.status, verdicts(run)) == (1, ["pass", "wrong", "pass"])
    assert run.report["findings"][0]["saved_in"]
    assert ("as with --exclusive" in run.out) == ("--exclusive" not in flags)


def test_many_failures_on_such_a_device_are_all_confirmed(cli, device):
    arguments = ["sweep", "--operator", "ADD", "--id", "sweep/ADD/size=1?", "--quick", "-j", 2]
    run = cli(*arguments, "--id", "sweep/ADD/rank=?", *device(fault="drift", lock="l"), report=True)
    assert (run.status, run.verdicts()) == (1, {"wrong": 9})


def test_a_delegate_that_stops_loading_costs_no_result(cli, device, three_cases, tmp_path):
    delegate = device(fault="wrong_value", elements=3, loads="loads", most_loads=2)
    run = cli(three_cases, *delegate, "--write-baseline", "known", report=True)
    assert (run.status, verdicts(run)) == (2, ["pass", "wrong"])
    assert "not run again" in run.results[1]["detail"]
    assert "cannot open the device" in run.err
    assert run.report["environment"]["interrupted"]
    assert not (tmp_path / "known").exists()


def test_a_delegate_that_hangs_on_everything_stops_the_run(cli, faulty, tmp_path):
    cases = write_cases(tmp_path / "many.json", *[addition()] * 50)
    run = cli(cases, *faulty("hang"), "--timeout", 0.1, report=True)
    assert (run.status, verdicts(run)) == (1, ["timeout"] * 3)
    assert "external hangs on every case" in run.err


def test_hangs_on_some_cases_do_not(cli, faulty, tmp_path):
    cases = write_cases(tmp_path / "many.json", *[addition(3)] * 3, addition())
    run = cli(cases, *faulty("hang", elements=3), "--timeout", 1, report=True)
    assert verdicts(run) == ["timeout"] * 3 + ["pass"]


def start(*arguments, **keywords):
    command = [sys.executable, "-m", "delegate", *map(str, arguments)]
    return subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, **keywords)


def test_a_log_without_end_stays_small(device, three_cases):
    """Unbounded, it grows for as long as the time limit lasts, so it never shrinks."""
    process = start(three_cases, *device(when_applied="log", size=3), "--timeout", 1)
    sizes = {}
    while process.poll() is None:
        for file in Path(f"/proc/{process.pid}/fd").glob("*"):
            try:
                sizes.setdefault(file.stat().st_ino, []).append(file.stat().st_size)
            except OSError:
                continue
        time.sleep(0.005)
    out = process.communicate()[0]
    assert "still here" in out
    assert "2 pass, 1 timeout" in out
    log = max(sizes.values(), key=max)
    assert sum(later < earlier for earlier, later in itertools.pairwise(log)) > 3


def test_a_lava_signal_is_printed_as_its_result_is_known(faulty, three_cases):
    with start(three_cases, *faulty("hang", elements=3), "--lava") as process:
        assert process.stdout.readline().endswith("RESULT=pass>\n")
        assert process.poll() is None
        process.terminate()
        assert "<LAVA_SIGNAL_TESTCASE TEST_CASE_ID=external" not in process.stdout.read()


@pytest.mark.parametrize("command", ["sweep", "model"])
def test_a_full_temporary_folder_is_named(tmp_path, command):
    if subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("needs a mount namespace")
    net, small, report = Net(), tmp_path / "small", tmp_path / "report.json"
    net.node("NEG", [net.input([2**16])])
    arguments = ["--operator", "ADD"] if command == "sweep" else [net.save(tmp_path / "m.tflite")]
    small.mkdir()
    script = 'mount -t tmpfs -o size=64k none "$TMPDIR" && exec "$@"'
    tool = [sys.executable, "-m", "delegate", command, *arguments, "--backend", "builtin"]
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script, "sh", *tool, "--json", report],
        cwd=ROOT,
        env=os.environ | {"TMPDIR": str(small)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    assert f"temporary files in {small}: No space left on device" in done.stderr
    if command == "sweep":
        assert report.read_text().count('"verdict": ') >= 500


def test_a_cache_of_one_graph_is_not_passed_on(cli, faulty, three_cases):
    """The faulty delegate refuses any option that it does not know."""
    run = cli(three_cases, *faulty(cache_file="graph.bin", use_cache="true"), report=True)
    assert run.verdicts() == {"pass": 3}
    assert "left out of --delegate-options: cache_file, use_cache" in run.out
