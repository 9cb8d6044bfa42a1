import numpy as np
import pytest

from delegate.case import Case
from delegate.errors import InvalidCase, Unsupported
from delegate.operators import registry
from tests.operators.elementwise_support import NAN, accepts, assert_answer, lowered, swept
from tests.operators.elementwise_support import tensor as t

# Each pair is less, equal and greater in turn.
ORDERED = [
    [t([1, -0.0, 3]), t([2, 0.0, 2])],
    [t([2**60 - 1, 2**60, 2**60 + 1], "int64"), t(2**60, "int64")],
    [t([11, 12, 13], "uint8", 0.5, 10), t(4, "uint8", 0.25)],
]
LEFT, RIGHT = t([[0], [1]], "bool"), t([0, 1], "bool")


@pytest.mark.parametrize(
    ("operator", "onnx", "answers", "with_nan"),
    [
        ("EQUAL", "Equal", [0, 1, 0], False),
        ("NOT_EQUAL", None, [1, 0, 1], True),
        ("LESS", "Less", [1, 0, 0], False),
        ("LESS_EQUAL", "LessOrEqual", [1, 1, 0], False),
        ("GREATER", "Greater", [0, 0, 1], False),
        ("GREATER_EQUAL", "GreaterOrEqual", [0, 1, 1], False),
    ],
)
def test_comparisons(operator, onnx, answers, with_nan):
    output = t(answers, "bool")
    for inputs in ORDERED:
        assert_answer(Case(operator, inputs, [output]))
    assert_answer(Case(operator, [t(NAN), t(NAN)], [t(with_nan, "bool")]))
    if onnx:
        case = lowered(onnx, [t([1, 200, 201], "uint8"), t(200, "uint8")], output)
        assert (case.operator, case.lowerings) == (operator, ("uint8 widened to int32",))
        assert_answer(case)


@pytest.mark.parametrize(
    ("operator", "onnx", "inputs", "answers"),
    [
        ("LOGICAL_AND", "And", [LEFT, RIGHT], [[0, 0], [0, 1]]),
        ("LOGICAL_OR", "Or", [LEFT, RIGHT], [[0, 1], [1, 1]]),
        ("NOT_EQUAL", "Xor", [LEFT, RIGHT], [[0, 1], [1, 0]]),
        ("LOGICAL_NOT", "Not", [RIGHT], [1, 0]),
    ],
)
def test_logic(operator, onnx, inputs, answers):
    case = lowered(onnx, inputs, t(answers, "bool"))
    assert case.operator == operator
    assert bool(case.lowerings) == (onnx == "Xor")
    assert_answer(case)


@pytest.mark.parametrize(
    ("operator", "inputs", "problem"),
    [
        ("LESS", [LEFT, RIGHT], "no order"),
        ("EQUAL", [t([1]), t([1], "int32")], "types differ"),
        ("LOGICAL_OR", [RIGHT, t([0, 1, 1], "bool")], "do not broadcast"),
        ("LOGICAL_NOT", [t([1])], "takes booleans"),
    ],
)
def test_invalid_cases(operator, inputs, problem):
    with pytest.raises(InvalidCase, match=problem):
        registry()[operator].answers(Case(operator, inputs, [RIGHT]))


@pytest.mark.parametrize(
    ("name", "operand", "reason"),
    [("Xor", t([1], "int32"), "takes booleans"), ("Less", t([2**63], "uint64"), "exceeds int64")],
)
def test_onnx_refusals(name, operand, reason):
    with pytest.raises(Unsupported, match=reason):
        lowered(name, [operand, operand], t([0], "bool"))


def test_only_a_near_tie_between_different_scales_is_not_judged():
    inputs = [t([1, 1, 1], "int8", 1.0), t([9, 8, 16], "int8", 0.125)]
    assert accepts("EQUAL", inputs, RIGHT, [1, 1, 0])
    assert not accepts("EQUAL", inputs, RIGHT, [0, 0, 0])
    assert not accepts("EQUAL", inputs, RIGHT, [0, 1, 1])
    neighbours = [t([1, 1], "int16", 1e-4), t([1, 2], "int16", 1e-4)]
    assert not accepts("EQUAL", neighbours, RIGHT, [1, 1])


@pytest.mark.parametrize(
    "departure",
    [
        "type=int64",
        "type=qint16",
        "type=float16",
        "broadcast=scalar",
        "broadcast=nba",
        "broadcast=vector/order=ba",
        "constant=second/invokes=2",
    ],
)
def test_the_sweep_has_less_equal_and_greater_elements(departure):
    first, second = (
        tensor.data if tensor.second is None else tensor.second
        for tensor in swept(f"LESS/{departure}/size=67").operands
    )
    assert set(np.sign(first.astype(float) - second).flat) == {-1, 0, 1}


def test_the_sweep_has_integers_that_are_equal_only_as_floats():
    first, second = (tensor.data for tensor in swept("EQUAL/type=int32/values=large").operands)
    assert ((first != second) & (first.astype("float32") == second.astype("float32"))).any()
