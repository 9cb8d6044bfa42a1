"""On TFLite's own kernels the sweep raises no false alarm: every failure is a fault of TFLite's."""

import os
import subprocess
import sys

import pytest

import delegate
from delegate.backends import runtimes
from delegate.backends.environment import this_machine
from delegate.backends.spec import BackendSpec
from delegate.engine.make import make
from delegate.reports import reproducer
from delegate.sources.generated import sweep
from tests import tflite_faults

RUNTIME = runtimes.choose(None)
# A known fault may hang.
HANG_SECONDS = 10
pytestmark = pytest.mark.slow


def test_the_sweep_fails_only_where_tflite_is_known_to(cli):
    cases = os.environ.get("DELEGATE_CHECK_SWEEP_CASES")
    limit = ["--cases", cases] if cases else []
    arguments = ["--backend", "builtin", "--timeout", HANG_SECONDS, "-j", 2, *limit]
    run = cli("sweep", *arguments, report=True, timeout=3600)
    unexplained = [
        (result["id"], result["verdict"])
        for result in run.results
        if result["verdict"] not in ("pass", "unsupported")
        and not tflite_faults.is_listed(RUNTIME, result["id"], result["verdict"])
    ]
    assert unexplained == []
    if RUNTIME == "litert":
        assert run.verdicts()["unsupported"] < 0.15 * len(run.results)


@pytest.mark.parametrize(
    "fault",
    [fault for fault in tflite_faults.FAULTS if RUNTIME in fault.runtimes.split()],
    ids=lambda fault: fault.example_id,
)
def test_a_script_without_this_tool_shows_the_fault(tmp_path, fault):
    """The case is not shrunk: a smaller one may show another fault, or be right by luck."""
    case = sweep.job_for(fault.example_id).recipe()
    [result] = delegate.run([case], backends="builtin", timeout=HANG_SECONDS)
    assert fault.covers(RUNTIME, fault.example_id, result.verdict)
    reproducer.write(tmp_path, make(case), result, BackendSpec("builtin"), this_machine())
    assert shown_by(tmp_path / "reproduce.py") in fault.verdicts.split()


def shown_by(script):
    try:
        done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=30)
    except subprocess.TimeoutExpired:
        return "timeout"
    return "crash" if done.returncode < 0 else done.stdout.split()[-1].lower()
