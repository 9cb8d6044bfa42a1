"""The user's own tolerance, and what lies in a model's own numbers."""

import shlex

import numpy as np
import pytest

from delegate.backends import choice as backends
from delegate.backends.precision import USUAL, Precision
from tests.sources.model.nets import CODES, Net, absurd_product, scales
from tests.support import addition, write_cases

FLOAT16 = Precision(float16=True)


def verdicts(results):
    return [str(result.verdict) for result in results]


@pytest.mark.parametrize(
    ("options", "given", "flags"),
    [
        ({}, None, ""),
        ({"reduce-fp32-to-fp16": "True"}, None, "--precision float16"),
        ({"enable-fast-math": "1"}, None, "--precision float16"),
        ({"reduce-fp32-to-fp16": "false"}, None, ""),
        ({"reduce-fp32-to-fp16": "true"}, "float32", "--precision float32"),
    ],
)
def test_options_that_lower_precision_are_a_hint_for_their_backend(options, given, flags):
    builtin, armnn = backends.choose(["builtin", "CpuAcc"], None, options, given).backends
    assert (builtin.precision, " ".join(armnn.precision_flags)) == (USUAL, flags)


def test_a_result_that_relied_on_it_says_so_and_its_command_repeats_it(cli, faulty, tmp_path):
    cases = write_cases(tmp_path / "cases.json", addition(2), addition(3))
    run = cli(cases, *faulty("drift", elements=3), "--precision", "float16", report=True)
    assert run.status == 0
    assert [r.get("relied_on") for r in run.results] == [None, "--precision float16"]
    assert "right only with --precision float16" in run.report["environment"]["warnings"][0]
    flags = ["--precision", "float16", "--steps", "3"]
    run = cli(cases, *faulty("wrong_value"), *flags, "--save-failures", "out", report=True)
    assert shlex.split(run.results[0]["command"])[-4:] == flags
    [tolerance] = (tmp_path / "out").glob("*/tolerance_0.npy")
    assert 0.002 < np.load(tolerance).max() < 0.02


def test_float16_forgives_a_thousandth_but_hides_no_fault(bench, jobs):
    net = Net()
    x = net.reshape(net.dense(net.node("TANH", [net.dense(net.input([4, 8]), 8)]), 8), [32])
    net.binary("MUL", x, net.constant([4000, 0.002] * 16, "float32"))
    found = jobs(net)
    assert verdicts(bench.results(found, "drift")) == ["wrong"] * 6
    assert verdicts(bench.results(found, "drift", FLOAT16)) == ["pass"] * 6
    for fault, operator, node in [("zero_small", "MUL", 4), ("drop_bias", "FULLY_CONNECTED", 0)]:
        results = bench.results([found[node], found[-1]], fault, FLOAT16, operator=CODES[operator])
        assert verdicts(results) == ["wrong"] * 2


def test_one_nodes_figure_is_not_given_for_others(cli, faulty, tmp_path):
    net = Net()
    net.node("NEG", [net.binary("MUL", net.input([2]), net.constant([10, 10], "float32"))])
    np.save(tmp_path / "x.npy", np.float32([1e5, 2e5]))
    flags = ["--input", "x.npy", "--precision", "float16", *faulty("zeros")]
    run = cli("model", net.save(tmp_path / "m.tflite"), *flags)
    assert "nodes 0-1, such as node 0: an operand reaches 2e+05" in run.out


@pytest.mark.parametrize(("steps", "verdict"), [(4, "wrong"), (5, "pass")])
def test_steps_allow_just_that_many_to_each_node(bench, jobs, steps, verdict):
    net = Net()
    x = net.input([64], "int8", scales=scales(1, 5))
    x = net.binary("ADD", x, net.constant([1], "int8", scales=scales(1, 5)))
    net.binary("MUL", x, net.constant([2], "int8", scales=scales(1)))
    fault = {"precision": Precision(steps=steps), "operator": CODES["ADD"]}
    added, _, whole = bench.results(jobs(net), "drop_zero_point", **fault)
    assert verdicts([added, whole]) == [verdict] * 2
    assert whole.relied_on == ("--steps 5" if verdict == "pass" else "")


def test_an_absurd_scale_is_named_and_tflite_is_blamed_for_it(check, cli, tmp_path):
    model = absurd_product().save(tmp_path / "m.tflite")
    product = check(model)[1]
    assert "its output's scale of 1.2e-35 is absurd" in product.detail
    assert "TFLite's reference kernel is itself wrong here" in product.detail
    run = cli("model", model, "--backend", "builtin", "--save-failures", "out", "--save-real-data")
    assert "TFLite's own kernels would fail it too" in run.out
    assert not list((tmp_path / "out").iterdir())
