"""`doctor` on the real Arm NN. Emulation is slow, so arm64 runs only what needs it."""

import os
import re
from pathlib import Path

import pytest

from tests.doctor.support import visit

pytestmark = pytest.mark.armnn


@pytest.mark.x86
def test_version_and_backends_of_a_sound_installation(cli):
    found = visit(cli("doctor", "--json"))
    assert found.status == 0
    assert found["Arm NN"]["detail"].startswith("ABI 33.0.0, release 23.08, in /")
    assert found.statuses("CpuRef", "CpuAcc", "GpuAcc") == ["ok", "absent", "absent"]


@pytest.mark.x86
def test_missing_backend_that_was_named(cli):
    found = visit(cli("doctor", "--backend", "CpuAcc,CpuRef", "--json"))
    assert (found.status, found.statuses("CpuAcc", "CpuRef")) == (2, ["failed", "ok"])
    assert "ARMCOMPUTENEON" in found["CpuAcc"]["remedy"]


@pytest.mark.x86
def test_delegate_built_for_another_libarmnn(cli, tmp_path):
    real = Path(os.environ["ARMNN_DELEGATE"]).read_bytes()
    (tmp_path / "libother.so").write_bytes(real.replace(b"libarmnn.so.33\0", b"libarmnn.so.99\0"))
    found = visit(cli("doctor", "--delegate", "libother.so", "--json"))
    assert found.status == 2
    cause = found["dependencies"]["detail"]
    assert re.fullmatch(r"libarmnn.so.99 is missing, though there is /\S+/libarmnn.so.33", cause)


@pytest.mark.x86
def test_libarmnn_itself_is_no_delegate(cli):
    found = visit(cli("doctor", "--delegate", "libarmnn.so.33", "--json"))
    assert found.status == 2
    assert found.statuses("dependencies", "entry points") == ["ok", "failed"]


@pytest.mark.x86
def test_unknown_option_is_not_taken_for_a_missing_backend(cli):
    found = visit(cli("doctor", "--delegate-options", "fast:yes", "--json"))
    assert found.status == 2
    assert "Unknown option" in found["CpuRef"]["detail"]
    assert "--delegate-options" in found["CpuRef"]["remedy"]


@pytest.mark.accelerated
def test_each_backend_is_delegated_and_software_opencl_is_recognised(cli, monkeypatch):
    monkeypatch.delenv("DELEGATE_CHECK_EMULATED_GPU")
    found = visit(cli("doctor", "--backend", "CpuAcc,GpuAcc", "--json"))
    assert found.status == 0
    assert found["OpenCL"]["status"] == "ok"
    for name in ("CpuAcc", "GpuAcc"):  # Further lines tell of Rusticl's abort at exit.
        assert found[name]["detail"].splitlines()[0] == "a float32 ADD was delegated, and is right"
    assert found["Arm NN"]["detail"].startswith("ABI 33.0.0, release 23.08")
    assert "llvmpipe" in found.document["environment"]["emulated"]["gpu"]


@pytest.mark.accelerated
def test_doctor_where_opencl_has_no_gpu(cli, monkeypatch):
    monkeypatch.delenv("RUSTICL_DEVICE_TYPE")
    found = visit(cli("doctor", "--backend", "CpuRef,CpuAcc,GpuAcc", "--json"))
    assert found.status == 2
    assert found["OpenCL"]["detail"].startswith("no platform has a GPU")
    for name in ("CpuRef", "CpuAcc"):
        assert "was delegated, and is right, but only with OpenCL hidden" in found[name]["detail"]
    assert "SIGSEGV at load" in found["GpuAcc"]["detail"]


@pytest.mark.accelerated
def test_run_where_opencl_has_no_gpu(cli, monkeypatch):
    monkeypatch.delenv("RUSTICL_DEVICE_TYPE")
    run = cli("--backend", "CpuRef,CpuAcc", "--id", "armnn/ADD_FP32", report=True)
    assert (run.status, run.verdicts()) == (0, {"pass": 2})
    assert run.out.count("warning: the OpenCL driver is broken") == 2
