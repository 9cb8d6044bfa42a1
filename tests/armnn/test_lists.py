"""Several backends in one Arm NN delegate."""

import pytest

pytestmark = pytest.mark.armnn


def test_a_list_with_a_backend_that_armnn_lacks_does_not_load(cli):
    run = cli("--backend", "EthosNAcc+CpuRef")
    assert run.status == 2
    assert "EthosNAcc does not load" in run.err


@pytest.mark.accelerated
def test_a_list_takes_what_its_first_backend_declines(cli):
    """Of the three, only CpuRef takes a TILE of rank 5."""
    lists = "GpuAcc+CpuAcc,CpuAcc+CpuRef"
    run = cli("sweep", "--id", "sweep/TILE/rank=5", "--backend", lists, report=True)
    verdicts = {result["backend"]: result["verdict"] for result in run.results}
    assert verdicts == {"GpuAcc+CpuAcc": "fallback", "CpuAcc+CpuRef": "pass"}
