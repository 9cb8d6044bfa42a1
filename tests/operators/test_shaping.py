import pytest

from delegate.errors import InvalidCase, Unsupported
from tests.operators.movement_support import ROWS, answers, lowered, node, quantised, tensor


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (node("RESHAPE", ROWS, [3, -1]), [[[1, 2], [3, 4], [5, 6]]]),
        (node("RESHAPE", ROWS, new_shape=(6,)), [[1, 2, 3, 4, 5, 6]]),
        (node("RESHAPE", ROWS, [6], new_shape=(3, 2)), [[1, 2, 3, 4, 5, 6]]),
        (node("RESHAPE", [[8]], new_shape=(0,)), [8]),
        (node("SQUEEZE", [[[1], [2]]]), [[1, 2]]),
        (node("SQUEEZE", [[[1], [2]]], squeeze_dims=(-1,)), [[[1, 2]]]),
        (node("EXPAND_DIMS", [1, 2], -1), [[[1], [2]]]),
        (node("EXPAND_DIMS", 8, [0]), [[8]]),
        (node("SHAPE", ROWS, out_type="INT64"), [[2, 3]]),
    ],
)
def test_worked_example(case, expected):
    assert answers(case) == expected


@pytest.mark.parametrize(
    ("case", "problem"),
    [
        (node("RESHAPE", ROWS, [4, -1]), "6 elements cannot take"),
        (node("RESHAPE", ROWS, [-1, -1]), "cannot take"),
        (node("RESHAPE", ROWS, [-2, 3]), "cannot take"),
        (node("RESHAPE", ROWS, tensor([6], "int64")), "vector of int32"),
        (node("RESHAPE", quantised([1]), [1], like=quantised([1], 0.25)), "input's quantisation"),
        (node("SQUEEZE", ROWS, squeeze_dims=(0,)), "not all of extent 1"),
        (node("EXPAND_DIMS", ROWS, 3), "axis 3 is out of range"),
        (node("EXPAND_DIMS", ROWS, [0, 1]), "one integer"),
        (node("SHAPE", ROWS), "INT32 or INT64"),
    ],
)
def test_invalid_case(case, problem):
    with pytest.raises(InvalidCase, match=problem):
        answers(case)


@pytest.mark.parametrize(
    ("name", "inputs", "attributes", "operator", "expected"),
    [
        ("Reshape", [ROWS, [0, 1, -1]], {}, "RESHAPE", [[[[1, 2, 3]], [[4, 5, 6]]]]),
        ("Reshape", [[[], [], []], [1, 0]], {"allowzero": 1}, "RESHAPE", [[[]]]),
        ("Reshape", [ROWS], {"shape": [6], "opset": 1}, "RESHAPE", [[1, 2, 3, 4, 5, 6]]),
        ("Flatten", [ROWS], {"axis": 0}, "RESHAPE", [[[1, 2, 3, 4, 5, 6]]]),
        ("Identity", [ROWS], {}, "RESHAPE", [ROWS]),
        ("Unsqueeze", [[1, 2], [1]], {}, "EXPAND_DIMS", [[[1], [2]]]),
        ("Unsqueeze", [[1, 2]], {"axes": [-1, 0], "opset": 11}, "RESHAPE", [[[[1], [2]]]]),
        ("Squeeze", [[[[1], [2]]], [0]], {}, "SQUEEZE", [[[1], [2]]]),
        ("Squeeze", [[[[1], [2]]]], {}, "SQUEEZE", [[1, 2]]),
        ("Shape", [ROWS], {"start": -9, "end": 9}, "SHAPE", [[2, 3]]),
    ],
)
def test_onnx_lowering(name, inputs, attributes, operator, expected):
    case = lowered(name, *inputs, **attributes)
    assert (case.operator, answers(case)) == (operator, expected)


@pytest.mark.parametrize(
    ("name", "inputs", "attributes", "reason"),
    [
        ("Shape", [ROWS], {"start": 1}, "never a part"),
        ("Squeeze", [[[1]], []], {}, "empty list of axes"),
        ("Squeeze", [[[1]]], {"axes": [0]}, "an operand from opset 13"),
        ("Unsqueeze", [ROWS, [0]], {"opset": 11}, "an attribute before opset 13"),
        ("Unsqueeze", [ROWS, [0, 0]], {}, "repeated"),
        ("Reshape", [ROWS, [6, 1, 0]], {}, "no extent to copy"),
    ],
)
def test_onnx_refusal(name, inputs, attributes, reason):
    with pytest.raises(Unsupported, match=reason):
        lowered(name, *inputs, **attributes)
