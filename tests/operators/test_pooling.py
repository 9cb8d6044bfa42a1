import math

import numpy as np
import pytest

from delegate.errors import InvalidCase, Unsupported
from tests.operators.single_input_support import accepts, assert_answer, case, lowered, t
from tests.operators.window_support import answered, image, nchw

PIXELS = [[1, 2, 3], [4, 5, 6]]


def pool(operator, source, output, size=(2, 2), stride=1, **options):
    sizes = {"filter_height": size[0], "filter_width": size[1]}
    return case(operator, source, output, stride_h=stride, stride_w=stride, **sizes | options)


@pytest.mark.parametrize(
    "example",
    [
        pool("AVERAGE_POOL_2D", image(PIXELS), image([[3, 4]]), padding="VALID"),
        # The odd element of padding comes last, and does not count.
        pool("AVERAGE_POOL_2D", image(PIXELS), image([[3, 4, 4.5], [4.5, 5.5, 6]])),
        pool("AVERAGE_POOL_2D", image(PIXELS), image([[1, 3]]), (1, 1), stride=2),
        pool("AVERAGE_POOL_2D", image([[1, 2]], "int8", 0.5, -1), image([[2, 2]], "int8", 0.5, -1)),
        pool("MAX_POOL_2D", image([[-1, -2, -3]]), image([[-1, -1, -2]]), (3, 3)),
        pool("MAX_POOL_2D", image([[7, -2]]), image([[6, 0]]), fused_activation_function="RELU6"),
        pool("L2_POOL_2D", image([[1, -7, 2]]), image([[5, 2]]), stride=2),
    ],
    ids=str,
)
def test_worked_example(example):
    assert_answer(example)


@pytest.mark.parametrize(
    ("options", "error", "problem"),
    [
        ({"size": (3, 3), "padding": "VALID"}, InvalidCase, "exceeds the image"),
        ({"stride": 0}, InvalidCase, "must be positive"),
        ({"padding": 7}, InvalidCase, "padding cannot be 7"),
        ({"size": (2**30, 1)}, Unsupported, "over the limit"),
        ({"dilation_h_factor": 2}, Unsupported, "unknown attribute"),
        ({"fused_activation_function": "TANH"}, Unsupported, "does not fuse"),
    ],
)
def test_what_the_reference_does_not_model_is_refused(options, error, problem):
    with pytest.raises(error, match=problem):
        answered(pool("MAX_POOL_2D", image(PIXELS), image(PIXELS), **options))


def test_a_means_tolerance_follows_its_own_terms():
    example = answered(pool("AVERAGE_POOL_2D", image([[1e4, -1e4, 1e-4, 3e-4]]), t([]), stride=2))
    assert accepts(example, image([[1e-3, 2e-4]]).data)
    assert not accepts(example, image([[0, 1.99e-4]]).data)


def test_a_maximum_may_pass_over_a_nan():
    example = answered(pool("MAX_POOL_2D", image([[math.nan, 1, 2, 3]]), t([]), stride=2))
    assert accepts(example, image([[1, 3]]).data)
    assert not accepts(example, image([[1, 2]]).data)


@pytest.mark.parametrize(
    ("operator", "attributes", "output", "padding"),
    [
        ("MaxPool", {"kernel_shape": [2, 2]}, [[5, 6]], "VALID"),
        ("MaxPool", {"kernel_shape": [1, 3], "pads": [0, 1, 0, 1]}, [[2, 3, 3], [5, 6, 6]], "SAME"),
        (
            "AveragePool",
            {"kernel_shape": [2, 2], "strides": [2, 2], "ceil_mode": 1},
            [[3, 4.5]],
            "SAME",
        ),
    ],
)
def test_onnx(operator, attributes, output, padding):
    source, output = (t([[rows, np.add(rows, 10)]]) for rows in (PIXELS, output))
    result = lowered(operator, source, output, **attributes)
    assert result.options["padding"] == padding
    assert result.lowerings == ("channels moved to the last dimension",)


@pytest.mark.parametrize(
    ("operator", "attributes", "reason"),
    [
        ("MaxPool", {"pads": [1, 1, 0, 0]}, "neither of TFLite's two"),
        ("MaxPool", {"auto_pad": "SAME_LOWER"}, "neither of TFLite's two"),
        ("MaxPool", {"dilations": [1, 2]}, "no dilation"),
        ("AveragePool", {"auto_pad": "SAME_UPPER", "count_include_pad": 1}, "never counts"),
        ("MaxPool", {"auto_pad": "SAME_UPPER", "strides": [1, 3]}, "comes out negative"),
        ("LpPool", {}, "root of a sum"),
    ],
)
def test_onnx_refusal(operator, attributes, reason):
    with pytest.raises(Unsupported, match=reason):
        lowered(operator, nchw(PIXELS), nchw(PIXELS), kernel_shape=[2, 2], **attributes)
