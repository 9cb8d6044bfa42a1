import json
import subprocess
import sys
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from delegate import Result, Verdict
from delegate.backends import runtimes
from delegate.results.findings.grouping import Findings


def failure(id, symptom, elements=10, verdict="wrong"):
    _, operator, *parts = id.split("/")
    traits = dict(part.split("=") for part in parts)
    fields = {"symptom": symptom, "elements": elements, "traits": traits}
    return Result(id, "", id, operator, "CpuAcc", Verdict(verdict), **fields)


FAILURES = [
    failure("sweep/GATHER_ND/rank=1", "zeros for values", 9),
    failure("sweep/GATHER_ND/rank=1/size=3", "wrong values", 5),
    failure("sweep/GATHER_ND/rank=1/values=special", "NaN or infinity mishandled", 2),
    failure("sweep/GATHER_ND/type=int32/values=large", "integers rounded like floats"),
    failure("sweep/TILE/type=int32/values=large", "integers rounded like floats"),
    failure("sweep/TILE/rank=1", "wrong values"),
    failure("sweep/TILE/rank=1/type=bool", "raised at prepare: no such type", verdict="error"),
]


@given(st.permutations(FAILURES))
def test_failures_group_by_cause_in_any_order(results):
    findings = Findings()
    for result in results:
        findings.add(result)
    assert [(f.count, f.smallest.id, f.common) for f in findings.summarise()] == [
        (3, "sweep/GATHER_ND/rank=1/size=3", {"rank": ["1"]}),
        (2, "sweep/TILE/type=int32/values=large", {"type": ["int32"], "values": ["large"]}),
        (1, "sweep/TILE/rank=1", {"rank": ["1"]}),
        (1, "sweep/TILE/rank=1/type=bool", {"rank": ["1"], "type": ["bool"]}),
    ]


def test_a_finding_is_shrunk_to_the_edge_of_its_fault_and_saved(cli, faulty, tmp_path):
    arguments = ["--operator", "SUB", "--cases", 400, "--save-failures", "saved"]
    run = cli("sweep", *arguments, *faulty("wrong_tail"), report=True)
    finding, *others = run.report["findings"]
    # The fake runs TFLite's kernel, which in tflite-runtime also aborts at rank 6.
    aborts = [("crash", ["6"])] if runtimes.choose(None) == "tflite-runtime" else []
    assert [(f["smallest"]["verdict"], f["common"].get("rank")) for f in others] == aborts
    assert finding["count"] == run.verdicts()["wrong"]
    assert (finding["count"], finding["shrunk"]["elements"]) == (285, 27)
    folder = tmp_path / finding["saved_in"]
    assert json.loads((folder / "environment.json").read_text())["backends"] == ["external"]
    assert cli(folder, *faulty("wrong_tail"), report=True).verdicts() == {"wrong": 1}
    assert cli(folder / "case.jsonc", *faulty(), report=True).verdicts() == {"pass": 1}
    assert "delegate" not in imported_by(folder / "reproduce.py")
    shown = reproduce(folder)
    assert (shown.returncode, shown.stdout.split()[-1]) == (1, "WRONG")
    fault = folder / "fault.json"
    fault.write_text(fault.read_text().replace("wrong_tail", "none"))
    assert reproduce(folder).returncode == 0


def test_a_crash_is_shrunk_and_its_script_crashes(cli, faulty, tmp_path):
    arguments = ["--id", "sweep/GATHER_ND/depth=2/lookups=2x3/rank=4", "--save-failures", "saved"]
    [finding] = cli("sweep", *arguments, *faulty("crash_invoke"), report=True).report["findings"]
    assert finding["shrunk"]["elements"] == 3
    assert reproduce(tmp_path / finding["saved_in"]).returncode < 0


def reproduce(folder):
    return subprocess.run([sys.executable, folder / "reproduce.py"], capture_output=True, text=True)


def imported_by(script):
    lines = Path(script).read_text().splitlines()
    return {line.split()[1].split(".")[0] for line in lines if line.startswith(("import", "from"))}


def graph_failure(number, culprits, symptom="wrong values"):
    fields = {"symptom": symptom, "operators": ("ABS", *culprits.split())}
    name, culprits = f"graph/{number}", tuple(culprits.split())
    return Result(
        name, "graph", name, "graph", "CpuAcc", Verdict.WRONG, culprits=culprits, **fields
    )


GRAPH_FAILURES = [
    graph_failure(0, "MEAN"),
    graph_failure(1, "MEAN", "wrong on the second invoke"),
    # That MEAN fails alone does not explain this, in which it is right alone.
    graph_failure(2, "PAD MEAN"),
    graph_failure(3, "SPLIT CONCATENATION"),
    graph_failure(4, "SPLIT RELU CONCATENATION"),
    graph_failure(5, "SPLIT CONCATENATION"),
    *(graph_failure(6 + n, f"DEQUANTIZE {name}") for n, name in enumerate("ABCDE")),
]


@given(st.permutations(GRAPH_FAILURES))
def test_graphs_group_by_the_fewest_nodes_that_fail(results):
    findings = Findings()
    for result in results:
        findings.add(result)
    assert [(f.title, f.count, f.smallest.id) for f in findings.summarise()] == [
        ("DEQUANTIZE then any of 5 operators on CpuAcc: wrong values", 5, "graph/6"),
        ("SPLIT then CONCATENATION on CpuAcc: wrong values", 3, "graph/3"),
        ("MEAN on CpuAcc: wrong values", 2, "graph/0"),
        ("PAD then MEAN on CpuAcc: wrong values", 1, "graph/2"),
    ]
