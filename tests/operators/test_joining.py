import pytest

from delegate.errors import InvalidCase, Unsupported
from tests.operators.movement_support import ROWS, answers, lowered, node, quantised, tensor
from tests.support import tolerance_of

HALVES = quantised([9], 0.5, 7, "uint8")


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (node("CONCATENATION", ROWS, [[7], [8]], axis=-1), [[[1, 2, 3, 7], [4, 5, 6, 8]]]),
        (node("CONCATENATION", HALVES, quantised([3, 200], 1.0, 0, "uint8")), [[9, 13, 255]]),
        (node("PACK", [1, 2], [3, 4], values_count=2, axis=1), [[[1, 3], [2, 4]]]),
        (node("PACK", 1, 2, 3, values_count=3), [[1, 2, 3]]),
    ],
)
def test_worked_example(case, expected):
    assert answers(case) == expected


@pytest.mark.parametrize(
    ("case", "problem"),
    [
        (node("CONCATENATION", ROWS, [[7], [8]]), "do not join along axis 0"),
        (node("CONCATENATION", [1], tensor([1], "float32")), "types differ"),
        (node("CONCATENATION", quantised([1]), quantised([1], 1.0)), "input's quantisation"),
        (node("PACK", [1], [2], values_count=3), "values_count is 3"),
        (node("PACK", [1], [2, 3], values_count=2), "differ in shape"),
    ],
)
def test_invalid_case(case, problem):
    with pytest.raises(InvalidCase, match=problem):
        answers(case)


@pytest.mark.parametrize(
    ("name", "inputs", "attributes", "operator", "expected"),
    [
        ("Concat", [[1], [2, 3]], {"axis": 0}, "CONCATENATION", [[1, 2, 3]]),
        ("Concat", [[[1]], [[2]]], {"opset": 1}, "CONCATENATION", [[[1, 2]]]),
    ],
)
def test_onnx_lowering(name, inputs, attributes, operator, expected):
    case = lowered(name, *inputs, **attributes)
    assert (case.operator, answers(case)) == (operator, expected)


@pytest.mark.parametrize(
    ("name", "inputs", "attributes", "reason"),
    [
        ("Concat", [[1], [2]], {}, "'axis' is missing"),
    ],
)
def test_onnx_refusal(name, inputs, attributes, reason):
    with pytest.raises(Unsupported, match=reason):
        lowered(name, *inputs, **attributes)


def test_only_a_rescaled_concatenation_may_be_a_step_off():
    rescaled = node("CONCATENATION", HALVES, quantised([3], 1.0, 0, "uint8"))
    assert tolerance_of(rescaled) == (1, 0)
    assert tolerance_of(node("CONCATENATION", HALVES, HALVES)) is None
