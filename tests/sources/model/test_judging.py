"""The judge of a model neither misses a fault nor takes rounding for one."""

import numpy as np
import pytest

from delegate import build_model
from delegate.sources.generated import sweep
from tests.sources.model.nets import CODES, Net, edited, loop, scales
from tests.sources.model.planting import (
    FAULTS,
    ONLY_AS_AN_OUTPUT,
    ONLY_WHEN_FUSED,
    WITH_NEIGHBOURS,
    deep_quantised,
    only_in,
)


@pytest.fixture(scope="module")
def deep(bench, tmp_path_factory):
    return bench.jobs(deep_quantised(10).save(tmp_path_factory.mktemp("deep") / "deep.tflite"))


def verdicts(results):
    return [str(result.verdict) for result in results]


def boxes_and_scores(net, operator):
    factors = np.diag([4000, 0.005, 4000, 0.005]).astype(np.float32)
    x = net.input([4, 4])
    if operator == "MUL":
        return net.binary("MUL", x, net.constant(factors.diagonal(), "float32"))
    # With its output kept as a variable, an RNN has no NumPy reference.
    weights = [net.constant(factors, "float32"), net.constant(np.zeros((4, 4)), "float32")]
    operands = [
        x,
        *weights,
        net.constant(np.zeros(4), "float32"),
        net.tensor([4, 4], variable=True),
    ]
    return net.node("RNN", operands, table="RNNOptions")


@pytest.mark.parametrize("operator", ["MUL", "RNN"])
def test_small_values_are_not_hidden_by_large_ones(bench, jobs, operator):
    net = Net()
    net.node("NEG", [boxes_and_scores(net, operator)])
    found = jobs(net)
    assert verdicts(bench.results(found)) == ["pass"] * 3
    zeroed = bench.results(found, "zero_small", operator=CODES[operator])
    assert verdicts(zeroed) == ["wrong", "pass", "wrong"]


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("node", [1, 6])
def test_a_fault_that_needs_neighbours_is_named_in_a_deep_network(bench, deep, fault, node):
    options = only_in(deep[node]) | {"place": WITH_NEIGHBOURS}
    alone, whole = bench.results([deep[node], deep[-1]], fault, **options)
    assert verdicts([alone, whole]) == ["pass", "wrong"]
    assert f"node {node} is right alone, but wrong beside its neighbours" in whole.detail


@pytest.mark.parametrize(
    ("model", "node", "fault"),
    [
        ("pretrainedResnet_quant", 2, "swap_channels"),
        ("pretrainedResnet_quant", 9, "drop_zero_point"),
        ("pretrainedResnet", 7, "zeros"),
        ("mobilenet_v1_0.25_128_quant", 13, "swap_channels"),
    ],
)
def test_a_fault_is_named_in_other_peoples_models(bench, shared, model, node, fault):
    found = bench.jobs(shared / f"models/{model}.tflite")
    options = only_in(found[node])
    assert verdicts(bench.results(found[node - 1 : node + 1], fault, **options)) == [
        "pass",
        "wrong",
    ]
    [whole] = bench.results(found[-1:], fault, place=WITH_NEIGHBOURS, **options)
    assert whole.verdict == "wrong"
    assert f"node {node} is right alone" in whole.detail


def test_a_fault_between_nodes_counts_though_these_inputs_hide_it(bench, jobs):
    net = Net()
    net.binary("MUL", net.node("NEG", [net.input([4])]), net.constant([1, 1, 1, 0], "float32"))
    *nodes, whole = bench.results(jobs(net), "wrong_value", operator=CODES["NEG"], place=1)
    assert verdicts([*nodes, whole]) == ["pass", "pass", "wrong"]
    assert "these inputs hide the fault" in whole.detail


def test_where_rounding_grows_gross_a_delegate_that_fuses_is_judged_in_stretches(bench, deep):
    [whole] = bench.results(deep[-1:], fuses=1)
    assert whole.deviation.error > 0.5
    assert whole.verdict == "pass"
    assert "judged in stretches" in whole.detail


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_of_fusing_shows_in_a_stretch(bench, deep, fault):
    [whole] = bench.results(deep[-1:], fault, fuses=1, place=ONLY_WHEN_FUSED, **only_in(deep[2]))
    assert whole.verdict == "wrong"
    assert "the stretch of nodes 0-" in whole.detail


def test_a_fault_of_a_thousandth_in_fused_floats_is_wrong(bench, jobs):
    net = Net()
    net.dense(net.node("RELU", [net.dense(net.input([4, 8]), 8)]), 8)
    whole = jobs(net)[-1:]
    assert verdicts(bench.results(whole, fuses=1)) == ["pass"]
    drifting = bench.results(whole, "drift", operator=CODES["RELU"], place=ONLY_WHEN_FUSED)
    assert verdicts(drifting) == ["wrong"]


def test_what_cannot_be_judged_is_no_pass(bench, jobs):
    """The second node turns one step of the first into a hundred."""
    net = Net()
    x = net.input([64], "int8", scales=scales(1))
    x = net.binary("ADD", x, net.constant([0], "int8", scales=scales(1)))
    net.binary("MUL", x, net.constant([100], "int8", scales=scales(1)))
    [whole] = bench.results(jobs(net, np.arange(64, dtype=np.int8) % 2)[-1:], fuses=1)
    assert whole.verdict == "unsupported"
    assert "rounding cannot be told from a fault" in whole.detail


