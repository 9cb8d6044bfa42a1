"""Cutting out every kind of node, and judging it."""

import copy
import pickle

import numpy as np
import pytest

from delegate import build_model
from delegate.check.test import Test
from delegate.graph import random_data
from delegate.operators import registry
from delegate.results.reasons import Reason
from delegate.sources.generated import sweep
from tests.sources.model.nets import Net, edited, scales


def verdicts(results):
    return [str(result.verdict) for result in results]


@pytest.mark.parametrize("backend", ["builtin", "XNNPACK"])
def test_other_peoples_models_raise_no_alarm(shared, check, backend):
    models = sorted((shared / "models").glob("*.tflite"))
    assert len(models) >= 6
    for model in models:
        results = check(model, backend=backend)
        custom = [result for result in results if result.operator.startswith("Signal")]
        assert {r.detail for r in custom} <= {"the runtime lacks this custom operator"}
        for result in results[: -1 if custom else None]:
            if result not in custom:
                assert result.verdict in ("pass", "fallback"), result
                if result.node is not None and result.verdict == "pass":
                    assert (
                        result.deviation.error
                        <= {"steps": 1, "relative": 1e-5}[result.deviation.unit]
                    )
                elif result.is_own_work:  # Rounding adds up, but the answer stays the same.
                    assert min(output.cosine for output in result.outputs) > 0.98


def test_every_operator_with_an_entry_survives_cutting_and_random_data(tmp_path, jobs_of, embedded):
    builtin, lacking = embedded["builtin"], []
    for name, entry in registry().items():
        base = next(iter(sweep.jobs([entry], 0)))
        if builtin.attempt(base).verdict != "pass":
            lacking.append(name)
            continue
        case, model = base.recipe(), tmp_path / f"{name}.tflite"
        model.write_bytes(build_model(case))
        fed = [tensor.data for tensor in case.operands if not (tensor.constant or tensor.variable)]
        np.savez(tmp_path / "inputs.npz", *fed)
        node, _ = jobs_of(model, *[tmp_path / "inputs.npz"] * bool(fed))
        result = builtin.attempt(node)
        assert result.verdict == "pass", (name, result)
        graph = node.test().graph
        answers = [graph.tensors[number].value() for number in graph.outputs]
        is_off = result.note(Reason.REFERENCE_KERNEL_IS_OFF)
        for tensor, value in () if is_off else zip(case.outputs, answers, strict=True):
            np.testing.assert_allclose(value, tensor.data, rtol=1e-3, atol=1e-3, err_msg=name)
        anonymous = Test(random_data.anonymous(node.test().graph, 1, 1))
        assert builtin.attempt(node.of(anonymous)).verdict == "pass", name
    assert lacking == []


def test_operators_without_entries_omitted_operands_and_state(tmp_path, check):
    net = Net()
    state = net.tensor([1, 3], variable=True)
    operands = [net.input([1, 4]), net.weights(3, 4), net.weights(3, 3), net.weights(3), state]
    x = net.node("RNN", operands, [1, 3], "RNNOptions", {"fused_activation_function": "TANH"})
    x = net.node("FULLY_CONNECTED", [x, net.weights(2, 3), -1], [1, 2], "FullyConnectedOptions")
    net.node("CUMSUM", [x, net.constant(1)], table="CumsumOptions", options={"reverse": True})
    results = check(net.save(tmp_path / "m.tflite"))
    assert verdicts(results) == ["pass"] * 4
    assert "variable float32[1,3], fused_activation_function=TANH" in results[0].signature
    assert "omitted" in results[1].signature


def test_an_input_may_take_any_extent_that_the_signature_leaves_open(tmp_path, check):
    net = Net()
    x = net.input([1, 4], shape_signature=(-1, 4))
    net.node("TANH", [net.node("NEG", [x], like={"shape_signature": (-1, 4)})])
    np.save(tmp_path / "x.npy", np.ones((5, 4), np.float32))
    results = check(net.save(tmp_path / "m.tflite"), tmp_path / "x.npy")
    assert verdicts(results) == ["pass"] * 3
    assert results[1].signature == "TANH(float32[5,4]) -> float32[5,4]"


def test_weights_stored_as_float16_stay_constants(tmp_path, check):
    net = Net()
    half = net.constant(net.random.uniform(-1, 1, (3, 4)), "float16")
    weights = net.node("DEQUANTIZE", [half], like={"element": "float32"}, version=3)
    net.node("FULLY_CONNECTED", [net.input([1, 4]), weights, -1], [1, 3], "FullyConnectedOptions")
    _, dense, whole = check(net.save(tmp_path / "m.tflite"), backend="XNNPACK")
    assert "const float32[3,4]" in dense.signature
    assert verdicts([dense, whole]) == ["pass", "pass"]


@pytest.mark.parametrize("backend", ["builtin", "XNNPACK"])
def test_eight_bit_weights_with_float_data_raise_no_alarm(tmp_path, check, backend):
    net = Net()
    weights = net.constant(net.random.integers(-127, 128, (32, 64)), "int8", scales=scales(0.01))
    operands = [net.input([2, 64]), weights, net.weights(32)]
    net.node("FULLY_CONNECTED", operands, [2, 32], "FullyConnectedOptions", version=3)
    node, _ = check(net.save(tmp_path / "m.tflite"), backend=backend)
    assert node.verdict in ("pass", "fallback")
    assert node.deviation.error < node.deviation.allowed < 4 / 127


