"""The mirrored scenarios' names, and whether their data lets a check fail."""

import hashlib
from dataclasses import replace

import numpy as np
import pytest

from delegate import load_cases
from delegate.check.tolerance import bound_of_case
from delegate.operators import registry
from delegate.sources.builtin import armnn_suites

CASES = {case.name: case for case in load_cases() if case.suite == "armnn"}
JOBS = {job.id.removeprefix("armnn/"): job for job in armnn_suites.jobs("CpuRef")}


def differs(case, other):
    """By more than the tolerance."""
    right, other = (np.asarray(data, float) for data in (case.outputs[0].data, other))
    absolute, relative = bound_of_case(case).tolerance or (0, 0)
    return (abs(right - other) > absolute + relative * abs(right)).any()


def answer(case, **changes):
    return registry()[case.operator].evaluate(replace(case, **changes))[0]


def test_ids_differ_in_more_than_letter_case():
    assert len({job.id.lower() for job in armnn_suites.jobs("CpuRef")}) == 255


@pytest.mark.parametrize(
    ("scenario", "backend", "suite", "name"),
    [
        ("MUL_Activation", "CpuAcc", "ElementwiseBinary_CpuAccTests", "MUL_Actiation_CpuAcc_Test"),
        ("MUL_Activation", "GpuAcc", "ElementwiseBinary_GpuAccTests", "MUL_Activation_GpuAcc_Test"),
        ("Slice_Size", "GpuAcc", "StridedSlice_GpuAccTests", "Slice_Size_GpuAcc_Test"),
        ("Slice_Size", "XNNPACK", "Slice_XNNPACKTests", "Slice_Size_XNNPACK_Test"),
    ],
)
def test_arms_spellings_are_kept(scenario, backend, suite, name):
    [job] = [job for job in armnn_suites.jobs(backend) if job.id == f"armnn/{scenario}"]
    assert (job.suite, job.name) == (suite, name)


def test_the_inputs_are_the_same_everywhere():
    digest = hashlib.sha256()
    for case in CASES.values():
        digest.update(b"".join(tensor.data.tobytes() for tensor in case.operands))
    assert digest.hexdigest()[:16] == "4b04fa109d11644a"


def test_no_single_value_passes_for_an_answer():
    flat = {
        name
        for name, case in CASES.items()
        if (data := case.outputs[0].data).size > 1 and not differs(case, data.flat[0])
    }
    assert {CASES[name].operator for name in flat} == {"FILL"}


def test_zeros_pass_only_where_an_activation_gives_them():
    names = [name for name, case in CASES.items() if not differs(case, 0)]
    assert names == ["FullyConnected_Activation", "FullyConnected_Weights_As_Inputs_Activation"]


def test_at_most_half_of_a_quantised_answer_is_saturated():
    for name, case in CASES.items():
        output = case.outputs[0]
        if output.quantisation:
            bounds = np.iinfo(output.data.dtype)
            assert np.isin(output.data, [bounds.min, bounds.max]).mean() <= 0.5, name


def test_a_dropped_activation_shows():
    unseen = {
        name
        for name, case in CASES.items()
        if case.options.get("fused_activation_function", "").startswith("RELU")
        and not differs(
            case, answer(case, options={**case.options, "fused_activation_function": "NONE"})
        )
    }
    # These cannot be more than a step below zero.
    assert unseen == {
        "MaxPooling2d_Uint8_Relu",
        "AveragePooling2d_Uint8_Relu",
        "L2Pooling2d_FP32_Relu",
    }


def test_a_dropped_bias_shows():
    operators = ("CONV_2D", "CONV_3D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
    biased = {name: case for name, case in CASES.items() if case.operator in operators}
    assert len(biased) == 16
    for name, case in biased.items():
        data, weights, bias = case.inputs
        without = answer(case, inputs=[data, weights, replace(bias, data=bias.data * 0)])
        assert differs(case, without) or not case.outputs[0].data.any(), name


def test_a_dynamic_scenario_declares_no_output_shape():
    test = JOBS["PreluFp32SimpleDynamicTest"].test()
    assert test.graph.tensors[test.graph.outputs[0]].shape == ()
    assert test.expected[0].outputs[0].shape == (1, 2, 3)


def test_every_product_of_a_scenario_is_judged(cli, faulty):
    run = cli("--id", "armnn/BATCH_MATMUL_*", *faulty("wrong_value"), report=True)
    assert run.verdicts() == {"wrong": 2}
    test = JOBS["BATCH_MATMUL_Int8"].test()
    assert len(test.expected[0].outputs) == len(test.graph.nodes) == 8
