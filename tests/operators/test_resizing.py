import numpy as np
import pytest

from delegate.errors import InvalidCase, Unsupported
from tests.operators.single_input_support import accepts, assert_answer, case, lowered, t
from tests.operators.window_support import answered, image, nchw

LINEAR, NEAREST = "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"


def resize(operator, source, output, **options):
    return case(operator, [source, t(output.data.shape[1:3], "int32")], output, **options)


@pytest.mark.parametrize(
    ("operator", "options", "expected"),
    [
        (LINEAR, {}, [0, 6, 12, 12]),
        (LINEAR, {"align_corners": True}, [0, 4, 8, 12]),
        (LINEAR, {"half_pixel_centers": True}, [0, 3, 9, 12]),
        (LINEAR, {"half_pixel_centers": True}, [6]),
        (LINEAR, {"align_corners": True}, [0]),
        (NEAREST, {}, [0, 0, 0, 12, 12]),
        (NEAREST, {"align_corners": True}, [0, 0, 12, 12, 12]),
        (NEAREST, {"half_pixel_centers": True}, [0, 12, 12]),
    ],
)
def test_worked_example_along_each_side(operator, options, expected):
    assert_answer(resize(operator, image([[0, 12]]), image([expected]), **options))
    assert_answer(resize(operator, image([[0], [12]]), image(np.c_[expected]), **options))


def test_both_sides_together_in_steps():
    source, output = [[0, 4], [8, 21]], [[0, 2, 4], [4, 8, 13], [8, 15, 21]]
    tensors = (image(rows, "uint8", 0.5, 0) for rows in (source, output))
    assert_answer(resize(LINEAR, *tensors, align_corners=True))


@pytest.mark.parametrize(
    ("size", "options", "error", "problem"),
    [
        ([2, 2], {"align_corners": True, "half_pixel_centers": True}, InvalidCase, "exclude"),
        ([0, 2], {}, InvalidCase, "cannot be resized"),
        ([2**15, 2**15], {}, Unsupported, "over the limit"),
        ([2, 2], {"antialias": 1}, Unsupported, "unknown attribute"),
    ],
)
def test_what_the_reference_does_not_model_is_refused(size, options, error, problem):
    with pytest.raises(error, match=problem):
        answered(case(LINEAR, [image([[1]]), t(size, "int32")], t([]), **options))


def test_only_pixels_beside_an_infinity_are_left_open():
    example = answered(resize(LINEAR, image([[np.inf, 1, 2]]), image([[0] * 3])))
    assert accepts(example, image([[np.inf, np.nan, 2]]).data)
    assert not accepts(example, image([[np.inf, 1, np.nan]]).data)


def test_only_a_pixel_that_float32_moves_may_be_either():
    """Pixel 41 of 82 lies exactly on the border, and 41 * float32(2 / 82) is below 1."""
    example = answered(resize(NEAREST, image([[1, 2]]), image([[0] * 82])))
    assert accepts(example, image([[1] * 42 + [2] * 40]).data)
    assert not accepts(example, image([[1] * 40 + [2] * 42]).data)


@pytest.mark.parametrize(
    ("attributes", "expected", "options"),
    [
        ({"mode": "linear"}, [0, 3, 9, 12], {"half_pixel_centers": True}),
        ({}, [0, 0, 12, 12], {"half_pixel_centers": True}),
        ({"coordinate_transformation_mode": "asymmetric", "mode": "linear"}, [0, 6, 12, 12], {}),
    ],
)
def test_onnx(attributes, expected, options):
    inputs = [t([[[[0, 12]], [[1, 13]]]]), None, t([1, 1, 1, 2])]
    result = lowered("Resize", inputs, t([[[expected], [np.add(expected, 1)]]]), **attributes)
    assert (result.options, result.operands[0].data.shape) == (options, (1, 1, 2, 2))


@pytest.mark.parametrize(
    ("scales", "attributes", "reason"),
    [
        ([1, 1, 1, 1.5], {}, "half_pixel with round_prefer_floor picks other pixels"),
        ([1, 1, 1, 1.7], {"mode": "linear"}, "a scale gives no whole size"),
        ([1, 2, 2, 2], {}, "TFLite resizes two dimensions"),
        ([1, 1, 2, 2], {"mode": "cubic"}, "TFLite has no cubic"),
        ([1, 1, 2, 2], {"mode": "linear", "antialias": 1}, "TFLite's resizes have no antialiasing"),
    ],
)
def test_onnx_refusal(scales, attributes, reason):
    with pytest.raises(Unsupported, match=f"^{reason}[^;]*$"):
        lowered("Resize", [nchw([[0, 12]]), None, t(scales)], nchw([[0]]), **attributes)