def test_int4_weights_are_carried_over(tmp_path, check):
    net = Net()
    packed = net.random.integers(0, 256, 16, np.uint8)
    weights = net.tensor([4, 8], "int4", values=(packed,), constant=True, scales=scales(0.1))
    x = net.input([1, 8], "int8", scales=scales(0.1))
    like = {"scales": scales(0.5)}
    net.node(
        "FULLY_CONNECTED", [x, weights, -1], [1, 4], "FullyConnectedOptions", like=like, version=10
    )
    node, whole = check(net.save(tmp_path / "m.tflite"))
    assert "const qint4[4,8]" in node.signature
    assert node.verdict == whole.verdict == "pass"


def test_weights_after_the_flatbuffer_are_carried_over(keypoints, jobs_of, check):
    before = jobs_of(keypoints)[0].test().graph.tensors[1].value()

    def move_out(model, schema):
        buffer = model.buffers[model.subgraphs[0].tensors[1].buffer]
        buffer.data, buffer.offset, buffer.size = None, 2**16, before.nbytes

    data = edited(keypoints, move_out).read_bytes()
    keypoints.write_bytes(data.ljust(2**16, b"\0") + before.tobytes())
    assert (jobs_of(keypoints)[0].test().graph.tensors[1].value() == before).all()
    assert verdicts(check(keypoints)) == ["pass"] * 14


def _sparse(model, schema):
    model.subgraphs[0].tensors[_dense(model).inputs[1]].sparsity = schema.SparsityParametersT()


def _newer_field(model, schema):
    class Newer:
        def Pack(self, builder):
            builder.StartObject(40)
            builder.PrependInt32Slot(39, 1, 0)
            return builder.EndObject()

    _dense(model).builtinOptions = Newer()


def _quant_spec(model, schema):
    _dense(model).builtinOptions.quantSpec = [1, 2, 3]


def _newer_type(model, schema):
    model.subgraphs[0].tensors[_dense(model).inputs[1]].type = 99


def _newer_table(model, schema):
    _dense(model).builtinOptions2Type = 200
    _dense(model).builtinOptions2 = schema.StablehloCaseOptionsT()


def _newer_operator(model, schema):
    code = model.operatorCodes[_dense(model).opcodeIndex]
    code.builtinCode, code.deprecatedBuiltinCode = 999, 127


def _external_weights(model, schema):
    model.subgraphs[0].tensors[_dense(model).inputs[1]].externalBuffer = 1


def _dense(model):
    return model.subgraphs[0].operators[6]


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (_sparse, "TFLite itself rejects it"),
        (_newer_field, "FullyConnectedOptions has fields newer than the schema"),
        (_newer_table, "options are of a kind newer than the schema"),
        (_newer_operator, "its operator is newer than the schema"),
        (_newer_type, "has a type newer than the schema"),
        (_quant_spec, "whose arithmetic this tool does not know"),
        (_external_weights, "data in another file"),
    ],
)
def test_what_cannot_be_carried_over_says_so_and_the_rest_is_checked(
    keypoints, check, edit, reason
):
    *nodes, _ = check(edited(keypoints, edit))
    assert verdicts(nodes) == ["pass"] * 6 + ["unsupported"] + ["pass"] * 6
    assert reason in nodes[6].detail


def test_control_flow_is_unsupported_alone_and_runs_in_the_whole(tmp_path, check):
    net = Net()
    x = net.node("NEG", [net.input([4])])
    options = {"then_subgraph_index": 1, "else_subgraph_index": 1}
    like = {"element": "float32"}
    x = net.node("IF", [net.constant([True], "bool"), x], [4], "IfOptions", options, like)
    net.node("TANH", [x])

    def add_branch(model, schema):
        branch = copy.deepcopy(model.subgraphs[0])
        branch.operators, branch.outputs = branch.operators[:1], [1]
        branch.tensors = branch.tensors[:2]
        model.subgraphs.append(branch)

    results = check(edited(net.save(tmp_path / "m.tflite"), add_branch))
    assert verdicts(results) == ["pass", "unsupported", "pass", "pass", "pass"]
    assert "control flow" in results[1].detail
    assert results[2].detail == ""  # Its input is the real one.


def test_strings_are_unsupported_with_the_reason(tmp_path, check):
    net = Net()
    words = net.input([2], "string")
    net.node("LOGICAL_NOT", [net.node("EQUAL", [words, words], like={"element": "bool"})])
    equal, rest, whole = check(net.save(tmp_path / "m.tflite"))
    assert verdicts([equal, rest, whole]) == ["unsupported", "pass", "unsupported"]
    assert "type string" in equal.detail
    assert "random" in rest.detail


def test_a_job_holds_no_weights(tmp_path, jobs_of):
    net = Net()
    net.dense(net.dense(net.input([1, 512]), 512), 512)
    assert max(len(pickle.dumps(job)) for job in jobs_of(net.save(tmp_path / "m.tflite"))) < 5000
