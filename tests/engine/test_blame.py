"""A verdict blames the delegate for what it did, and for nothing else."""

import functools
import os
import signal
from dataclasses import replace

import pytest

from delegate.backends import choice as backends
from delegate.engine.run.runner import Runner
from delegate.engine.run.start import fork_server
from delegate.engine.run.warm_up import smallest_job
from delegate.errors import InternalError
from tests.sources.model.nets import Net
from tests.support import entry, suite, write_cases


@pytest.mark.parametrize(
    ("recipe", "words"),
    [
        (functools.partial(bytearray, 2**62), "itself ran out of memory"),
        (functools.partial(int, "four"), "ValueError: invalid literal"),
        (functools.partial(signal.raise_signal, signal.SIGKILL), "own code, the process died"),
    ],
)
def test_a_failure_of_our_own_code_is_no_verdict(faulty_library, recipe, words):
    choice = backends.choose(["external"], str(faulty_library), {})
    jobs, found = [smallest_job(), replace(smallest_job(), recipe=recipe)], []
    with Runner(fork_server(None), choice, workers=1, timeout=60) as runner:
        runner.load(["external"])
        with pytest.raises(InternalError, match=words):
            found.extend(runner.results("external", jobs))
    assert [result.verdict for result in found] == ["pass"]


@pytest.mark.parametrize(
    "function",
    ["delegate.engine.run.job.decide", "delegate.results.record.Record.group_findings"],
)
def test_an_internal_error_says_so_with_status_2(cli, three_cases, tmp_path, function):
    """The one is called in a worker, and the other in the main process."""
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(
        "from unittest import mock\n"
        "import delegate.engine.run.warm_up\n"
        "delegate.engine.run.warm_up.warm_up = lambda runtime: 'no warm-up'\n"
        f"mock.patch({function!r}, side_effect=KeyError('planted')).start()\n"
    )
    path = os.pathsep.join([str(tmp_path / "site"), os.getcwd()])
    run = cli(three_cases, "--backend", "builtin", env={"PYTHONPATH": path})
    assert run.status == 2
    assert "internal error, which says nothing of the delegate: KeyError: 'planted'" in run.err
    assert "OK" not in run.out


def test_a_segfault_stays_a_crash_where_tflite_only_raises(cli, device, tmp_path):
    pair = entry([1, 2])
    mismatched = suite("COS", [pair, pair], [pair], opset={"domain": "tflite"})
    path = write_cases(tmp_path / "cases.json", mismatched)
    run = cli(path, *device(when_applied="crash"), "--backend", "builtin", report=True)
    assert [(r["verdict"], r["stage"]) for r in run.results] == [
        ("crash", "prepare"),
        ("unsupported", "prepare"),
    ]


def test_a_models_name_need_not_be_utf_8(cli, faulty, tmp_path):
    net = Net()
    net.node("TANH", [net.node("NEG", [net.input([4])])])
    model = net.save(tmp_path / os.fsdecode(b"caf\xe9.tflite"))
    run = cli("model", model, *faulty("wrong_value", after=59), report=True)
    assert (run.status, [r["verdict"] for r in run.results]) == (1, ["pass", "pass", "wrong"])
