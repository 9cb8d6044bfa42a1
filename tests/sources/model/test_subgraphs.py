"""State, signatures, and the subgraphs that control flow and composites reach."""

import numpy as np
import pytest

from tests.sources.model.nets import CODES, Net, loop, reproduce, signatures


def failing(run):
    return {
        r["id"]: r["verdict"] for r in run.results if r["verdict"] in ("wrong", "crash", "error")
    }


def by_id(results):
    return {result.id.partition("/")[2]: result for result in results}


def test_an_answer_that_goes_stale_is_caught_at_the_second_invoke(cli, faulty, tmp_path):
    net = Net()
    net.node("NEG", [net.input([4])])
    arguments = ["model", net.save(tmp_path / "m.tflite"), *faulty("stale_second_invoke")]
    run = cli(*arguments, "--save-failures", "out", report=True)
    assert failing(run) == {"m/0.neg": "wrong", "m/whole": "wrong"}
    assert "on invoke 2" in run.results[0]["detail"]
    assert reproduce(tmp_path / "out/external-node-0-NEG").returncode == 1
    assert cli(*arguments, "--invokes", 1).status == 0


def test_a_model_with_state_gets_four_invokes_with_new_inputs(tmp_path, jobs_of):
    net = Net()
    state = net.tensor([1, 3], variable=True)
    operands = [net.input([1, 4]), net.weights(3, 4), net.weights(3, 3), net.weights(3), state]
    net.node("RNN", operands, [1, 3], "RNNOptions", {"fused_activation_function": "TANH"})
    np.save(tmp_path / "x.npy", np.ones((1, 4), np.float32))
    for job in jobs_of(net.save(tmp_path / "m.tflite"), tmp_path / "x.npy"):
        graph = job.test().graph
        feeds = [graph.feeds(invoke)[0].tolist() for invoke in range(graph.invokes)]
        assert (feeds[0], len(set(map(str, feeds)))) == ([[1, 1, 1, 1]], 1 + 4)


def test_each_signature_has_its_own_result_and_plan(cli, faulty, tmp_path):
    """The two are alike but for one operator, so that their plans could be mixed up."""
    first, second = Net(), Net()
    first.node("TANH", [first.node("ABS", [first.input([4])])])
    second.node("TANH", [second.node("NEG", [second.input([4])])])
    model = signatures(tmp_path / "m.tflite", encode=first, decode=second)
    arguments = faulty("wrong_value", operator=CODES["TANH"], after=CODES["NEG"])
    run = cli("model", model, *arguments, "--save-failures", "out", report=True)
    assert (run.status, failing(run)) == (1, {"m/whole/decode": "wrong"})
    assert [(r["id"], r.get("subgraph"), r["signature"]) for r in run.results[-2:]] == [
        ("m/whole", None, "encode"),
        ("m/whole/decode", 1, "decode"),
    ]
    assert "decode" in run.out.splitlines()[0]
    assert "subgraph 1 nodes 0-1 NEG, TANH" in run.out.splitlines()[0]
    assert reproduce(tmp_path / run.report["findings"][0]["saved_in"]).returncode == 1
    declined = cli("model", model, *faulty("decline", operator=CODES["NEG"]), report=True)
    assert [r["verdict"] for r in declined.results[-2:]] == ["pass", "fallback"]


def test_a_fault_in_a_loops_body_names_its_nodes(cli, faulty, tmp_path):
    arguments = faulty("wrong_value", operator=CODES["NEG"], after=CODES["TANH"])
    run = cli("model", loop(tmp_path / "m.tflite"), *arguments, "--save-failures", "o", report=True)
    assert (run.status, failing(run)) == (1, {"m/whole": "wrong"})
    assert run.report["findings"][0]["shrunk"]["name"] == "subgraph 2 nodes 1-2 TANH, NEG"
    plan = [(s["subgraph"], s["delegated"], s["nodes"]) for s in run.results[-1]["plan"]]
    assert plan == [(0, False, [0]), (1, True, [0]), (2, True, [0, 1, 2])]
    assert reproduce(tmp_path / run.report["findings"][0]["saved_in"]).returncode == 1


def test_a_loops_nodes_get_the_values_of_its_first_iterations(tmp_path, jobs_of):
    x = np.float32([0.5, -1, 2, 0])
    np.save(tmp_path / "x.npy", x)
    jobs = {job.id: job for job in jobs_of(loop(tmp_path / "m.tflite"), tmp_path / "x.npy")}
    graph = jobs["m/subgraph2/1.tanh"].test().graph
    np.testing.assert_allclose([graph.feeds(n)[0] for n in (0, 3)], [x, -np.tanh(x)], rtol=1e-6)


def test_a_branch_that_is_not_taken_gets_seeded_values(tmp_path, check):
    net, then, otherwise = Net(), Net(), Net()
    options = {"then_subgraph_index": 1, "else_subgraph_index": 2}
    operands = [net.constant([True], "bool"), net.input([4])]
    net.node("IF", operands, [4], "IfOptions", options, {"element": "float32"})
    then.node("NEG", [then.input([4])])
    otherwise.node("TANH", [otherwise.input([4])])
    results = by_id(check(net.save(tmp_path / "m.tflite", subgraphs=[then, otherwise])))
    taken, other = results["subgraph1/0.neg"], results["subgraph2/0.tanh"]
    assert (taken.verdict, taken.detail, taken.subgraph, taken.node) == ("pass", "", 1, 0)
    assert (other.verdict, "did not run on these inputs" in other.detail) == ("pass", True)


def test_a_variable_that_call_once_sets_is_carried_over_the_invokes(tmp_path, jobs_of, embedded):
    net, setup = Net(), Net()

    def variable(graph):
        handle = graph.tensor([], "resource")
        graph.bare("VAR_HANDLE", [], [handle], "VarHandleOptions", {"shared_name": b"total"})
        return handle

    setup.bare("ASSIGN_VARIABLE", [variable(setup), setup.node("NEG", [setup.weights(4)])], [])
    net.bare("CALL_ONCE", [], [], "CallOnceOptions", {"init_subgraph_index": 1})
    handle = variable(net)
    before = net.node("READ_VARIABLE", [handle], [4], like={"element": "float32"})
    total = net.binary("ADD", before, net.input([4]))
    net.bare("ASSIGN_VARIABLE", [handle, total], [])
    jobs = jobs_of(net.save(tmp_path / "m.tflite", [total], [setup]))
    results = by_id(embedded["builtin"].judge(jobs))
    assert [results[key].verdict for key in ("3.add", "subgraph1/1.neg", "whole")] == ["pass"] * 3
    whole = jobs[-1].test().graph
    sums = [whole.tensors[total].value(n) - whole.feeds(n)[0] for n in range(1, 4)]
    np.testing.assert_allclose(sums, [whole.tensors[total].value(n) for n in range(3)], atol=1e-6)


def test_a_subgraph_whose_caller_is_replaced_does_not_count(cli, npu, tmp_path):
    """This delegate takes composites, and nothing inside them."""
    pytest.importorskip("ai_edge_litert")
    net, inside = Net(), Net()
    net.composite([net.input([4])], [4])
    inside.binary("ADD", *[inside.input([4])] * 2)
    run = cli("model", net.save(tmp_path / "m.tflite", None, [inside]), *npu(), report=True)
    assert [r["verdict"] for r in run.results] == ["pass", "unsupported", "pass"]
    assert "it never runs" in run.results[1]["detail"]
    assert run.status == 0
