import functools
import hashlib
import json
import subprocess
import sys

import numpy as np
import pytest

from delegate.case import Case, Tensor
from delegate.engine.make_graph import make_graph
from delegate.graph import writer
from delegate.graph.schema import enum
from delegate.operators import registry
from delegate.sources.cases import case_file, case_writer
from delegate.sources.generated import graph_choices, graph_nodes, graphs

GROWN = range(graphs.BARE_PATTERNS, graphs.BARE_PATTERNS + 150)
PATTERNS = graph_choices.PATTERNS


@functools.cache
def sample():
    return [graphs.generate(number) for number in (*range(len(PATTERNS)), *GROWN)]


def digest(tests):
    parts = [(writer.write(t.graph), *(a.tobytes() for a in t.graph.feeds())) for t in tests]
    return hashlib.sha256(b"".join(map(b"".join, parts))).hexdigest()[:16]


def test_an_id_keeps_its_graph_and_data():
    """Users' baselines hold these ids. An entry's new axis or value must not reach them."""
    assert digest(map(make_graph, sample())) == "e8057ba582956c5f"


def test_another_seed_gives_other_graphs():
    ids = ("graph/700", "GRAPH/700/seed=0", "graph/700/seed=1")
    first, same, other = (digest([graphs.job_for(each).test()]) for each in ids)
    assert first == same != other


def test_every_choice_is_one_that_an_entry_has():
    offered = {
        (name, str(value))
        for entry in registry().values()
        for axis in entry.axes
        for name in (axis.name, f"{axis.name} of {entry.name}")
        for value in axis.values
    }
    chosen = {(name, word) for name, words in graph_choices.AXES.items() for word in words.split()}
    assert chosen <= offered
    assert set(graph_choices.OPERATORS.split()) <= set(registry())


def test_the_patterns_come_first():
    for pattern, graph in zip(PATTERNS, sample(), strict=False):
        for operators, operator in zip(pattern, graph.operators, strict=True):
            assert operator in operators.split()


def test_graphs_are_small_and_finite():
    assert {len(make_graph(graph).graph.nodes) for graph in sample()} == set(range(2, 9))
    for graph in sample():
        assert all(t.data.size and np.isfinite(t.data).all() for t in graph.made.values())


def readers(graph, name):
    return [step.inputs.count(name) for step in graph.steps if name in step.inputs]


@pytest.mark.parametrize(
    "has",
    [
        lambda graph: any(2 in readers(graph, name) for name in graph.made),
        lambda graph: any(len(readers(graph, name)) > 1 for name in graph.made),
        lambda graph: any(readers(graph, name) for name in graph.outputs),
        lambda graph: any(all(t.constant for t in s.case.operands) for s in graph.steps),
        lambda graph: any(t.second is not None for t in graph.inputs.values()),
    ],
    ids=["two operands", "two readers", "inner output", "constants alone", "second invoke"],
)
def test_growth_gives_what_single_nodes_cannot(has):
    assert sum(map(has, sample()[len(PATTERNS) :])) >= 5


@pytest.mark.parametrize(
    ("operator", "operands", "is_steady"),
    [
        ("FLOOR", [[0.5, 2.25]], True),
        ("FLOOR", [[0.5, 2.0]], False),
        ("LESS", [[1, 2], [3, 1]], True),
        ("LESS", [[1, 2], [3, 2]], False),
        ("DIV", [[1, 2], [3, 1]], True),
        ("DIV", [[1, 2], [3, 0.01]], False),
    ],
)
def test_ties_and_poles_are_kept_out(operator, operands, is_steady):
    inputs = [Tensor(np.float32(values)) for values in operands]
    case = graph_nodes.answered(Case(operator, inputs, inputs[:1]), fit_output=False)
    assert graph_nodes.is_steady(case, [len(inputs) - 1]) is is_steady


