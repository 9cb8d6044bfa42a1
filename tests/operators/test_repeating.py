import pytest

from delegate.errors import InvalidCase, Unsupported
from tests.operators.movement_support import ROWS, answers, lowered, node, tensor


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (node("TILE", [[1, 2]], [2, 2]), [[[1, 2, 1, 2], [1, 2, 1, 2]]]),
        (node("TILE", ROWS, [1, 0]), [[[], []]]),
        (node("BROADCAST_TO", [[1], [2]], [1, 2, 3]), [[[[1, 1, 1], [2, 2, 2]]]]),
        (node("FILL", [2, 1], 8), [[[8], [8]]]),
    ],
)
def test_worked_example(case, expected):
    assert answers(case) == expected


@pytest.mark.parametrize(
    ("case", "problem"),
    [
        (node("TILE", ROWS, [2]), "needs 2 multiples"),
        (node("TILE", ROWS, [1, -1]), "negative"),
        (node("BROADCAST_TO", ROWS, [1, 3]), "does not broadcast"),
        (node("BROADCAST_TO", [[1]], [3]), "does not broadcast"),
        (node("FILL", [2], [8]), "must be a scalar"),
        (node("FILL", [-2], 8), "cannot be negative"),
    ],
)
def test_invalid_case(case, problem):
    with pytest.raises(InvalidCase, match=problem):
        answers(case)


@pytest.mark.parametrize(
    ("name", "inputs", "attributes", "operator", "expected"),
    [
        ("Tile", [[1, 2], [2]], {}, "TILE", [[1, 2, 1, 2]]),
        ("Expand", [[[1], [2]], [1, 2]], {}, "BROADCAST_TO", [[[1, 1], [2, 2]]]),
        ("ConstantOfShape", [[2]], {}, "FILL", [[0, 0]]),
        ("ConstantOfShape", [[1, 2]], {"value": tensor([8]).data}, "FILL", [[[8, 8]]]),
    ],
)
def test_onnx_lowering(name, inputs, attributes, operator, expected):
    case = lowered(name, *inputs, **attributes)
    assert (case.operator, answers(case)) == (operator, expected)


@pytest.mark.parametrize(
    ("name", "inputs", "attributes", "reason"),
    [
        ("Expand", [ROWS, [2]], {}, "do not broadcast"),
        ("Expand", [[1], [2**20, 2**20]], {}, "over the limit"),
        ("ConstantOfShape", [[2]], {"value": 8}, "tensor of one element"),
        ("Tile", [ROWS, tensor([1, 1], "float32")], {}, "signed integers"),
    ],
)
def test_onnx_refusal(name, inputs, attributes, reason):
    with pytest.raises(Unsupported, match=reason):
        lowered(name, *inputs, **attributes)


@pytest.mark.parametrize(
    "case",
    [
        node("TILE", ROWS, [2**20] * 2),
        node("BROADCAST_TO", 1, [2**20] * 2),
        node("FILL", [2**20] * 2, 1),
    ],
)
def test_a_result_over_the_limit_is_refused_before_it_is_allocated(case):
    with pytest.raises(Unsupported, match="over the limit"):
        answers(case)
