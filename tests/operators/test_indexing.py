import pytest

from delegate.errors import InvalidCase, Unsupported
from tests.operators.movement_support import ROWS, answers, lowered, node, tensor


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (node("GATHER", ROWS, [2, 0], axis=1), [[[3, 1], [6, 4]]]),
        (node("GATHER", ROWS, 1), [[4, 5, 6]]),
        (node("GATHER", ROWS, [[2], [0]], axis=-1, batch_dims=1), [[[3], [4]]]),
        (node("GATHER", ROWS, [[2], [0]], axis=1, batch_dims=-1), [[[3], [4]]]),
        (node("GATHER_ND", ROWS, [[1, 2], [0, 1]]), [[6, 2]]),
        (node("GATHER_ND", ROWS, [[1]]), [[[4, 5, 6]]]),
    ],
)
def test_worked_example(case, expected):
    assert answers(case) == expected


@pytest.mark.parametrize(
    ("case", "problem"),
    [
        (node("GATHER", ROWS, [2]), "index 2 is out of range"),
        (node("GATHER", ROWS, [-1]), "index -1 is out of range"),
        (node("GATHER", ROWS, [[0], [0]], batch_dims=1), "batch_dims cannot be 1"),
        (node("GATHER_ND", ROWS, [[0, 3]]), "out of range"),
        (node("GATHER_ND", ROWS, [[0, 0, 0]]), "3 coordinates"),
        (node("GATHER_ND", ROWS, tensor([[0]], "float32")), "signed integers"),
    ],
)
def test_invalid_case(case, problem):
    with pytest.raises(InvalidCase, match=problem):
        answers(case)


@pytest.mark.parametrize(
    ("name", "inputs", "attributes", "operator", "expected"),
    [
        ("Gather", [ROWS, [-1, 0]], {"axis": 1}, "GATHER", [[[3, 1], [6, 4]]]),
        ("GatherND", [ROWS, [[-1, -2]]], {}, "GATHER_ND", [[5]]),
        ("GatherND", [ROWS, [[2], [0]]], {"batch_dims": 1}, "GATHER_ND", [[3, 4]]),
    ],
)
def test_onnx_lowering(name, inputs, attributes, operator, expected):
    case = lowered(name, *inputs, **attributes)
    assert (case.operator, answers(case)) == (operator, expected)


@pytest.mark.parametrize(
    ("name", "inputs", "attributes", "reason"),
    [
        ("Gather", [ROWS, [0]], {"axis": 2}, "out of range"),
        ("GatherND", [ROWS, [[0]]], {"batch_dims": 1}, "batch dimensions"),
    ],
)
def test_onnx_refusal(name, inputs, attributes, reason):
    with pytest.raises(Unsupported, match=reason):
        lowered(name, *inputs, **attributes)
