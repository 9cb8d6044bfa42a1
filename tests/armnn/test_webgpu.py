"""LiteRT's real GPU accelerator, on the software Vulkan of the cross-test's amd64 image."""

import subprocess
import sys

import numpy as np
import pytest

from tests.doctor.support import visit
from tests.sources.model.nets import Net, scales

pytestmark = [pytest.mark.armnn, pytest.mark.x86, pytest.mark.litert]


def test_only_what_the_gpu_ran_passes_and_its_fault_is_reproduced(cli, tmp_path):
    verdicts = {
        "sweep/ADD": "pass",
        "sweep/TRANSPOSE/type=qint16": "pass",  # Python's buffers do not know this type.
        "sweep/GATHER_ND": "fallback",
        "sweep/FILL": "fallback",
        "sweep/PAD": "wrong",
    }
    arguments = ["--id", ",".join(verdicts), "--backend", "WebGPU", "--save-failures", "saved"]
    run = cli("sweep", *arguments, report=True)
    assert {result["id"]: result["verdict"] for result in run.results} == verdicts
    assert "GATHER_ND: Operation is not supported." in [result["detail"] for result in run.results]
    assert "emulated GPU: software Vulkan: llvmpipe" in run.out
    [script] = tmp_path.glob("saved/*/reproduce.py")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.returncode == 1
    assert "WRONG" in done.stdout


def test_it_computes_in_float16_as_litert_does(cli):
    arguments = ["--backend", "WebGPU"]
    [result] = cli("sweep", "--id", "sweep/ADD", *arguments, report=True).results
    assert result["verdict"] == "pass"
    assert "float16" in str(result["relied_on"])


def test_a_model_that_the_gpu_runs_in_part_is_no_pass(cli, tmp_path):
    net = Net()
    picked = net.node("GATHER_ND", [net.input([4]), net.constant([[2], [0]])], [2])
    net.node("ABS", [picked])
    run = cli("model", net.save(tmp_path / "part.tflite"), "--backend", "WebGPU", report=True)
    assert [result["verdict"] for result in run.results] == ["fallback", "pass", "fallback"]
    assert "the delegate ran only 1 of 2 nodes" in run.results[-1]["detail"]


def test_no_node_passes_that_may_lie_outside_the_one_partition_of_the_gpu(cli, tmp_path):
    net = Net()
    picks = net.constant([[2], [0]])
    picked = net.node("GATHER_ND", [net.node("NEG", [net.input([4])]), picks], [2])
    net.node("TANH", [net.node("ABS", [picked])])
    run = cli("model", net.save(tmp_path / "m.tflite"), "--backend", "WebGPU", report=True)
    assert "the delegate ran only 2 of 4 nodes" in run.out.splitlines()[-1]
    assert (run.status, run.verdicts()) == (0, {"fallback": 5})
    assert "3 are right alone, but may run on the CPU; 1 left to TFLite" in run.out


def test_attention_that_adds_up_in_float16_is_right(cli, tmp_path):
    net = Net()
    operands = [net.input([1, 3, 48, 128]), net.input([1, 3, 128, 64])]
    net.node("BATCH_MATMUL", operands, [1, 3, 48, 64], "BatchMatMulOptions")
    scores = np.exp(net.random.normal(0, 2, (1, 3, 48, 128)))
    values = net.random.uniform(0, 1, (1, 3, 128, 64))
    np.savez(tmp_path / "x.npz", np.float32(scores / scores.sum(-1)[..., None]), np.float32(values))
    model = net.save(tmp_path / "m.tflite")
    run = cli("model", model, "--input", "x.npz", "--backend", "WebGPU", report=True)
    assert [result["verdict"] for result in run.results] == ["pass", "pass"]


