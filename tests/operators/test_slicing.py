import pytest

from delegate.errors import InvalidCase, Unsupported
from tests.operators.movement_support import ROWS, answers, lowered, node


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (node("SLICE", ROWS, [1, 1], [1, -1]), [[[5, 6]]]),
        (node("STRIDED_SLICE", ROWS, [0, -1], [9, -9], [1, -2]), [[[3, 1], [6, 4]]]),
        (node("STRIDED_SLICE", ROWS, [1, 1], [1, 2], [1, 1], begin_mask=2, end_mask=1), [[[4, 5]]]),
        (node("STRIDED_SLICE", ROWS, [-1], [0], [1], shrink_axis_mask=1), [[4, 5, 6]]),
        (node("STRIDED_SLICE", ROWS, [0, 2], [0, 3], [1, 1], ellipsis_mask=1), [[[3], [6]]]),
        (node("STRIDED_SLICE", [1, 2], [0, 1], [0, 2], [1, 1], new_axis_mask=1), [[[2]]]),
        (node("STRIDED_SLICE", [1, 2, 3, 4], [1], [2], [1], offset=True), [[2, 3]]),
    ],
)
def test_worked_example(case, expected):
    assert answers(case) == expected


@pytest.mark.parametrize(
    ("case", "problem"),
    [
        (node("SLICE", ROWS, [0, 2], [1, 2]), "leave shape"),
        (node("SLICE", ROWS, [0, -1], [1, 1]), "leave shape"),
        (node("STRIDED_SLICE", ROWS, [0], [1], [0]), "stride cannot be 0"),
        (node("STRIDED_SLICE", ROWS, [2], [3], [1], shrink_axis_mask=1), "out of bounds"),
    ],
)
def test_invalid_case(case, problem):
    with pytest.raises(InvalidCase, match=problem):
        answers(case)


@pytest.mark.parametrize(
    ("name", "inputs", "attributes", "operator", "expected"),
    [
        ("Slice", [ROWS, [-2], [2**62], [1]], {}, "SLICE", [[[2, 3], [5, 6]]]),
        ("Slice", [ROWS], {"starts": [1], "ends": [2], "opset": 9}, "SLICE", [[[4, 5, 6]]]),
        ("Slice", [[1, 2, 3], [-1], [-(2**62)], None, [-1]], {}, "STRIDED_SLICE", [[3, 2, 1]]),
        ("Slice", [[1, 2, 3], [1], [3], None, [2**40]], {}, "SLICE", [[2]]),
        # ONNX clamps this start to the first element, where NumPy would take nothing.
        ("Slice", [[1, 2, 3], [-9], [-9], None, [-1]], {}, "SLICE", [[1]]),
    ],
)
def test_onnx_lowering(name, inputs, attributes, operator, expected):
    case = lowered(name, *inputs, **attributes)
    assert (case.operator, answers(case)) == (operator, expected)


@pytest.mark.parametrize(
    ("name", "inputs", "attributes", "reason"),
    [
        ("Slice", [ROWS, [0], [1], [0], [0]], {}, "step cannot be 0"),
        ("Slice", [ROWS, [0, 0], [1]], {}, "differ in length"),
        ("Slice", [ROWS], {}, "starts or ends is missing"),
    ],
)
def test_onnx_refusal(name, inputs, attributes, reason):
    with pytest.raises(Unsupported, match=reason):
        lowered(name, *inputs, **attributes)
