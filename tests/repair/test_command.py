"""The command, against XNNPACK and the delegate that injects faults."""

import os
from types import SimpleNamespace

import numpy as np
import pytest

from delegate.graph import reader, writer
from delegate.graph.graph import Graph
from delegate.repair.faults import Fault, Site
from delegate.repair.proof import Check
from delegate.repair.search import Search
from delegate.results.result import Result, Verdict
from delegate.sources.generated import sweep
from tests.repair import plain
from tests.sources.model import nets
from tests.sources.model.nets import CODES, GATHER_NODE, Net


@pytest.fixture
def repair(cli, tmp_path):
    def run(model, *arguments):
        path = model.save(tmp_path / "m.tflite") if isinstance(model, Net) else model
        done = cli("repair", path, "-o", "out.tflite", *arguments, report=True)
        assert (tmp_path / "out.tflite").exists() == (done.status == 0), done.out + done.err
        if done.status == 0:
            before, after = (plain.answers(each) for each in (path, tmp_path / "out.tflite"))
            assert plain.bits(after) == plain.bits(before)
        return done

    return run


def edits(run):
    return [(edit["nodes"], edit["kind"]) for edit in run.report["repair"]["edits"]]


def shares(run, when):
    return [(s["delegated"], s["nodes"], s["partitions"]) for s in run.report["repair"][when]]


def chain(*operators):
    net = Net()
    x = net.input([2, 4])
    for operator in operators:
        x = net.node(operator, [x])
    return net


def self_product(net, x):
    turned = net.node("TRANSPOSE", [net.node("TANH", [x]), net.constant([1, 0, 2])])
    return net.node("BATCH_MATMUL", [turned, turned], table="BatchMatMulOptions")


def with_self_product(path, where):
    if where == "a loop":
        return nets.loop(path, self_product, (4, 4, 4))
    net = Net()
    self_product(net, net.input([4, 4, 4]))
    if where == "a signature":
        return nets.signatures(path, encode=chain("NEG"), decode=net)
    return net.save(path)


@pytest.mark.parametrize("where", ["the main subgraph", "a signature", "a loop"])
def test_xnnpack_gets_a_transposed_self_product_right(repair, tmp_path, where):
    model = with_self_product(tmp_path / "m.tflite", where)
    expected = plain.answers(model)
    if plain.distance(plain.answers(model, "XNNPACK"), expected) < 0.1:
        pytest.skip("this runtime's XNNPACK does not have the fault")
    run = repair(model, "--backend", "XNNPACK")
    assert [kind for _, kind in edits(run)] == ["barrier"]
    assert plain.distance(plain.answers(tmp_path / "out.tflite", "XNNPACK"), expected) < 1e-4


def test_a_sound_model_comes_back_byte_for_byte(repair, tmp_path):
    run = repair(nets.keypoints(), "--backend", "builtin,XNNPACK")
    assert (run.status, edits(run)) == (0, [])
    assert (tmp_path / "out.tflite").read_bytes() == (tmp_path / "m.tflite").read_bytes()


def test_a_rewrite_keeps_the_node_delegated_and_is_accounted_for(repair, faulty):
    run = repair(nets.keypoints(), *faulty("wrong_value", operator=CODES["GATHER_ND"]))
    assert (shares(run, "before"), shares(run, "after")) == ([(13, 13, 1)], [(13, 13, 1)])
    [edit] = run.report["repair"]["edits"]
    assert (edit["nodes"], edit["kind"], edit["verdict"]) == ([GATHER_NODE], "rewrite", "wrong")
    assert edit["tried"] == [
        f"a barrier {side} node 8: still wrong on external" for side in ("before", "after")
    ]
    assert "cured: node 8: written as RESHAPE and GATHER" in run.out
    assert (run.verdicts(), run.results[-1]["id"]) == ({"pass": 14}, "out/whole")


def test_identical_nodes_share_a_search_and_no_others_are_pinned(repair, cli, faulty):
    arguments = faulty("crash_invoke", operator=CODES["TANH"])
    run = repair(chain("NEG", "TANH", "ABS", "TANH", "NEG"), *arguments)
    assert (edits(run), shares(run, "after")) == ([([1], "pin"), ([3], "pin")], [(3, 5, 5)])
    assert run.err.splitlines()[-1] == "round 3: trying node 1 pinned to TFLite, and 1 more edit"
    again = cli("model", "out.tflite", *arguments, report=True)
    assert (again.status, again.report["environment"]["warnings"]) == (0, [])


