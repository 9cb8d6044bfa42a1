"""`model` on Arm NN's real delegate. The faults are those of Arm NN 23.08."""

import pytest

from tests.sources.model import nets

pytestmark = pytest.mark.armnn


@pytest.mark.accelerated
def test_cpuacc_gets_the_gather_nd_named_among_a_dozen_good_nodes(cli, tmp_path):
    model = nets.keypoints().save(tmp_path / "keypoints.tflite")
    run = cli("model", model, "--backend", "CpuAcc", "--save-failures", "out", report=True)
    bad = [(r.get("node"), r["verdict"]) for r in run.results if r["verdict"] != "pass"]
    assert bad == [(nets.GATHER_NODE, "wrong"), (None, "wrong")]
    assert run.out.startswith("CpuAcc: the first bad node is 8, GATHER_ND: wrong")
    [folder] = (tmp_path / "out").iterdir()
    assert folder.name == "CpuAcc-node-8-GATHER_ND"


@pytest.mark.accelerated
def test_cpuacc_skips_a_concatenation_of_what_a_split_gave(cli, shared):
    run = cli("model", shared / "models/split_concat.tflite", "--backend", "CpuAcc", report=True)
    assert [result["verdict"] for result in run.results] == ["pass", "pass", "pass", "wrong"]
    assert run.report["findings"][0]["shrunk"]["name"] == "nodes 1-2 SPLIT, CONCATENATION"


def test_cpuref_passes_the_model_that_cpuacc_gets_wrong(cli, tmp_path):
    model = nets.keypoints().save(tmp_path / "keypoints.tflite")
    run = cli("model", model, "--backend", "CpuRef", report=True)
    assert run.verdicts() == {"pass": 14}
    assert "the delegate ran all 13 nodes (delegate: nodes 0-12)" in run.results[-1]["detail"]
