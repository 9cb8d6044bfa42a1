"""`profile` inside the partitions of Arm NN's real delegate."""

import pytest

from tests.sources.model.nets import Net
from tests.support import ROOT

pytestmark = pytest.mark.armnn


def layers(cli, model, backend):
    run = cli("profile", model, "--backend", backend, "--seconds", 0.1, report=True)
    [timing] = (r["timing"] for r in run.results if r["backend"] == backend and "timing" in r)
    [partition] = timing["steps"]
    return {layer["name"]: layer["nodes"] for layer in partition["layers"]}


def test_every_node_but_the_reshapes_is_in_a_layer_of_cpuref(cli):
    found = layers(cli, ROOT / "examples/keypoints.tflite", "CpuRef")
    assert {node for nodes in found.values() for node in nodes} == set(range(13)) - {5, 7, 10}


@pytest.mark.accelerated
def test_cpuacc_fuses_a_relu_into_a_convolution(cli, tmp_path):
    net = Net()
    net.node("RELU", [net.convolution(net.input([1, 4, 4, 2]), 2)])
    [(name, nodes)] = layers(cli, net.save(tmp_path / "m.tflite"), "CpuAcc").items()
    assert (name.startswith("fused"), nodes) == (True, [0, 1])


@pytest.mark.x86
def test_what_arm_nn_keeps_of_each_model_is_a_known_leak(cli):
    flags = ["--backend", "CpuRef", "--seconds", 0.1]
    run = cli("profile", ROOT / "examples/keypoints.tflite", *flags, report=True)
    failed = [(r["id"], "known" in r) for r in run.results if r["verdict"] == "error"]
    assert (run.status, failed) == (1, [("keypoints/whole/reloaded", True)])
