import pytest

from delegate.errors import InvalidCase, Unsupported
from tests.operators.movement_support import answers, lowered, node, tensor
from tests.support import tolerance_of


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (node("SCATTER_ND", [[3], [0], [3]], [1, 2, 4], [5]), [[2, 0, 0, 5, 0]]),
        (node("SCATTER_ND", [[1]], [[8, 9]], [2, 2]), [[[0, 0], [8, 9]]]),
        (node("SCATTER_ND", [1, 0], 8, [2, 2]), [[[0, 0], [8, 0]]]),
    ],
)
def test_worked_example(case, expected):
    assert answers(case) == expected


@pytest.mark.parametrize(
    ("case", "problem"),
    [
        (node("SCATTER_ND", [[5]], [1], [5]), "out of range"),
        (node("SCATTER_ND", [[0]], [1], [2, 2]), "updates must have the shape"),
        (node("SCATTER_ND", [[0, 0]], [1], [2]), "indices of shape"),
    ],
)
def test_invalid_case(case, problem):
    with pytest.raises(InvalidCase, match=problem):
        answers(case)


@pytest.mark.parametrize(
    ("name", "inputs", "attributes", "operator", "expected"),
    [
        ("ScatterND", [[0, 0, 0], [[-1]], [8]], {}, "SCATTER_ND", [[0, 0, 8]]),
        ("ScatterND", [[0, 0], [[1], [1]], [3, 4]], {"reduction": "add"}, "SCATTER_ND", [[0, 7]]),
    ],
)
def test_onnx_lowering(name, inputs, attributes, operator, expected):
    case = lowered(name, *inputs, **attributes)
    assert (case.operator, answers(case)) == (operator, expected)


@pytest.mark.parametrize(
    ("name", "inputs", "attributes", "reason"),
    [
        ("ScatterND", [[0, 1], [[0]], [8]], {}, "only into zeros"),
        ("ScatterND", [[0, 0], [[0]], [8]], {"reduction": "mul"}, "no reduction 'mul'"),
        ("ScatterND", [[0, 0], [[1], [-1]], [3, 4]], {}, "cannot be repeated"),
        (
            "ScatterND",
            [tensor([-0.0, 0], "float32"), [[1]], tensor([8], "float32")],
            {},
            "into zeros",
        ),
    ],
)
def test_onnx_refusal(name, inputs, attributes, reason):
    with pytest.raises(Unsupported, match=reason):
        lowered(name, *inputs, **attributes)


def test_only_a_sum_of_floats_has_a_tolerance():
    updates = tensor([1, 2], "float32")
    assert tolerance_of(node("SCATTER_ND", [[0], [1]], updates, [2])) == (0, 0)
    assert tolerance_of(node("SCATTER_ND", [[1], [1]], updates, [2])).relative > 0
