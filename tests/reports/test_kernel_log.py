"""LAVA's `lava-signal: kmsg`. A file stands in for the kernel log."""

import pytest

from delegate.reports import lava

SIGNALS = [f"<LAVA_SIGNAL_TESTCASE TEST_CASE_ID={name} RESULT=pass>\n" for name in "ab"]


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setenv("DELEGATE_CHECK_KERNEL_LOG", str(tmp_path / "kmsg"))
    monkeypatch.setenv("KMSG", "true")
    return tmp_path / "kmsg"


def test_signals_go_to_the_kernel_log_alone(cli, log):
    log.touch()
    run = cli("--backend", "builtin", "--id", "armnn/ADD_FP32", "--lava")
    signal = "<LAVA_SIGNAL_TESTCASE TEST_CASE_ID=builtin.armnn.ADD_FP32 RESULT=pass>"
    assert log.read_text() == f"<0>{signal}\n"
    assert "LAVA_SIGNAL" not in run.out


def test_an_empty_variable_does_not_ask(log, monkeypatch, capsys):
    log.touch()
    monkeypatch.setenv("KMSG", "")
    lava.send(SIGNALS)
    assert (log.read_text(), capsys.readouterr().out) == ("", "".join(SIGNALS))


def test_no_signal_is_lost_without_a_kernel_log(log, capsys):
    lava.send(SIGNALS)
    out, err = capsys.readouterr()
    assert (out, err.count("go to stdout")) == ("".join(SIGNALS), 1)
    assert not log.exists()