def test_mobilenet_has_only_its_bad_convolutions_on_the_cpu(repair, faulty, shared):
    model = shared / "models/mobilenet_v1_0.25_128_quant.tflite"
    graph = reader.read(model)
    convolutions = (node for node in graph.nodes if node.operator == "CONV_2D")
    bad = [n.number for n in convolutions if graph.tensors[n.outputs[0]].shape == (1, 8, 8, 128)]
    run = repair(model, *faulty("wrong_value", operator=CODES["CONV_2D"], elements=8 * 8 * 128))
    assert edits(run) == [([number], "pin") for number in bad] != []
    assert shares(run, "after")[0][:2] == (len(graph.nodes) - len(bad), len(graph.nodes))


def test_each_pair_that_fails_together_gets_a_barrier_between(repair, faulty):
    arguments = faulty("raise_prepare", operator=CODES["NEG"], after=CODES["TANH"])
    run = repair(chain("TANH", "NEG", "ABS", "TANH", "NEG", "NEG"), *arguments)
    assert edits(run) == [([0, 1], "barrier"), ([3, 4], "barrier")]
    assert (shares(run, "after"), run.err.count("round")) == ([(8, 8, 1)], 1)


def test_one_file_is_right_on_several_backends(repair, faulty, tmp_path):
    net = Net()
    x = net.node("NEG", [net.input([1, 1, 1, 1, 1, 2, 5])])
    options = {"keep_num_dims": True}
    operands, shape = [x, net.weights(3, 5), -1], [1, 1, 1, 1, 1, 2, 3]
    net.node("FULLY_CONNECTED", operands, shape, "FullyConnectedOptions", options, version=5)
    run = repair(net, *faulty("zeros", operator=CODES["NEG"]), "--backend", "XNNPACK")
    assert ([0], "pin") in edits(run)
    assert {result["backend"] for result in run.results} == {"external", "XNNPACK"}
    assert (
        plain.distance(*(plain.answers(tmp_path / "out.tflite", b) for b in (None, "XNNPACK")))
        < 1e-4
    )


def test_a_constant_expression_is_computed_in_advance(repair, faulty, tmp_path):
    net = Net()
    x = net.input([2, 4])
    extents = net.node(
        "SHAPE", [x], [2], "ShapeOptions", {"out_type": "INT32"}, {"element": "int32"}
    )
    net.binary(
        "ADD",
        x,
        net.node(
            "CAST",
            [net.node("SUM", [extents, net.constant([0])], [], "ReducerOptions")],
            like={"element": "float32"},
        ),
    )
    delegate = faulty("wrong_value", operator=CODES["CAST"])
    assert edits(repair(net, *delegate)) == [([2], "pin")], "a resize changes that expression"
    net.binary("MUL", net.nodes[-1].outputs[0], net.weights(*net.tensors[x].shape))
    assert edits(repair(net, *delegate)) == [([2], "rewrite")]
    assert [node.operator for node in reader.read(tmp_path / "out.tflite").nodes] == ["ADD", "MUL"]


def test_an_edit_that_spoils_the_whole_model_gives_way_to_the_next():
    """The first node's barrier is to blame, which shows only once the second is cured."""
    graph = Graph((net := chain("NEG", "ABS")).tensors, net.nodes, net.inputs, [2])
    failure = Result("id", "suite", "name", "NEG", "external", Verdict.WRONG)
    faults = [[Fault(Site(0, (node,)), failure)] for node in (0, 1)]

    def prove(changes, first):
        if (0, 1) not in changes:
            return Check(faults=faults[1])
        return Check(problem="" if changes[0, 0].pinned else "it does not load")

    search = Search(
        SimpleNamespace(
            fails_with_no_delegate=lambda place: False, graphs={0: graph}, prove=prove, no_pin=""
        )
    )
    assert search.run(Check(faults=faults[0]))[1] == ""
    assert search.account(cured=True)[0].description == "node 0 pinned to TFLite"


