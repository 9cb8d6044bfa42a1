from dataclasses import replace

import numpy as np
import pytest

from delegate.case import Quantisation, Tensor
from delegate.errors import InvalidCase, Unsupported
from delegate.operators import registry
from delegate.sources.generated import sweep
from tests.operators.single_input_support import accepts, assert_answer, case, lowered, t
from tests.operators.window_support import answered, image, nchw, smallest

ROW, TAPS = image([[1, 2, 3, 4]]), image([[1, 10]])
PIXEL = t([[[[1, 2]]]])


def conv(inputs, output, operator="CONV_2D", **options):
    return case(operator, inputs, output, **{"stride_h": 1, "stride_w": 1} | options)


def transposed(output, **options):
    inputs = [t(output.data.shape, "int32"), image([[1, 10, 100]]), image([[1, 2]])]
    return conv(inputs, output, "TRANSPOSE_CONV", stride_w=2, **options)


PER_CHANNEL = Tensor(np.full((2, 1, 1, 1), 4, np.int8), Quantisation((0.5, 0.25), (0, 0)))


@pytest.mark.parametrize(
    "example",
    [
        conv([ROW, TAPS], image([[21, 32, 43]]), padding="VALID"),
        # The odd element of padding comes last.
        conv([ROW, TAPS, t([0.5])], image([[21.5, 32.5, 43.5, 4.5]])),
        conv([ROW, TAPS], image([[20, 31, 42, 3]]), dilation_w_factor=2),
        conv([ROW, TAPS], image([[21, 4]]), stride_w=3),
        conv([ROW, TAPS, t([-25])], image([[0, 6, 6, 0]]), fused_activation_function="RELU6"),
        conv([image([[1], [2]]), image([[1], [10]])], image([[21], [2]])),
        # Two groups, of two filters each.
        conv([PIXEL, t(np.reshape([1, 2, 10, 20], (4, 1, 1, 1)))], t([[[[1, 2, 20, 40]]]])),
        # (5 - 1) * 2 times 2 and 1, plus 3 steps of 1 and 0.5.
        conv(
            [image([[5]], "int8", 2.0, 1), PER_CHANNEL, t([3, 3], "int32")],
            t([[[[28, 9]]]], "int8", 0.5, -10),
        ),
        conv([PIXEL, t([[[[1, 2, 10, 20]]]])], t([[[[1, 2, 20, 40]]]]), "DEPTHWISE_CONV_2D"),
        conv(
            [image([[[1]], [[2]], [[3]]]), t(np.reshape([1, 10], (2, 1, 1, 1, 1)))],
            image([[[21]], [[3]]]),
            "CONV_3D",
            stride_d=2,
        ),
        transposed(image([[1, 10, 102, 20, 200]]), padding="VALID"),
        transposed(image([[1, 10, 102, 20, 200, 0]]), padding="VALID"),
        transposed(image([[1, 10, 102, 20]])),
        transposed(image([[10, 102, 20]])),
    ],
    ids=str,
)
def test_worked_example(example):
    assert_answer(example)


@pytest.mark.parametrize(
    ("example", "error", "problem"),
    [
        (conv([ROW, PIXEL], ROW), InvalidCase, "no equal groups"),
        (conv([ROW, TAPS, t([1, 2])], ROW), InvalidCase, "one value for each channel"),
        (conv([ROW, TAPS], ROW, dilation_w_factor=4, padding="VALID"), InvalidCase, "exceeds"),
        (conv([ROW, TAPS], ROW, dilation_w_factor=2**30), Unsupported, "over the limit"),
        (conv([ROW, TAPS], ROW, groups=2), Unsupported, "unknown attribute"),
        (conv([ROW, TAPS], ROW, fused_activation_function="TANH"), Unsupported, "does not fuse"),
        (
            conv([ROW, TAPS], ROW, "DEPTHWISE_CONV_2D", depth_multiplier=2),
            InvalidCase,
            "contradict",
        ),
        (conv([ROW, replace(PER_CHANNEL, data=TAPS.data.astype("i1"))], ROW), InvalidCase, "scale"),
        (transposed(image([[0] * 5])), InvalidCase, "no convolution of"),
        (transposed(image([[0] * 7]), padding="VALID"), InvalidCase, "no convolution of"),
        (transposed(image([[0] * 4]), dilation_w_factor=2), Unsupported, "unknown attribute"),
    ],
)
def test_what_the_reference_does_not_model_is_refused(example, error, problem):
    with pytest.raises(error, match=problem):
        answered(example)


