"""Pipes, closed streams and early signals."""

import json
import os
import subprocess
import sys

import pytest

from tests.support import ROOT

ONE_CASE = ["--backend", "builtin", "--id", "armnn/ADD_FP32"]
COMMAND = [sys.executable, "-m", "delegate"]


@pytest.mark.parametrize("arguments", [ONE_CASE, ["sweep", "-ltc"]], ids=["run", "listing"])
def test_a_reader_that_has_left_ends_the_command_quietly(tmp_path, arguments):
    reading, writing = os.pipe()
    os.close(reading)
    report = tmp_path / "a.json"
    done = subprocess.run(
        [*COMMAND, *arguments, "--json", report], cwd=ROOT, stdout=writing, stderr=subprocess.PIPE
    )
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")
    assert report.exists() == (arguments is ONE_CASE)


@pytest.mark.parametrize(
    ("redirection", "arguments", "status"),
    [
        ("<&- >&- 2>&-", ONE_CASE, 0),
        ("2>&-", ["--frobnicate"], 2),
        ("2>/dev/full", ["--frobnicate"], 2),
        (">/dev/full", ONE_CASE, 2),
    ],
)
def test_a_closed_or_full_stream_gives_the_true_status(tmp_path, redirection, arguments, status):
    report = tmp_path / "a.json"
    shell = ["sh", "-c", f'exec "$@" {redirection}', "sh"]
    done = subprocess.run(
        [*shell, *COMMAND, *arguments, "--json", report], cwd=ROOT, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (status, "")
    assert len(done.stderr.splitlines()) == (redirection == ">/dev/full")
    if arguments is ONE_CASE:
        assert [r["verdict"] for r in json.loads(report.read_text())["results"]] == ["pass"]


SIGNAL_AT_IMPORT = """
import signal, sys
module, number, disposition = sys.argv[1:4]
del sys.argv[1:4]
signal.signal(signal.SIGHUP, getattr(signal, disposition))
def hook(event, arguments):
    if event == "import" and arguments[0] == module:
        signal.raise_signal(getattr(signal, number))
sys.addaudithook(hook)
from delegate.cli import main
main()
"""


@pytest.mark.parametrize(
    ("module", "number", "hangup", "status"),
    [
        ("click", "SIGINT", "SIG_DFL", 130),
        ("numpy", "SIGINT", "SIG_DFL", 130),
        ("click", "SIGHUP", "SIG_DFL", 130),
        ("click", "SIGHUP", "SIG_IGN", 0),  # As under nohup.
    ],
)
def test_a_signal_at_start_up_ends_the_command_quietly(module, number, hangup, status):
    words = [sys.executable, "-c", SIGNAL_AT_IMPORT, module, number, hangup, *ONE_CASE]
    done = subprocess.run(words, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (status, "")


@pytest.mark.parametrize("arguments", [ONE_CASE, ["doctor", "--backend", "builtin"]], ids=str)
def test_a_huge_timeout_is_no_limit(cli, arguments):
    run = cli(*arguments, "--timeout", "1e308")
    assert (run.status, run.err) == (0, "")
