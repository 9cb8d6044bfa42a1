import pytest

from delegate.case import Case
from delegate.errors import InvalidCase, Unsupported
from delegate.operators import registry
from tests.operators.elementwise_support import INF, NAN, accepts, assert_answer, lowered
from tests.operators.elementwise_support import tensor as t

BYTES = t([3, 200], "uint8", 0.5, 100)


@pytest.mark.parametrize(
    "case",
    [
        Case("MAXIMUM", [t([[1], [4]]), t([2, -INF])], [t([[2, 1], [4, 4]])]),
        Case("MAXIMUM", [BYTES, t(7, "uint8", 0.5, 100)], [t([7, 200], "uint8", 0.5, 100)]),
        Case("MINIMUM", [t([2**53 + 1], "int64"), t(2**60, "int64")], [t([2**53 + 1], "int64")]),
        Case("PRELU", [t([[-2, -2], [3, 0]]), t([0.25, -1])], [t([[-0.5, 2], [3, 0]])]),
        Case("PRELU", [BYTES, t(6, "uint8", 0.125, 2)], [t([26, 100], "uint8", 1.0, 50)]),
        Case(
            "PRELU",
            [t([-1000, 9], "int16", 0.5), t(3, "int8", 0.25)],
            [t([-750, 9], "int16", 0.5)],
        ),
    ],
    ids=str,
)
def test_worked_examples(case):
    assert_answer(case)


@pytest.mark.parametrize(
    ("operator", "inputs", "problem"),
    [
        ("MAXIMUM", [BYTES, t([1], "uint8", 0.25, 100)], "same quantisation"),
        ("MINIMUM", [t([1], "bool")] * 2, "booleans"),
        ("PRELU", [t([1]), t([1, 2])], "do not broadcast to"),
        ("PRELU", [t([1], "int32")] * 2, "floats or quantised"),
        ("PRELU", [t([1]), BYTES], "types differ"),
    ],
)
def test_invalid_cases(operator, inputs, problem):
    with pytest.raises(InvalidCase, match=problem):
        registry()[operator].answers(Case(operator, inputs, inputs[:1]))


def test_an_extremum_is_exact_except_against_a_nan():
    inputs = [t([NAN, 1]), t([2, 0.5])]
    assert accepts("MAXIMUM", inputs, t([]), [2, 1])
    assert not accepts("MAXIMUM", inputs, t([]), [2, 1.0000001])
    assert not accepts("MINIMUM", [BYTES, BYTES], BYTES, [3, 201])


def test_only_zero_may_take_an_infinite_slope():
    inputs = [t([0, 1]), t(INF)]
    assert accepts("PRELU", inputs, t([]), [NAN, 1])
    assert not accepts("PRELU", inputs, t([]), [0, NAN])


@pytest.mark.parametrize(
    ("name", "inputs", "output", "operator", "lowerings"),
    [
        ("Max", [t([1, 5]), t([3])], t([3, 5]), "MAXIMUM", ()),
        ("Min", [t([1, 5])], t([1, 5]), "MINIMUM", ("the only operand given twice",)),
        ("Min", [t([9], "uint32")] * 2, t([9], "uint32"), "MINIMUM", ("uint32 widened to int64",)),
        ("PRelu", [t([-4, 4]), t([0.5])], t([-2, 4]), "PRELU", ()),
    ],
)
def test_onnx_lowerings(name, inputs, output, operator, lowerings):
    case = lowered(name, inputs, output)
    assert (case.operator, case.lowerings) == (operator, lowerings)
    assert_answer(case)


@pytest.mark.parametrize(
    ("name", "inputs", "opset", "reason"),
    [
        ("Max", [t([1])] * 3, 13, "two operands, not 3"),
        ("PRelu", [t([1], "int32")] * 2, 16, "no plain int32"),
        ("PRelu", [t([[1, 2], [3, 4]]), t([1, 2])], 6, "how slopes are broadcast"),
    ],
)
def test_onnx_refusals(name, inputs, opset, reason):
    with pytest.raises(Unsupported, match=reason):
        lowered(name, inputs, inputs[0], opset)