def test_repair_pins_each_normalisation_if_one_leaves_float16(cli, tmp_path):
    net = Net()
    x = net.binary("MUL", net.input([4, 32]), net.constant([3000] + [1] * 31, "float32"))
    for _ in range(2):
        squares = [net.binary("MUL", x, x), net.constant([1])]
        mean = net.node("MEAN", squares, [4, 1], "ReducerOptions", {"keep_dims": True})
        scale = net.node("RSQRT", [net.binary("ADD", mean, net.constant([1e-5], "float32"))])
        x = net.dense(net.binary("MUL", x, scale), 32)
    model = net.save(tmp_path / "m.tflite")
    run = cli("repair", model, "-o", "out.tflite", "--backend", "WebGPU", report=True)
    [edit], [after] = (run.report["repair"][part] for part in ("edits", "after"))
    assert (run.status, edit["nodes"], edit["kind"]) == (0, [1, 2, 3, 4, 7, 8, 9, 10], "pin")
    assert "tried:" not in run.out
    assert (after["delegated"], after["nodes"]) == (2, 13)


def test_doctor_names_the_device(cli):
    found = visit(cli("doctor", "--backend", "WebGPU", "--json"))
    assert found.statuses("Vulkan", "WebGPU") == ["ok", "ok"]
    assert "llvmpipe" in found["Vulkan"]["detail"]
    assert "llvmpipe" in found.document["environment"]["emulated"]["gpu"]


def test_an_angle_that_float16_cannot_hold_is_blamed_on_its_node(cli, shared, tmp_path):
    np.savez(tmp_path / "late.npz", main_0=np.int32([[3001]]))
    arguments = [
        "model",
        shared / "inputs/rotary.tflite",
        "--backend",
        "WebGPU",
        "--input",
        "late.npz",
    ]
    run = cli(*arguments, report=True)
    assert [r["id"] for r in run.results if r["verdict"] == "wrong"] == [
        "rotary/2.cos",
        "rotary/whole",
    ]
    assert [note["reason"] for note in run.results[-1]["notes"][0]["because"]] == [
        "angle_beyond_float16"
    ]
    assert (
        cli(*arguments, "--delegate-options", "enforce_f32:1", report=True).results[-1]["verdict"]
        == "pass"
    )
    run = cli("repair", *arguments[1:], "-o", "out.tflite", report=True)
    assert (run.status, [e["nodes"] for e in run.report["repair"]["edits"]]) == (0, [[0, 1, 2]])


def test_the_known_faults_of_language_models_are_recognised(cli, tmp_path):
    update, dense = Net(), Net()
    operands = [update.input([6, 8]), update.input([1, 8]), update.input([2], "int32")]
    update.node("DYNAMIC_UPDATE_SLICE", operands)
    weights = dense.constant(np.ones((16, 32)), "int8", scales=scales([0.01] * 16))
    operands = [dense.input([1, 32]), weights, -1]
    dense.node("FULLY_CONNECTED", operands, [1, 16], "FullyConnectedOptions", version=12)
    for net, sharing, verdict in ((update, 0, "wrong"), (dense, 1, "crash")):
        flags = ["--backend", "WebGPU", "--delegate-options", f"constant_tensor_sharing:{sharing}"]
        run = cli("model", net.save(tmp_path / "m.tflite"), *flags, "--id", "m/0.*", report=True)
        assert [(r["verdict"], "known" in r) for r in run.results] == [(verdict, True)]


def test_a_tensor_that_is_lost_only_as_an_output_leaves_no_doubt(cli, tmp_path):
    """As before a quantised decoder's logits. With its tensors exposed, one is never written."""
    net = Net()
    x = net.input([1, 64])
    for _ in range(2):
        values = net.random.integers(-127, 128, (64, 64))
        operands = [x, net.constant(values, "int8", scales=scales([0.01] * 64)), -1]
        x = net.node("FULLY_CONNECTED", operands, None, "FullyConnectedOptions", version=12)
    bounds = [net.constant([each] * 3) for each in (0, 0, 1)]
    masks = {"begin_mask": 7, "end_mask": 7}
    x = net.reshape(x, [1, 1, 64])
    net.node("STRIDED_SLICE", [x, *bounds], None, "StridedSliceOptions", masks)
    flags = ["--backend", "WebGPU", "--delegate-options", "enforce_f32:1"]
    whole = cli("model", net.save(tmp_path / "m.tflite"), *flags, report=True).results[-1]
    assert whole["verdict"] == "pass"
    assert "each node is right in its place" in whole["detail"]
