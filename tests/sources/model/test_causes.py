"""What in the model explains a verdict, and weights that are not stored plainly."""

import numpy as np
import pytest

from delegate.check import causes
from delegate.graph import random_data, reader
from delegate.graph.graph import Blocks
from tests.sources.model.nets import Net, computed_shape, quantised_dense, scales


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, ""),
        ({"bias_scale": 0.02}, "the bias has scale 0.02, and not 0.01, the product"),
        ({"weights_zero_point": 3}, "int8 weights have a zero point other than 0"),
    ],
)
def test_rules_of_weights(changes, words):
    graph = quantised_dense(**changes).graph()
    found = causes.broken_rule(graph, graph.nodes[0])
    assert (words in str(found or ""), bool(found)) == (True, bool(words))


@pytest.mark.parametrize(
    ("operator", "output", "is_broken"),
    [
        ("SOFTMAX", scales(1 / 256, -128), False),
        ("SOFTMAX", scales(1 / 128, -128), True),
        ("TANH", scales(1 / 128, 1), True),
        ("RESHAPE", scales(0.1), False),
        ("RESHAPE", scales(0.2), True),
        ("RELU", scales(0.2), False),
    ],
)
def test_rules_of_outputs(operator, output, is_broken):
    net = Net()
    net.node(operator, [net.input([4], "int8", scales=scales(0.1))], like={"scales": output})
    assert bool(causes.broken_rule(net.graph(), net.nodes[0])) == is_broken


def test_a_broken_rule_is_said_first(cli, faulty, tmp_path):
    model = quantised_dense(bias_scale=0.011).save(tmp_path / "m.tflite")
    run = cli("model", model, *faulty("wrong_value"), report=True)
    assert run.out.startswith("the model breaks TFLite's quantisation rules")
    assert [r["notes"][0]["reason"] for r in run.results] == ["broken_rule"] * 2


def test_the_node_that_computes_a_shape_is_named():
    graph = computed_shape().graph()
    shapes = causes.RunTimeShapes(graph)
    own = "node 0 (ABS) computes the shape of its output at run time"
    assert [str(shapes.of_node(node) or "") for node in graph.nodes] == [
        "",
        own,
        f"at node 1 (TILE), {own}",
    ]


def test_sparse_weights_are_cut_out_and_replaced_in_a_reproducer(tmp_path, check):
    dense, sparse = (
        quantised_dense(sparse=flag).save(tmp_path / f"{flag}.tflite") for flag in (False, True)
    )
    node, whole = check(sparse)
    assert (node.verdict, whole.verdict) == ("pass", "pass")
    assert "const sparse qint8[8,64]" in node.signature
    assert sparse.stat().st_size != dense.stat().st_size
    graph = reader.read(sparse)
    ours, theirs = (g.tensors[1].raw() for g in (graph, random_data.anonymous(graph, 1, 1)))
    assert (ours.size, (ours == theirs).mean() < 0.1) == (theirs.size, True)


@pytest.mark.parametrize("backend", ["builtin", "XNNPACK"])
def test_blockwise_weights_are_cut_out_with_their_scales(tmp_path, check, backend):
    pytest.importorskip("ai_edge_litert")
    net = Net()
    x = net.node("TANH", [net.input([2, 64])])
    block_scales = net.constant(net.random.uniform(0.01, 0.1, (8, 2)), "float16")
    packed = net.random.integers(0, 256, 256, np.uint8)
    blocks = Blocks(block_scales, -1, 32)
    weights = net.tensor([8, 64], "int4", values=(packed,), constant=True, blocks=blocks)
    net.node("FULLY_CONNECTED", [x, weights, -1], [2, 8], "FullyConnectedOptions", version=12)
    results = check(net.save(tmp_path / "m.tflite"), backend=backend)
    assert [result.verdict for result in results] == ["pass"] * 3, results[1].detail
