import pytest

from delegate.errors import InvalidCase, Unsupported
from tests.operators.movement_support import ROWS, answers, lowered, node, quantised, tensor


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (node("PAD", [[1, 2]], [[1, 0], [0, 1]]), [[[0, 0, 0], [1, 2, 0]]]),
        (node("PAD", quantised([1], zero_point=7), [[1, 2]]), [[7, 1, 7, 7]]),
        (node("PADV2", [1, 2], [[2, 1]], [9]), [[9, 9, 1, 2, 9]]),
        (node("MIRROR_PAD", [1, 2, 3], [[2, 1]], mode="REFLECT"), [[3, 2, 1, 2, 3, 2]]),
        (node("MIRROR_PAD", [1, 2, 3], [[3, 1]], mode="SYMMETRIC"), [[3, 2, 1, 1, 2, 3, 3]]),
    ],
)
def test_worked_example(case, expected):
    assert answers(case) == expected


@pytest.mark.parametrize(
    ("case", "problem"),
    [
        (node("PAD", ROWS, [[1, 1]]), "must have the shape"),
        (node("PAD", [1, 2], [[-1, 1]]), "cannot be negative"),
        (node("PADV2", [1], [[1, 1]], [8, 9]), "one number"),
        (node("PADV2", quantised([1]), [[1, 1]], quantised(1, 2.0)), "input's quantisation"),
        (node("MIRROR_PAD", [1, 2, 3], [[3, 0]]), "too small to mirror"),
    ],
)
def test_invalid_case(case, problem):
    with pytest.raises(InvalidCase, match=problem):
        answers(case)


@pytest.mark.parametrize(
    ("name", "inputs", "attributes", "operator", "expected"),
    [
        ("Pad", [[[1]], [1, 0, 0, 2]], {}, "PAD", [[[0, 0, 0], [1, 0, 0]]]),
        ("Pad", [[[1]], [1, 2], 9, [-1]], {}, "PADV2", [[[9, 1, 9, 9]]]),
        ("Pad", [[1]], {"pads": [0, 1], "value": 9.0, "opset": 10}, "PADV2", [[1, 9]]),
        ("Pad", [tensor([1], "float32"), [1, 0], tensor(-0.0, "float32")], {}, "PADV2", [[0, 1]]),
        ("Pad", [[1, 2], [1, 1]], {"mode": "reflect"}, "MIRROR_PAD", [[2, 1, 2, 1]]),
        ("Pad", [[1, 2], [1, 1]], {"mode": "edge"}, "MIRROR_PAD", [[1, 1, 2, 2]]),
    ],
)
def test_onnx_lowering(name, inputs, attributes, operator, expected):
    case = lowered(name, *inputs, **attributes)
    assert (case.operator, answers(case)) == (operator, expected)


@pytest.mark.parametrize(
    ("name", "inputs", "attributes", "reason"),
    [
        ("Pad", [[1, 2], [2, 0]], {"mode": "reflect"}, "^TFLite reflects only once[^;]*$"),
        ("Pad", [[1, 2], [2, 0]], {"mode": "edge"}, "more than once"),
        ("Pad", [[1, 2], [1, 0]], {"mode": "wrap"}, "wraps around"),
        ("Pad", [[1, 2], [-1, 0]], {}, "crops"),
        ("Pad", [[1, 2], [2**40, 0]], {}, "over the limit"),
    ],
)
def test_onnx_refusal(name, inputs, attributes, reason):
    with pytest.raises(Unsupported, match=reason):
        lowered(name, *inputs, **attributes)
