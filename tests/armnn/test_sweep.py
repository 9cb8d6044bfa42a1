"""With no hint, the sweep finds and shrinks Arm NN 23.08's known faults."""

import subprocess
import sys

import numpy as np
import pytest

from delegate.results.findings import known_faults

pytestmark = pytest.mark.armnn


def findings(cli, backend, operators, cases):
    arguments = ["--operator", operators, "--cases", cases, "--save-failures", "saved", "-j", 2]
    return cli("sweep", "--backend", backend, *arguments, report=True).report["findings"]


def shrunk(findings, verdict, **common):
    """The signature and folder of the one finding whose cases all have these traits."""
    [found] = [
        finding
        for finding in findings
        if finding["smallest"]["verdict"] == verdict
        and all(value in finding["common"].get(name, ()) for name, value in common.items())
    ]
    return (found["shrunk"] or found["smallest"])["signature"], found["saved_in"]


def reproduce(folder):
    return subprocess.run([sys.executable, folder / "reproduce.py"], capture_output=True, text=True)


def test_cpuref(cli, tmp_path):
    found = findings(cli, "CpuRef", "ADD,TILE", 1200)
    assert "const int64[2]" in shrunk(found, "error", index_type="int64")[0]
    assert "[]" in shrunk(found, "error", tensor="scalar")[0]
    assert "[0]" in shrunk(found, "error", tensor="empty")[0]
    signature, folder = shrunk(found, "wrong", type="int32", values="large")
    assert signature.endswith("int32[1]")
    assert reproduce(tmp_path / folder).stdout.split()[-1] == "WRONG"


@pytest.mark.accelerated
def test_bool_on_cpuacc(cli):
    assert "(bool[1]" in shrunk(findings(cli, "CpuAcc", "TILE", 50), "error", type="bool")[0]


@pytest.mark.accelerated
@pytest.mark.parametrize("backend", ["CpuAcc", "GpuAcc"])
def test_gather_nd(cli, tmp_path, backend):
    _, folder = shrunk(findings(cli, backend, "GATHER_ND", 8), "wrong")
    assert np.load(tmp_path / folder / "input_0.npy").size <= 8
    assert "WRONG" in reproduce(tmp_path / folder).stdout.split()


@pytest.mark.parametrize(
    ("backend", "graph", "culprits"),
    [
        ("CpuRef", "graph/409", "MIRROR_PAD then AVERAGE_POOL_2D"),
        pytest.param(
            "CpuAcc", "graph/42", "SPLIT then CONCATENATION", marks=pytest.mark.accelerated
        ),
    ],
)
def test_a_graph_shows_a_fault_of_two_nodes(cli, backend, graph, culprits):
    [finding] = cli("sweep", "--backend", backend, "--id", graph, report=True).report["findings"]
    assert finding["title"] == f"{culprits} on {backend}: wrong values"
    [fault] = (fault for fault in known_faults.table() if fault.example == graph)
    assert [*finding["known"]] == [fault.title]