@pytest.mark.parametrize("name", ["CONV_2D/layer=residual", "CONV_2D/layer=super_resolution"])
def test_one_missing_term_of_thousands_is_wrong(name):
    example = sweep.job_for(f"sweep/{name}").recipe()
    source, filter, bias = example.inputs
    short = filter.data.copy()
    short[0, 1, 1, 0] = 0
    lacking = answered(replace(example, inputs=[source, Tensor(short), bias]))
    assert not accepts(example, lacking.outputs[0].data)


@pytest.mark.parametrize(("activation", "may"), [("RELU", True), ("NONE", False)])
def test_only_a_fused_activation_may_clamp_a_nan(activation, may):
    inputs = [image([[np.nan, 1]]), TAPS]
    example = answered(conv(inputs, ROW, fused_activation_function=activation))
    assert accepts(example, image([[0, 1]]).data) == may
    assert not accepts(example, image([[np.nan, 0]]).data)


def test_every_size_that_a_transposed_convolution_allows_is_swept():
    jobs = sweep.jobs([registry()["TRANSPOSE_CONV"]])
    heights = {"SAME": set(), "VALID": set()}
    for job in jobs:
        if set(dict(job.axis_values)) <= {"output", "padding", "stride"} and "stride=3" in job.id:
            made = job.recipe()
            heights[made.options["padding"]].add(made.outputs[0].data.shape[1])
    assert heights == {"SAME": {7, 8, 9}, "VALID": {9, 10, 11}}


@pytest.mark.parametrize(
    "name",
    [
        "CONV_2D/groups=2/type=qint8",
        "DEPTHWISE_CONV_2D/multiplier=3/type=qint8",
        "CONV_3D/padding=VALID/stride=2",
        "TRANSPOSE_CONV/bias=constant/padding=VALID/type=qint8",
    ],
)
def test_any_convolution_can_shrink_to_one_product(name):
    example = smallest(sweep.job_for(f"sweep/{name}").recipe())
    data = [t for t in (*example.operands, *example.outputs) if t.data.ndim > 1]
    assert [t.data.size for t in data] == [1, 1, 1]


TWO_ROWS = t([[[[1, 2, 3]], [[4, 5, 6]]]])
TWO_FILTERS = t([[[[1, 10]]], [[[2, 0]]]])


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "output", "becomes"),
    [
        ("Conv", [TWO_ROWS, t([[[[1, 10]], [[2, 0]]]])], {}, nchw([[29, 42]]), "CONV_2D"),
        ("Conv", [nchw([1, 2]), nchw([1, 10]), t([5])], {"pads": [0, 1]}, nchw([26, 7]), "CONV_2D"),
        (
            "Conv",
            [TWO_ROWS, TWO_FILTERS],
            {"group": 2},
            t([[[[21, 32]], [[8, 10]]]]),
            "DEPTHWISE_CONV_2D",
        ),
        ("Conv", [nchw([[[1]], [[2]]]), nchw([[[1]], [[10]]])], {}, nchw([[[21]]]), "CONV_3D"),
        (
            "ConvTranspose",
            [TWO_ROWS, TWO_FILTERS],
            {"group": 2},
            t([[[[1, 12, 23, 30]], [[8, 10, 12, 0]]]]),
            "TRANSPOSE_CONV",
        ),
        (
            "ConvTranspose",
            [nchw([1, 2]), nchw([1, 10, 100])],
            {"strides": [2], "auto_pad": "SAME_UPPER"},
            nchw([1, 10, 102, 20]),
            "TRANSPOSE_CONV",
        ),
    ],
)
def test_onnx(operator, inputs, attributes, output, becomes):
    result = lowered(operator, inputs, output, **attributes)
    assert result.operator == becomes
    assert "channels moved to the last dimension" in result.lowerings


@pytest.mark.parametrize(
    ("operator", "attributes", "reason"),
    [
        ("Conv", {"pads": [0, 1, 0, 0]}, "the padding is neither"),
        ("Conv", {"activation": "Clip", "activation_params": [1, 3]}, "TFLite does not fuse Clip"),
        ("Conv", {"kernel_shape": [2, 2]}, "invalid case: kernel_shape is"),
        ("ConvTranspose", {"dilations": [1, 2]}, "TFLite's TRANSPOSE_CONV has no dilation"),
        ("ConvTranspose", {"auto_pad": "SAME_UPPER", "strides": [1, 3]}, "the padding comes out"),
        ("ConvTranspose", {"pads": [0, 1, 0, 0]}, "the padding is neither"),
    ],
)
def test_onnx_refusal(operator, attributes, reason):
    with pytest.raises(Unsupported, match=f"^{reason}[^;]*$"):
        lowered(operator, [nchw([[1, 2, 3]]), nchw([[1, 10]])], nchw([[0]]), **attributes)
