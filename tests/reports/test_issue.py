"""A reproducer's ISSUE.md and its script, as a vendor gets them."""

import json
import os
from dataclasses import replace

import numpy as np
import pytest

from delegate.backends.environment import Environment
from delegate.backends.spec import BackendSpec
from delegate.engine.make import make
from delegate.reports import issue
from delegate.results.result import Result, Verdict
from delegate.sources.generated import sweep
from tests.sources.model.nets import reproduce
from tests.support import entry, suite, write_cases

RESULT = Result("id", "suite", "name", "ADD", "CpuAcc", Verdict.CRASH, "it died")
HOSTILE = "EVIL `` ``` ````\n```\n# EVIL <img src=x> [EVIL](http://x) @EVIL *EVIL*\r~~~\x1b[2J`"


def rendered(result=RESULT, library="/opt/libarmnnDelegate.so", options=(), **facts):
    test = make(sweep.job_for("sweep/ADD").recipe())
    backend = BackendSpec("CpuAcc", library, dict(options))
    return issue.render(test, result, backend, Environment(**facts), no_control="", real_data=False)


def test_other_peoples_text_stays_in_code():
    result = replace(RESULT, detail=HOSTILE, log=HOSTILE, command=HOSTILE)
    facts = dict.fromkeys(("cpu", "gpu", "os", "armnn", "compute_library", "runtime"), HOSTILE)
    text = rendered(result, f"/{HOSTILE}", {HOSTILE: HOSTILE}, emulated={"cpu": HOSTILE}, **facts)
    blocks = pytest.importorskip("markdown_it").MarkdownIt().parse(text)
    tokens = [t for block in blocks for t in block.children or [block]]
    assert {token.type for token in tokens if "EVIL" in token.content} == {"fence", "code_inline"}
    assert not set(text) & set("\r\x1b")


def test_releases_are_given_or_said_to_be_unknown():
    assert "- Arm NN: unknown\n- Compute Library: unknown\n" in rendered()
    text = rendered(armnn_release="23.08", compute_library="v24.11", emulated={"cpu": "QEMU"})
    assert "- Arm NN: `23.08`\n- Compute Library: `v24.11`\n" in text
    assert "- Emulated: **yes**: the CPU, by `QEMU`" in text


@pytest.fixture
def saved(cli, tmp_path):
    def save(*arguments):
        [finding] = cli(*arguments, "--save-failures", "out", report=True).report["findings"]
        return tmp_path / finding["saved_in"]

    return save


def test_each_end_of_the_script_has_its_status(saved, faulty):
    folder = saved("sweep", "--id", "sweep/ADD", *faulty("wrong_value"))
    text = (folder / "ISSUE.md").read_text()
    assert text.startswith("# ADD gives a wrong answer on external\n")
    assert "delegate-check sweep --id sweep/ADD --backend external" in text
    wrong = reproduce(folder)
    assert (wrong.returncode, wrong.stdout.split()[-1]) == (1, "WRONG")
    assert "plain TFLite, as a control: right" in wrong.stdout
    expected, actual = (line.split()[1] for line in wrong.stdout.splitlines()[-3:-1])
    assert [expected, actual] in map(str.split, text.splitlines())

    absent = reproduce(folder, folder / "absent.so")
    assert (absent.returncode, absent.stderr.startswith("NOT LOADED: ")) == (3, True)

    np.save(folder / "expected_0.npy", np.load(folder / "expected_0.npy") + 1)
    spoilt = reproduce(folder)
    assert (spoilt.returncode, "control: FAILS TOO" in spoilt.stdout) == (4, True)


def test_a_delegate_that_refuses_its_options_has_not_shown_the_fault(saved, faulty):
    folder = saved("sweep", "--id", "sweep/ADD", *faulty("raise_invoke"))
    raised = reproduce(folder)
    assert (raised.returncode, raised.stdout.split()[-1]) == (1, "RAISED")
    fault = json.loads((folder / "fault.json").read_text())
    (folder / "fault.json").write_text(json.dumps(fault | {"options": {"fault": "misspelt"}}))
    assert reproduce(folder).returncode == 3


def test_a_case_that_plain_tflite_fails_gets_no_reproducer(cli, faulty, tmp_path):
    mistaken = suite("Add", [entry([1, 2]), entry([1, 2])], [entry([2, 5])])
    run = cli(write_cases(tmp_path / "c.json", mistaken), *faulty(), "--save-failures", "out")
    assert (run.status, os.listdir(tmp_path / "out")) == (1, [])
    assert "no reproducer was written for case on external: TFLite's own kernels fail" in run.out
