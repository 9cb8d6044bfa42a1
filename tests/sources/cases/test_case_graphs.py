import copy
import json
import re

import pytest

from delegate import InputError, load_cases
from delegate.sources.cases import case_file
from tests.support import ROOT

MANUAL = (ROOT / "docs/reference/case-files.md").read_text().partition("## Graphs")[2]
[EXAMPLE] = json.loads(re.search(r"```jsonc\n(.*?)```", MANUAL, re.DOTALL)[1])


def changed(path, value):
    """The manual's example with one value replaced."""
    suite = holder = copy.deepcopy(EXAMPLE)
    *steps, last = [int(step) if step.isdecimal() else step for step in path.split(".")]
    for step in steps:
        holder = holder[step]
    holder[last] = value
    return suite


@pytest.fixture
def saved(tmp_path):
    def save(*suites):
        (tmp_path / "graphs.json").write_text(json.dumps(suites))
        return tmp_path / "graphs.json"

    return save


def test_a_graph_runs_only_if_the_references_agree_with_its_file(cli, saved):
    suites = [
        EXAMPLE,
        changed("cases.0.outputs.0.data", [-2, 5, 5, 8]),
        changed("cases.0.outputs.0.dims", [4]),
        changed("cases.0.inputs.1.data", [1, 1]),
        changed("nodes.0.operator", "COS"),
        changed("nodes.0.outputs.0.type", "int8"),
    ]
    results = cli(saved(*suites), "--backend", "builtin", report=True).results
    assert [r["verdict"] for r in results] == ["pass", *["unsupported"] * 5]
    assert "disagree with the reference" in results[1]["detail"]
    assert "y is float32[2,2], not float32[4]" in results[2]["detail"]
    assert "invalid case" in results[3]["detail"]
    assert "no reference for COS" in results[4]["detail"]
    assert "t is float32, not int8" in results[5]["detail"]


def test_names_join_the_nodes(saved):
    [job] = case_file.jobs(saved(EXAMPLE), "graphs", ())
    graph = job.test().graph
    transpose, add = graph.nodes
    assert add.inputs == (transpose.outputs[0], transpose.inputs[0])
    assert (graph.inputs, graph.outputs) == ([transpose.inputs[0]], [*add.outputs])


def test_load_cases_says_that_a_case_cannot_hold_a_graph(saved):
    [case] = load_cases(saved(EXAMPLE))
    assert (case.operator, case.inputs) == ("graph", ())
    assert "a Case cannot hold" in case.unsupported


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("operator", "ADD", 'a suite with nodes has "operator": "graph"'),
        ("opset", {"domain": ""}, "nodes are TFLite's operators"),
        ("cases.0.tolerance", {"absolute": 1}, "no optionsTable, tolerance"),
        ("nodes.0.inputs.0", "y", "nodes[0] reads 'y', which is neither"),
        ("nodes.0.inputs.1", "x", "no node reads the input 'order'"),
        ("nodes.1.outputs.0.name", "t", "nodes[1] needs a new name, not 't'"),
        ("nodes.1.outputs.0.type", "float33", "unknown type 'float33'"),
        ("cases.0.inputs.1.name", "x", "inputs[1]: in a graph, it needs a name of its own"),
        ("cases.0.inputs.0.data", None, "inputs[0]: in a graph, it needs data"),
        ("cases.0.outputs.0.name", "x", "no node makes the output 'x'"),
        ("cases.0.outputs", [], "it has no output"),
    ],
)
def test_a_graph_that_does_not_fit_together_is_bad_input(saved, path, value, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_cases(saved(changed(path, value)))
