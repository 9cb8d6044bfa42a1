"""A failure says which known fault it matches, and a new fault is not passed off as one."""

import re
import shutil
from dataclasses import replace

import pytest

from delegate.backends.environment import Environment
from delegate.results.findings import known_faults
from delegate.results.findings.grouping import Findings
from delegate.results.result import Result, Verdict
from tests.support import ROOT

ZEROS = "GATHER_ND gives zeros in place of data"
GATHER = Result("id", "s", "n", "GATHER_ND", "CpuAcc", Verdict.WRONG, symptom="zeros for values")
ARM_NN = Environment(armnn_release="23.08")


def rows_of_the_page():
    """For each table's heading: each row's id, verdict and backends."""
    found = {}
    for section in re.split(r"\n#+ ", (ROOT / "docs/reference/known-faults.md").read_text()):
        heading = section.partition("\n")[0]
        for cells in re.findall(r"^\|(.*`(?:sweep|graph)/.*)\|[^|]*\|$", section, re.MULTILINE):
            words = {*re.findall(r"[\w/=.+-]+", f"{heading} {cells}")}
            [verdict] = words & {"wrong", "crash", "error"} or [""]
            backends = frozenset(words & {"CpuRef", "CpuAcc", "GpuAcc", "XNNPACK", "TOSA", "NPU"})
            backends = frozenset(["Ethos-*"]) if heading == "Vela" else backends
            ids = (word for word in words if "/" in word)
            found.setdefault(heading, set()).update((id_, verdict, backends) for id_ in ids)
    return found


def test_the_table_and_the_page_hold_the_same_faults():
    rows = rows_of_the_page()
    page = " ".join((ROOT / "docs/reference/known-faults.md").read_text().split())
    others = [f for f in known_faults.table() if not f.example or f.backends == "WebGPU"]
    assert [fault.title for fault in others if fault.title not in page] == []
    listed = (fault for fault in known_faults.table() if fault not in others)
    table = {(f.example, f.verdict, frozenset(f.backends.split())) for f in listed}
    assert table - set().union(*rows.values()) == set()
    for heading in ("`wrong`", "`crash`", "`error`", "XNNPACK", "TOSA", "NPU", "Vela"):
        assert rows[heading] - table == set(), "each needs its section in known_faults.ini"


@pytest.mark.parametrize(
    ("changes", "release", "title"),
    [
        ({}, "23.08", ZEROS),
        ({"backend": "GpuAcc+CpuAcc"}, "23.08", ZEROS),
        ({"symptom": "wrong values"}, "23.08", ""),
        ({}, "24.11", ""),
        ({}, "", ""),
        ({"backend": "CpuRef"}, "23.08", ""),
        ({"backend": "CpuAcc+CpuRef"}, "23.08", ""),
        ({"backend": "external"}, "23.08", ""),
        ({"operator": "GATHER"}, "23.08", ""),
        ({"verdict": Verdict.FLAKY}, "23.08", ""),
        ({"symptom": "wrong shape"}, "23.08", ""),
    ],
)
def test_everything_must_match_and_nothing_else_changes(changes, release, title):
    result = replace(GATHER, **changes)
    named = known_faults.named(result, Environment(armnn_release=release))
    assert named == replace(result, known=title)


def test_a_finding_counts_only_its_cases_that_match():
    findings = Findings()
    for result in (GATHER, replace(GATHER, id="other", symptom="wrong values")):
        findings.add(known_faults.named(result, ARM_NN))
    [finding] = findings.summarise()
    assert (finding.count, finding.known) == (2, {ZEROS: 1})


@pytest.mark.parametrize(
    ("backend", "fault", "known"),
    [
        ("CpuRef", "wrong_value", []),
        ("CpuRef", "raise_prepare", []),
        ("CpuAcc", "zeros", ["sweep/GATHER_ND/rank=1"]),
    ],
)
def test_a_new_fault_of_the_same_release_is_not_known(
    cli, faulty_library, tmp_path, backend, fault, known
):
    """Under this name, the fault-injecting delegate passes for Arm NN 23.08."""
    library = shutil.copy(faulty_library, tmp_path / "libarmnn.so.33.0")
    cases = "GATHER_ND/rank=1 FLOOR_DIV/type=int32 CAST/to=int8 LSTM/invokes=2 ADD/rank=0 CONV_2D"
    ids = ",".join(f"sweep/{case}" for case in f"{cases} FULLY_CONNECTED MEAN/type=quint8".split())
    delegate = ["--backend", backend, "--delegate", library, "--delegate-options", f"fault:{fault}"]
    run = cli("sweep", "--id", ids, *delegate, "--html", "r.html", report=True)
    assert (run.status, run.report["environment"]["armnn_release"]) == (1, "23.08")
    assert "pass" not in run.verdicts()
    assert [result["id"] for result in run.results if "known" in result] == known
    assert (f"known fault: {ZEROS}" in run.out) == bool(known)
    assert (ZEROS in (tmp_path / "r.html").read_text()) == bool(known)
