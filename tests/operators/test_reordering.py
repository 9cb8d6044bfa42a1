import pytest

from delegate.errors import InvalidCase, Unsupported
from tests.operators.movement_support import ROWS, answers, lowered, node


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (node("TRANSPOSE", ROWS, [1, 0]), [[[1, 4], [2, 5], [3, 6]]]),
        (node("TRANSPOSE", [ROWS], [1, -1, 0]), [[[[1], [2], [3]], [[4], [5], [6]]]]),
        (node("REVERSE_V2", ROWS, [-1]), [[[3, 2, 1], [6, 5, 4]]]),
        (node("REVERSE_V2", ROWS, [0, 1]), [[[6, 5, 4], [3, 2, 1]]]),
    ],
)
def test_worked_example(case, expected):
    assert answers(case) == expected


@pytest.mark.parametrize(
    ("case", "problem"),
    [
        (node("TRANSPOSE", ROWS, [0]), "a vector of 2"),
        (node("TRANSPOSE", ROWS, [1, -1]), "repeated"),
        (node("REVERSE_V2", ROWS, [2]), "out of range"),
    ],
)
def test_invalid_case(case, problem):
    with pytest.raises(InvalidCase, match=problem):
        answers(case)


@pytest.mark.parametrize(
    ("name", "inputs", "attributes", "operator", "expected"),
    [
        ("Transpose", [ROWS], {}, "TRANSPOSE", [[[1, 4], [2, 5], [3, 6]]]),
        ("Transpose", [[ROWS]], {"perm": [1, 0, 2]}, "TRANSPOSE", [[[[1, 2, 3]], [[4, 5, 6]]]]),
    ],
)
def test_onnx_lowering(name, inputs, attributes, operator, expected):
    case = lowered(name, *inputs, **attributes)
    assert (case.operator, answers(case)) == (operator, expected)


@pytest.mark.parametrize(
    ("name", "inputs", "attributes", "reason"),
    [
        ("Transpose", [ROWS], {"perm": [0, 2**40]}, "out of range"),
        ("Transpose", [ROWS], {"perm": [1.0, 0.0]}, "must be an integer"),
    ],
)
def test_onnx_refusal(name, inputs, attributes, reason):
    with pytest.raises(Unsupported, match=reason):
        lowered(name, *inputs, **attributes)