def test_a_fault_that_only_other_inputs_show_is_cured_too(repair, cli, faulty, tmp_path):
    np.save(tmp_path / "x.npy", np.ones(400, np.float32))
    net = Net()
    net.node("NEG", [net.input([400])])
    arguments = [*faulty("zero_small", operator=CODES["NEG"]), "--input", "x.npy", "--invokes", 1]
    assert cli("model", net.save(tmp_path / "m.tflite"), *arguments).status == 1
    assert edits(repair(net, *arguments)) == [([0], "pin")]


@pytest.mark.parametrize("signatures", [1, 2])
def test_a_node_with_state_stays_and_the_others_move_out(repair, faulty, tmp_path, signatures):
    net = Net()
    x = net.node("NEG", [net.node("ABS", [net.input([1, 3])])])
    state = net.tensor([1, 3], variable=True)
    operands = [x, net.weights(3, 3), net.weights(3, 3), net.weights(3), state]
    y = net.node("RNN", operands, [1, 3], "RNNOptions", {"fused_activation_function": "TANH"})
    net.binary("ADD", x, net.dense(y, 3))
    if signatures == 2:
        net = nets.signatures(tmp_path / "two.tflite", first=net, second=chain("NEG", "TANH"))
    run = repair(net, *faulty("wrong_value", operator=CODES["RNN"]))
    assert edits(run) == [([2], "pin")]
    assert shares(run, "after") == [(4, 5, 3), (2, 2, 1)][:signatures]
    assert "pinned to TFLite: not possible: the node keeps state" in run.out


@pytest.mark.parametrize("backend", ["builtin", "external"])
def test_with_no_cure_it_says_what_was_tried_and_writes_nothing(repair, faulty, tmp_path, backend):
    """TFLite's own kernel is wrong here, so no pin helps."""
    graph = sweep.job_for("sweep/LESS/quantisation=distinct/type=qint16").test().graph
    (model := tmp_path / "m.tflite").write_bytes(writer.write(graph))
    run = repair(model, *(faulty() if backend == "external" else ["--backend", backend]))
    [fault] = run.report["repair"]["uncured"]
    assert (run.status, fault["nodes"]) == (1, [0])
    assert "pinned to TFLite: not possible: TFLite's own kernel fails there too" in run.out


def test_a_model_that_cannot_be_checked_is_not_handed_back(repair, cli, tmp_path):
    net = chain("NEG")
    net.node("CUSTOM", [1], custom_name=b"Mystery")
    run = repair(net, "--backend", "XNNPACK")
    assert run.status == 1
    assert "the whole model cannot be checked on XNNPACK" in run.report["repair"]["problem"]
    (tmp_path / "cli-report.json").rename(tmp_path / "saved.json")
    again = cli("report", "saved.json", report=True)
    assert (again.status, again.report["repair"]) == (1, run.report["repair"])


def test_delegate_more_keeps_only_rewrites_that_join_partitions(repair, faulty):
    arguments = faulty("decline", operator=CODES["GATHER_ND"])
    run = repair(nets.keypoints(), *arguments, "--delegate-more")
    assert edits(run) == [([GATHER_NODE], "rewrite")]
    assert (shares(run, "before")[0][0], shares(run, "after")) == (12, [(13, 13, 1)])
    net = Net()  # The rewrite needs a RESHAPE, which this delegate declines as well.
    x = net.reshape(net.node("NEG", [net.input([4])]), [2, 2])
    net.node("NEG", [net.node("GATHER_ND", [x, net.constant([[0, 1]])], [1], "GatherNdOptions")])
    assert edits(repair(net, *faulty("decline", elements=1), "--delegate-more")) == []


@pytest.mark.parametrize("output", ["m.tflite", "./link.tflite", "hard.tflite", "/dev/stdout"])
def test_the_original_is_never_written_to(cli, tmp_path, output):
    before = (model := chain("NEG").save(tmp_path / "m.tflite")).read_bytes()
    os.symlink(model, tmp_path / "link.tflite")
    os.link(model, tmp_path / "hard.tflite")
    run = cli("repair", "m.tflite", "-o", output, "--backend", "builtin")
    assert (run.status, run.out, model.read_bytes()) == (2, "", before)
