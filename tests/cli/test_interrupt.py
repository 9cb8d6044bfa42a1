import json
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support import ROOT, addition, write_cases


def descendants(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for task in tasks for child in task.read_text().split()]
    return [each for child in children for each in (child, *descendants(child))]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


def all_end(pids):
    deadline = time.monotonic() + 30
    while any(map(is_running, pids)) and time.monotonic() < deadline:
        time.sleep(0.01)
    return not any(map(is_running, pids))


@pytest.fixture
def hung(faulty, tmp_path):
    """A run that hangs in its second case: its process, terminal, report and baseline."""
    cases = write_cases(tmp_path / "cases.json", addition(2), addition(3), addition(4))
    report, baseline = tmp_path / "report.json", tmp_path / "known.txt"
    arguments = [cases, *faulty("hang", elements=3), "--json", report, "--write-baseline", baseline]
    screen, terminal = pty.openpty()
    process = subprocess.Popen(
        [sys.executable, "-m", "delegate", *arguments],
        cwd=ROOT,
        stdout=terminal,
        stderr=terminal,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # Undoes nohup.
    )
    os.close(terminal)
    shown = b""
    while b"1/3 external" not in shown:  # The progress line says that the second case has begun.
        shown += os.read(screen, 4096)
    yield process, screen, report, baseline
    process.kill()
    process.wait()
    os.close(screen)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=str)
def test_stopping_a_hung_run_leaves_a_partial_report_and_no_process(hung, stop):
    process, _, report, baseline = hung
    started = descendants(process.pid)
    while process.poll() is None and not report.exists():  # `timeout` sends more than one.
        process.send_signal(stop)
        time.sleep(0.001)
    status = process.wait(60)
    assert started
    assert all_end(started)
    assert not baseline.exists()
    if stop != signal.SIGKILL:
        document = json.loads(report.read_text())
        assert (status, document["environment"]["interrupted"]) == (130, True)
        assert [result["verdict"] for result in document["results"]] == ["pass"]


def test_a_terminal_that_hangs_up_leaves_a_partial_report_and_no_process(hung):
    process, screen, report, _ = hung
    started = descendants(process.pid)
    with open(os.devnull) as nowhere:
        os.dup2(nowhere.fileno(), screen)  # Closes the terminal, so that every write to it fails.
    process.send_signal(signal.SIGHUP)
    assert process.wait(60) == 130
    document = json.loads(report.read_text())
    assert document["environment"]["interrupted"]
    assert [result["verdict"] for result in document["results"]] == ["pass"]
    assert all_end(started)


def test_losing_the_fork_server_keeps_the_results_so_far(hung):
    process, screen, report, _ = hung
    started = descendants(process.pid)
    os.killpg(started[0], signal.SIGKILL)
    assert process.wait(60) == 2
    shown = os.read(screen, 65536)
    assert b"the process that starts workers ended with SIGKILL" in shown
    assert b"Traceback" not in shown
    assert [result["verdict"] for result in json.loads(report.read_text())["results"]] == ["pass"]
    assert all_end(started)


def test_a_killed_run_of_a_model_leaves_no_scratch_file(faulty, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    words = ["model", ROOT / "tests/released/saved/net.tflite", *faulty("hang", operator=28)]
    with subprocess.Popen(
        [sys.executable, "-m", "delegate", *words, "--lava", "--id", "net/?.*"],
        cwd=ROOT,
        env=os.environ | {"TMPDIR": str(scratch)},
        stdout=subprocess.PIPE,
    ) as process:
        assert b"RESULT=pass" in process.stdout.readline()  # The next node hangs.
        started = descendants(process.pid)
        process.kill()
    assert all_end(started)
    assert list(scratch.iterdir()) == []
