"""A run that is killed goes on where it stopped."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from tests.support import ROOT, addition, write_cases

SWEEP = ["sweep", "--operator", "ADD,TILE,NEG", "--cases", 2500]


def start(folder, *arguments):
    """In a process group of its own, whose id is in the file `group`."""
    command = [sys.executable, "-m", "delegate", *map(str, arguments), "--journal", "journal"]
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
    process = subprocess.Popen(
        command, cwd=folder, env=env, stdout=subprocess.DEVNULL, start_new_session=True
    )
    (folder / "group").write_text(str(process.pid))
    return process


def results_in(journal):
    return journal.read_bytes().count(b'{"result"') if journal.exists() else 0


def test_three_kills_give_the_reports_of_an_unbroken_run(cli, device, tmp_path):
    arguments = [*SWEEP, *device(fault="wrong_value", elements=7, applied="applied"), "-j", 2]
    unbroken, applied = cli(*arguments, report=True), tmp_path / "applied"
    once = applied.stat().st_size
    applied.unlink()
    for count in (1, 700, 1500):
        process = start(tmp_path, *arguments)
        while results_in(tmp_path / "journal") < count and process.poll() is None:
            time.sleep(0.005)
        os.killpg(process.pid, signal.SIGKILL)
        assert process.wait() == -signal.SIGKILL
    with (tmp_path / "journal").open("ab") as journal:
        journal.write(b'{"result": {"id": "sweep/AD')
    assert cli("report", "journal").status == 130
    resumed = cli(*arguments, "--journal", "journal", report=True)
    assert (resumed.status, resumed.results) == (unbroken.status, unbroken.results)
    assert results_in(tmp_path / "journal") == 2500
    assert applied.stat().st_size - once < 1000
    rendered = cli("report", "journal", report=True)
    assert sorted(map(json.dumps, rendered.results)) == sorted(map(json.dumps, unbroken.results))
    assert rendered.status == unbroken.status


@pytest.mark.parametrize("workers", [1, 2])
def test_a_case_that_resets_the_board_twice_is_a_crash(cli, device, three_cases, tmp_path, workers):
    arguments = [three_cases, *device(when_applied="reset", group="group", size=3), "-j", workers]
    arguments += ["--save-failures", "saved"]
    assert [start(tmp_path, *arguments).wait() for _ in range(2)] == [-signal.SIGKILL] * 2
    (tmp_path / "group").unlink()
    run = cli(*arguments, "--journal", "journal", report=True)
    assert (run.status, [r["verdict"] for r in run.results]) == (1, ["pass", "crash", "pass"])
    assert "ended the whole run twice" in run.results[1]["detail"]


def test_a_reset_while_shrinking_does_not_come_back(cli, device, tmp_path):
    cases = write_cases(tmp_path / "one.json", addition(5))
    delegate = device(fault="wrong_value", when_applied="reset", group="group", size=1)
    arguments = [cases, *delegate, "--save-failures", "saved"]
    assert start(tmp_path, *arguments).wait() == -signal.SIGKILL
    (tmp_path / "group").unlink()
    run = cli(*arguments, "--journal", "journal", report=True)
    assert (run.status, run.verdicts()) == (1, {"wrong": 1})
    assert "neither shrunk nor saved" in run.out


def test_being_asked_to_stop_blames_no_case(cli, faulty, three_cases, tmp_path):
    arguments, journal = [three_cases, *faulty("hang", elements=3)], tmp_path / "journal"
    for attempt in (1, 2, 3):
        process = start(tmp_path, *arguments)
        running = b'"running": ["external", "three/add_suite/case.2"]'
        while not journal.exists() or journal.read_bytes().count(running) < attempt:
            assert process.poll() is None
            time.sleep(0.01)
        assert "another run is using it" in cli(*arguments, "--journal", journal).err
        process.terminate()
        assert process.wait() == 130


def test_the_journal_of_another_run_is_refused_and_left(cli, faulty, three_cases, tmp_path):
    library = shutil.copy(faulty()[3], tmp_path)
    arguments = [three_cases, "--backend", "external", "--delegate", library]
    assert cli(*arguments, "--journal", "journal").status == 0
    before = (tmp_path / "journal").read_bytes().rpartition(b'{"finished"')[0]
    (tmp_path / "journal").write_bytes(before)

    def refusal(*more):
        run = cli(*arguments, *more, "--journal", "journal")
        assert (run.status, (tmp_path / "journal").read_bytes()) == (2, before)
        return run.err

    assert "--shard was 1 1, and is now 1 2" in refusal("--shard", "1/2")
    other_board = cli(*arguments, "--journal", "journal", env={"DELEGATE_CHECK_BOARD": "other"})
    assert (other_board.status, "the board was" in other_board.err) == (2, True)
    with open(library, "ab") as file:
        file.write(b"\0")
    assert f"the digest of {library}" in refusal()
    shutil.copy(faulty()[3], tmp_path)
    write_cases(three_cases, addition(9))
    assert f"the digest of {three_cases}" in refusal()
    before = before.replace(b'"the runtime version": "', b'"the runtime version": "0')
    (tmp_path / "journal").write_bytes(before)
    assert "the runtime version was 0" in refusal()
    (tmp_path / "journal").write_bytes(before := b"my notes")
    assert "it is not a journal" in refusal()


def test_a_finished_journal_is_kept_aside_and_everything_runs_again(
    cli, device, three_cases, tmp_path
):
    arguments = [three_cases, *device(applied="applied"), "--journal", "j"]
    assert cli(*arguments).status == 0
    first, applied = (tmp_path / "j").read_bytes(), (tmp_path / "applied").stat().st_size
    assert "is kept as j.1" in cli(*arguments).out
    assert (tmp_path / "j.1").read_bytes() == first
    assert (tmp_path / "applied").stat().st_size == 2 * applied
