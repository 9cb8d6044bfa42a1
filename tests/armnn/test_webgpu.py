"""LiteRT's real GPU accelerator, on the software Vulkan of the cross-test's amd64 image."""

import subprocess
import sys

import pytest

from tests.doctor.support import visit
from tests.sources.model.nets import Net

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


def test_float16_arithmetic_is_an_option(cli):
    arguments = ["--backend", "WebGPU", "--delegate-options", "enforce_f32:0"]
    [result] = cli("sweep", "--id", "sweep/ADD", *arguments, report=True).results
    assert result["verdict"] == "pass"
    assert "float16" in str(result["relied_on"])


def test_a_model_that_the_gpu_runs_in_part_is_no_pass(cli, tmp_path):
    net = Net()
    picked = net.node("GATHER_ND", [net.input([4]), net.constant([[2], [0]])], [2])
    net.node("ABS", [picked])
    run = cli("model", net.save(tmp_path / "part.tflite"), "--backend", "WebGPU", report=True)
    assert [result["verdict"] for result in run.results] == ["fallback", "pass", "fallback"]
    assert "ran only a part" in run.results[-1]["detail"]


def test_doctor_names_the_device(cli):
    found = visit(cli("doctor", "--backend", "WebGPU", "--json"))
    assert found.statuses("Vulkan", "WebGPU") == ["ok", "ok"]
    assert "llvmpipe" in found["Vulkan"]["detail"]
    assert "llvmpipe" in found.document["environment"]["emulated"]["gpu"]
