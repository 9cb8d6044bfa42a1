"""`profile` inside the partitions of Arm NN's real delegate."""

import pytest

pytestmark = pytest.mark.armnn


@pytest.mark.parametrize(
    "backend", ["CpuRef", pytest.param("CpuAcc", marks=pytest.mark.accelerated)]
)
def test_every_node_of_resnet_is_in_a_layer(cli, shared, backend):
    model = shared / "models/pretrainedResnet.tflite"
    run = cli("profile", model, "--backend", backend, "--seconds", 0.1, report=True)
    [timing] = (r["timing"] for r in run.results if r["backend"] == backend and "timing" in r)
    [partition] = timing["steps"]
    assert {node for layer in partition["layers"] for node in layer["nodes"]} == set(range(16))
    is_fused = any("fused" in layer["name"] for layer in partition["layers"])
    assert is_fused == (backend == "CpuAcc")
