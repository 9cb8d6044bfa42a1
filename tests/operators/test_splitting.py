import pytest

from delegate.errors import InvalidCase, Unsupported
from tests.operators.movement_support import ROWS, answers, lowered, node


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (node("SPLIT", -1, ROWS, outputs=3, num_splits=3), [[[1], [4]], [[2], [5]], [[3], [6]]]),
        (
            node("SPLIT_V", [1, 2, 3, 4], [1, -1, 0], 0, outputs=3, num_splits=3),
            [[1], [2, 3, 4], []],
        ),
        (node("UNPACK", ROWS, outputs=3, num=3, axis=1), [[1, 4], [2, 5], [3, 6]]),
    ],
)
def test_worked_example(case, expected):
    assert answers(case) == expected


@pytest.mark.parametrize(
    ("case", "problem"),
    [
        (node("SPLIT", 1, ROWS, outputs=2, num_splits=2), "3 does not split into"),
        (node("SPLIT", 0, [], num_splits=2**30), "for 1 outputs"),
        (node("SPLIT_V", [1, 2], [-1, -1], 0, outputs=2, num_splits=2), "does not split"),
        (node("SPLIT_V", [1, 2], [3, -1], 0, outputs=2, num_splits=2), "does not split"),
        (node("UNPACK", ROWS, outputs=3, num=3), "for an extent of 2"),
    ],
)
def test_invalid_case(case, problem):
    with pytest.raises(InvalidCase, match=problem):
        answers(case)


@pytest.mark.parametrize(
    ("name", "inputs", "attributes", "operator", "expected"),
    [
        ("Split", [[1, 2, 3, 4]], {"outputs": 2, "opset": 13}, "SPLIT", [[1, 2], [3, 4]]),
        ("Split", [[1, 2, 3]], {"outputs": 2, "num_outputs": 2}, "SPLIT_V", [[1, 2], [3]]),
        ("Split", [[1, 2, 3], [1, 2]], {"outputs": 2}, "SPLIT_V", [[1], [2, 3]]),
        ("Split", [[1, 2]], {"outputs": 2, "split": [0, 2], "opset": 11}, "SPLIT_V", [[], [1, 2]]),
    ],
)
def test_onnx_lowering(name, inputs, attributes, operator, expected):
    case = lowered(name, *inputs, **attributes)
    assert (case.operator, answers(case)) == (operator, expected)


@pytest.mark.parametrize(
    ("name", "inputs", "attributes", "reason"),
    [
        ("Split", [[1, 2, 3]], {"outputs": 2, "opset": 13}, "does not split"),
        ("Split", [[1, 2, 3]], {"outputs": 2, "num_outputs": 3}, "num_outputs is 3"),
    ],
)
def test_onnx_refusal(name, inputs, attributes, reason):
    with pytest.raises(Unsupported, match=reason):
        lowered(name, *inputs, **attributes)
