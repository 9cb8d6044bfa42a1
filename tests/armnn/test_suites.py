"""The built-in suites and the requested files on Arm NN 23.08."""

import platform

import pytest

pytestmark = pytest.mark.armnn

ACCELERATED = ["CpuAcc", "GpuAcc"] if platform.machine() == "aarch64" else []


def test_the_requested_files_give_the_known_verdicts(cli, shared):
    backends = ["CpuRef", *ACCELERATED]
    run = cli(shared / "cases/seeds", "--backend", ",".join(backends), "-j", 2, report=True)
    assert run.status == 1
    assert len(run.results) == 24 * len(backends)
    for result in run.results:
        on_reference = result["backend"] == "CpuRef"
        if result["name"] == "Scalar Scalar":
            assert result["verdict"] == ("error" if on_reference else "fallback")
            assert ("optimize" if on_reference else "not supported") in result["detail"]
        elif result["operator"] == "GATHER_ND" and not on_reference:
            assert (result["verdict"], result["symptom"]) == ("wrong", "zeros for values")
        else:
            assert result["verdict"] == "pass"


def test_every_scenario_that_tflite_can_run_passes_on_cpuref(cli):
    run = cli("--test-suite=*CpuRef*", "-j", 2, report=True)
    assert (run.status, run.verdicts()) == (0, {"pass": 247, "unsupported": 8})


def test_one_suite_passes_on_every_backend(cli):
    """docker/check-baselines runs the others, which take minutes under emulation."""
    suites = ",".join(f"GATHER_ND_{backend}*" for backend in ["CpuRef", *ACCELERATED])
    run = cli(f"--test-suite={suites}", "-j", 2, report=True)
    assert (run.status, run.verdicts()) == (0, {"pass": 2 * (1 + len(ACCELERATED))})
    environment = run.report["environment"]
    assert environment["armnn"].startswith("libarmnn.so.")
    assert environment["backends"] == ["CpuRef", *ACCELERATED]
    assert all(part in run.out for part in environment["emulated"].values())


def test_one_case_by_arms_name(cli):
    [result] = cli("-tc=Tile_Float32_CpuRef_Test", report=True).results
    assert (result["suite"], result["backend"], result["verdict"]) == (
        "TileTests_CpuRefTests",
        "CpuRef",
        "pass",
    )


def test_the_delegates_reason_for_declining_is_shown(cli):
    run = cli("sweep", "--id", "sweep/TILE/type=int64", "--backend", "CpuRef", report=True)
    assert run.verdicts() == {"fallback": 1}
    assert "input type not supported" in run.out
