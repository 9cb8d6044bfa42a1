"""Lower precision, and a node that TFLite itself gets wrong, on Arm NN's real delegate."""

import numpy as np
import pytest

from tests.sources.model import nets

pytestmark = pytest.mark.armnn
IN_FLOAT16 = ("--delegate-options", "reduce-fp32-to-fp16:true")
BACKENDS = ["CpuRef", pytest.param("CpuAcc", marks=pytest.mark.accelerated)]


@pytest.mark.parametrize("backend", BACKENDS)
def test_float16_mode_raises_no_alarm_and_says_so(cli, tmp_path, backend):
    net = nets.Net()
    x = net.node("TANH", [net.convolution(net.input([1, 8, 8, 3]), 4)])
    net.dense(net.reshape(x, [1, 256]), 5)
    arguments = ["model", net.save(tmp_path / "m.tflite"), "--backend", backend, *IN_FLOAT16]
    run = cli(*arguments, report=True)
    assert (run.status, run.verdicts()) == (0, {"pass": 5})
    assert run.results[-1]["relied_on"] == "--precision float16"
    assert "some answers are right only with --precision float16" in run.out


def test_float16_mode_is_wrong_when_held_to_float32(cli):
    arguments = ["sweep", "--operator", "MUL", "--cases", 1, "--backend", "CpuRef", *IN_FLOAT16]
    assert cli(*arguments, report=True).verdicts() == {"pass": 1}
    [strict] = cli(*arguments, "--precision", "float32", report=True).results
    assert strict["verdict"] == "wrong"
    assert strict["command"].endswith("--precision float32")


def test_the_node_that_leaves_float16s_range_is_named(cli, tmp_path):
    net = nets.Net()
    pixels = net.node("RELU", [net.input([1, 4096])])
    total = net.node("SUM", [pixels, net.constant([1])], [1], "ReducerOptions")
    net.binary("MUL", total, net.constant([1 / 4096], "float32"))
    np.save(tmp_path / "pixels.npy", net.random.integers(0, 256, (1, 4096)).astype(np.float32))
    model = net.save(tmp_path / "m.tflite")
    run = cli(
        "model", model, "--input", "pixels.npy", "--backend", "CpuRef", *IN_FLOAT16, report=True
    )
    assert [r["verdict"] for r in run.results] == ["pass", "wrong", "unsupported", "wrong"]
    assert run.out.startswith("CpuRef: the first bad node is 1, SUM: wrong")
    assert "beyond float16's range" in run.results[1]["detail"]
    assert "node 1 is wrong alone: its output reaches" in run.results[-1]["detail"]


def test_cpuref_is_not_blamed_where_tflites_kernel_overflows(cli, tmp_path):
    model = nets.absurd_product().save(tmp_path / "m.tflite")
    run = cli("model", model, "--backend", "CpuRef", report=True)
    assert (run.status, run.verdicts()) == (0, {"pass": 4})
    assert "scale of 1.2e-35 is absurd" in run.results[1]["detail"]
    assert run.results[-1]["deviation"]["error"] > 100


@pytest.mark.accelerated
def test_a_fault_that_only_looking_inside_brings_out_is_not_the_models(cli, tmp_path):
    """CpuAcc does not write the data of a GATHER_ND if that is an output too."""
    net = nets.Net()
    operands = [net.node("TANH", [net.input([12])]), net.constant([[0], [4], [8]])]
    net.node("NEG", [net.node("GATHER_ND", operands, [3], "GatherNdOptions")])
    run = cli("model", net.save(tmp_path / "m.tflite"), "--backend", "CpuAcc", report=True)
    assert (run.status, run.verdicts()) == (0, {"pass": 4})