def test_a_graph_reads_back_from_its_case_file(tmp_path):
    some = sample()[::4]
    suites = [json.loads(case_writer.render_graph(graph, "s", "c"))[0] for graph in some]
    (tmp_path / "graphs.json").write_text(json.dumps(suites))
    jobs = case_file.jobs(tmp_path / "graphs.json", "graphs", ())
    assert [digest([job.test()]) for job in jobs] == [digest([make_graph(g)]) for g in some]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--graphs", "0"], "--graphs"),
        (["--graphs", "5", "--quick"], "--graphs goes with none of"),
        (["--id", "graph/seven"], "such as graph/17"),
    ],
)
def test_bad_usage(cli, arguments, message):
    run = cli("sweep", *arguments, "--backend", "builtin")
    assert (run.status, message in run.err) == (2, True)


def test_an_id_runs_just_its_graph(cli):
    [result] = cli("sweep", "--id", "graph/2/seed=5", "--backend", "builtin", report=True).results
    assert (result["id"], result["verdict"]) == ("graph/2/seed=5", "pass")
    assert tuple(result["operators"]) == graphs.generate(2, 5).operators


def code(operator):
    return enum("BuiltinOperator")[operator]


def ids_with(*operators):
    """Of grown graphs in which the first of these operators feeds the last."""

    def has(graph):
        steps = [[s for s in graph.steps if s.case.operator == name] for name in operators]
        if any(tensor.type != "float32" for tensor in graph.made.values()):
            return False  # An older runtime may lack the kernel, or get it wrong.
        return len(graph.steps) > 3 and any(
            first is last if len(operators) == 1 else {*first.outputs} & {*last.inputs}
            for first in steps[0]
            for last in steps[-1]
        )

    numbers = [n for n, graph in zip(GROWN, sample()[len(PATTERNS) :], strict=True) if has(graph)]
    return ",".join(f"graph/{number}" for number in numbers[:2])


def test_a_graph_that_ran_in_part_is_a_fallback(cli, faulty):
    delegate = faulty("decline", operator=code("MUL"))
    run = cli("sweep", "--id", ids_with("MUL"), *delegate, "-v", report=True)
    assert run.verdicts() == {"fallback": 2}
    assert "2  MUL" in run.out


def test_failures_fold_into_the_node_that_fails_alone(cli, faulty):
    delegate = faulty("wrong_value", operator=code("MUL"))
    run = cli("sweep", "--id", ids_with("MUL"), *delegate, report=True)
    [finding] = run.report["findings"]
    assert (finding["title"], finding["count"]) == ("MUL on external: wrong values", 2)
    assert finding["shrunk"]["signature"].startswith("MUL(")


def test_a_fault_of_two_nodes_shrinks_to_them_and_is_saved(cli, faulty, tmp_path):
    delegate = faulty("wrong_value", operator=code("ADD"), after=code("MUL"))
    run = cli(
        "sweep", "--id", ids_with("MUL", "ADD"), *delegate, "--save-failures", "saved", report=True
    )
    [finding] = run.report["findings"]
    assert finding["title"] == "MUL then ADD on external: wrong values"
    assert finding["shrunk"]["operators"] == ["MUL", "ADD"]
    assert finding["shrunk"]["elements"] <= 5
    folder = tmp_path / finding["saved_in"]
    script = subprocess.run([sys.executable, folder / "reproduce.py"], capture_output=True)
    assert (script.returncode, b"WRONG" in script.stdout) == (1, True)
    again = cli(folder / "case.jsonc", "--backend", "builtin", *delegate, report=True)
    assert [result["verdict"] for result in again.results] == ["pass", "wrong"]


def test_xnnpack_is_wrong_on_a_transposed_tensor_times_itself(cli):
    pytest.importorskip("ai_edge_litert")
    run = cli("sweep", "--id", "graph/586", "--backend", "XNNPACK", report=True)
    [finding] = run.report["findings"]
    assert finding["title"] == "TRANSPOSE then BATCH_MATMUL on XNNPACK: wrong values"
    assert len(finding["smallest"]["operators"]) > len(finding["shrunk"]["operators"]) == 2