def test_a_node_that_cannot_run_alone_excuses_neither_itself_nor_others(bench, tmp_path):
    def newer_options(model, schema):
        node = model.subgraphs[0].operators[2]
        node.builtinOptions2Type = 200
        node.builtinOptions2 = schema.StablehloCaseOptionsT()

    found = bench.jobs(edited(deep_quantised(3).save(tmp_path / "m.tflite"), newer_options))
    assert verdicts(bench.results(found)) == ["pass", "pass", "unsupported", *["pass"] * 3]
    for node in (2, 3):
        options = only_in(found[node]) | {"place": WITH_NEIGHBOURS}
        [whole] = bench.results(found[-1:], "swap_channels", **options)
        assert whole.verdict == "wrong"
        assert f"node {node} is " in whole.detail


def test_each_output_has_its_figures_and_each_node_its_error(bench, jobs):
    net = Net()
    flipped = net.node("NEG", [net.input([1, 8])])
    outputs = [net.node("ABS", [net.inputs[0]]), net.node("RELU", [flipped])]
    values = -np.arange(1, 9, dtype=np.float32)[None]
    *_, job = jobs(net, values, outputs=outputs)
    found = [job.of(job.test().of(job.test().graph.at([0])))]  # Without the seeded invoke.
    [whole] = bench.results(found[-1:], "swap_channels", operator=CODES["NEG"])
    right, off = whole.outputs
    assert (right.name, right.largest_error, right.snr_db, right.top1) == ("t2", 0, None, None)
    assert (off.name, off.largest_error, off.mean_error) == ("t3", 7, 14 / 8)
    assert (off.cosine, off.snr_db) == pytest.approx((155 / 204, 10 * np.log10(204 / 98)))
    assert [(each.node, each.error) for each in whole.growth] == [(0, 7 / 8), (1, 0), (2, 7 / 8)]


def test_class_scores_have_their_top_classes_compared(bench, jobs):
    net = Net()
    logits = net.node("NEG", [net.input([1, 8])])
    net.reshape(net.node("SOFTMAX", [logits], table="SoftmaxOptions", options={"beta": 1.0}), [8])
    found = jobs(net, -np.arange(1, 9, dtype=np.float32)[None])
    [whole] = bench.results(found[-1:], "swap_channels", operator=CODES["NEG"])
    assert [(each.top1, each.top5) for each in whole.outputs] == [(False, 4)]


@pytest.mark.parametrize("fault", ["none", "drift", "zero_small", "wrong_value"])
def test_model_and_run_give_one_verdict_for_the_same_node_and_answer(bench, tmp_path, fault):
    names = ["ADD", "MUL", "SOFTMAX", "FULLY_CONNECTED", "MEAN", "EXP", "TRANSPOSE"]
    cases = [next(iter(sweep.jobs([entry], 0))) for entry in sweep.operators_named(names)]
    nodes = []
    for number, job in enumerate(cases):
        model, inputs = tmp_path / f"{number}.tflite", tmp_path / f"{number}.npz"
        model.write_bytes(build_model(case := job.recipe()))
        np.savez(inputs, *[tensor.data for tensor in case.operands if not tensor.constant])
        nodes.append(bench.jobs(model, inputs)[0])
    by_run, by_model = (bench.results(jobs, fault) for jobs in (cases, nodes))
    where = [
        [(r.verdict, r.difference and r.difference.window_differs) for r in each]
        for each in (by_run, by_model)
    ]
    assert where[0] == where[1]
    assert ("wrong" in verdicts(by_run)) == (fault != "none")


def test_a_last_node_that_is_wrong_only_when_fused_is_not_excused(bench, jobs):
    """The run that looks inside is right, and says nothing for the real one."""
    net = Net()
    net.node("NEG", [net.node("TANH", [net.input([8])])])
    [whole] = bench.results(jobs(net)[-1:], "wrong_value", place=ONLY_WHEN_FUSED)
    assert (whole.verdict, whole.difference.index, whole.difference.differing) == ("wrong", (7,), 1)


def test_a_crash_that_only_looking_inside_brings_out_is_not_the_models(bench, jobs):
    net = Net()
    net.node("NEG", [net.node("TANH", [net.input([8])])])
    found, fault = jobs(net)[-1:], {"fault": "crash_invoke", "place": ONLY_AS_AN_OUTPUT}
    [inner] = bench.results(found, operator=CODES["TANH"], **fault)
    [last] = bench.results(found, operator=CODES["NEG"], **fault)
    assert verdicts([inner, last]) == ["pass", "crash"]
    assert "with its inner tensors as outputs, the process died with SIGSEGV" in inner.detail


def test_rounding_in_a_quantised_loop_is_not_called_a_fault(bench, tmp_path):
    def body(net, x):
        x = net.node("QUANTIZE", [x], like={"element": "int8", "scales": scales(1 / 64)})
        x = net.binary("MUL", x, net.constant([3], "int8", scales=scales(1)))
        return net.node("DEQUANTIZE", [x], like={"element": "float32", "scales": None}, version=2)

    found = bench.jobs(loop(tmp_path / "m.tflite", body, shape=(256,)))
    [whole] = bench.results(found[-1:], fuses=1)
    assert (whole.verdict, whole.deviation.error > 0.1) == ("unsupported", True)
