"""`repair` on Arm NN's real delegate, shown with a plain interpreter. The faults are 23.08's."""

import subprocess
import sys

import pytest

from tests.sources.model.nets import Net
from tests.support import ROOT

pytestmark = pytest.mark.armnn

# In a process of its own, as Arm NN may abort at exit.
_DISTANCES = """
import os, sys
from tests.repair import plain
backend, *paths = sys.argv[1:]
expected = plain.answers(paths[0])
for path in paths:
    print("distance", plain.distance(plain.answers(path, backend), expected), flush=True)
os._exit(0)
"""


def check(cli, model, backend, tmp_path):
    """The original is wrong, and the repaired one right. Gives the account."""
    run = cli(
        "repair", model, "--backend", backend, "-o", "out.tflite", "--timeout", 300, report=True
    )
    assert run.status == 0, run.out
    command = [sys.executable, "-c", _DISTANCES, backend, model, tmp_path / "out.tflite"]
    lines = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    before, after = (float(line.split()[1]) for line in lines if line.startswith("distance"))
    assert before > 0.1 > 1e-5 > after
    return run.report["repair"]


def is_all_delegated(account):
    return {(s["nodes"] - s["delegated"], s["partitions"]) for s in account["after"]} == {(0, 1)}


@pytest.mark.accelerated
@pytest.mark.parametrize("backend", ["CpuAcc", "GpuAcc"])
def test_a_lookup_is_mended_and_stays_delegated(cli, tmp_path, backend):
    net = Net()
    operands = [net.input([12]), net.constant([[0], [4], [8]])]
    net.binary(
        "MUL",
        net.node("GATHER_ND", operands, [3], "GatherNdOptions"),
        net.constant([1, 2, 3], "float32"),
    )
    assert is_all_delegated(check(cli, net.save(tmp_path / "m.tflite"), backend, tmp_path))


@pytest.mark.accelerated
def test_split_concat_is_mended_on_cpuacc_and_stays_delegated(cli, shared, tmp_path):
    assert is_all_delegated(check(cli, shared / "models/split_concat.tflite", "CpuAcc", tmp_path))


def test_padding_at_rank_5_is_rewritten_for_cpuref(cli, tmp_path):
    net = Net()
    paddings = net.constant([[0, 0], [0, 0], [1, 0], [0, 1], [1, 1]])
    operands = [net.input([2, 2, 2, 2, 3]), paddings]
    # The RESHAPE fixes its size. A model that can be resized gets no edit that cannot.
    net.reshape(net.node("PAD", operands, [2, 2, 3, 3, 5], "PadOptions", version=4), [180])
    account = check(cli, net.save(tmp_path / "m.tflite"), "CpuRef", tmp_path)
    assert is_all_delegated(account)
    assert account["edits"][0]["description"] == "node 0: dimensions merged to rank 4"


def test_an_lstm_keeps_its_state_and_the_other_nodes_stay_delegated(cli, shared, tmp_path):
    account = check(cli, shared / "models/trained_lstm.tflite", "CpuRef", tmp_path)
    assert [(share["delegated"], share["nodes"]) for share in account["after"]] == [(3, 4)]
