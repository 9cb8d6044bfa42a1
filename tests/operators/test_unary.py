import pytest

from delegate.case import Case
from delegate.errors import InvalidCase, Unsupported
from delegate.operators import registry
from tests.operators.elementwise_support import INF, NAN, accepts, assert_answer, lowered, swept
from tests.operators.elementwise_support import tensor as t
from tests.support import tolerance_of

FLOATS = [
    ("ABS", [-1.5, 2, -INF], [1.5, 2, INF]),
    ("NEG", [-1.5, 2, NAN], [1.5, -2, NAN]),
    ("CEIL", [-1.5, 2, 2.1], [-1, 2, 3]),
    ("FLOOR", [-1.5, 2, 2.9], [-2, 2, 2]),
    ("EXP", [0, 1, -INF, 100], [1, 2.7182818, 0, INF]),
    ("LOG", [1, 2, 0, -1], [0, 0.69314718, -INF, NAN]),
    ("SIN", [0, 1, -4, INF], [0, 0.84147098, 0.7568025, NAN]),
    ("SQRT", [9, 2, -1], [3, 1.4142136, NAN]),
    ("RSQRT", [4, 0, -1], [0.5, INF, NAN]),
]
# 0, 1 and 4.
QUANTISED = t([-128, -124, -112], "int8", 0.25, -128)


@pytest.mark.parametrize(("operator", "values", "answers"), FLOATS)
def test_worked_examples_in_floats(operator, values, answers):
    assert_answer(Case(operator, [t(values)], [t(answers)]))


@pytest.mark.parametrize(
    "case",
    [
        Case("ABS", [t([-128, 9, 12], "int8", 1.0, 10)], [t([127, -98, -96], "int8", 0.5, -100)]),
        Case("NEG", [t([2**53 + 1], "int64")], [t([-(2**53) - 1], "int64")]),
        Case("EXP", [QUANTISED], [t([2, 5, 109], "int8", 0.5)]),
        Case("LOG", [QUANTISED], [t([-128, 3, 14], "int8", 0.125, 3)]),
        Case("SQRT", [QUANTISED], [t([0, 8, 16], "int8", 0.125)]),
        Case("RSQRT", [QUANTISED], [t([127, 8, 4], "int8", 0.125)]),
    ],
    ids=str,
)
def test_worked_examples_in_integers(case):
    assert_answer(case)


@pytest.mark.parametrize(
    ("operator", "operand", "problem"),
    [
        ("ABS", t([1], "bool"), "booleans"),
        ("EXP", t([1], "int16"), "floats or quantised"),
        ("SQRT", t([-1], "int8", 0.5), "NaN"),
    ],
)
def test_invalid_cases(operator, operand, problem):
    with pytest.raises(InvalidCase, match=problem):
        registry()[operator].answers(Case(operator, [operand], [operand]))


def test_what_is_exact_allows_no_rounding():
    assert not accepts("ABS", [t([-1])], t([]), [1.0000001])
    assert not accepts("FLOOR", [t([2**20 + 0.5])], t([]), [2**20 + 1])


def test_the_lowest_integer_may_saturate():
    operand = t([-128, -127], "int8")
    assert accepts("NEG", [operand], operand, [127, 127])
    assert not accepts("NEG", [operand], operand, [127, 126])


def test_a_table_is_allowed_its_error_only_where_the_function_bends():
    def steps(stored):
        operand = t([stored], "int16", 2.0**-12)
        return tolerance_of(Case("LOG", [operand], [operand])).absolute

    # Between 1/32 and 2/32, a chord is 0.059 below the logarithm: 241 steps.
    assert 241 < steps(192) < 2 * 241
    assert steps(30_000) == 3
    assert tolerance_of(swept("LOG/type=qint8")).absolute == 1
    assert tolerance_of(swept("SQRT/type=qint16")).absolute == 1


def test_a_pole_does_not_loosen_the_other_elements():
    operand = t([5, 4096], "int16", 2.0**-12)
    assert accepts("LOG", [operand], operand, [-32768, 0])
    assert not accepts("LOG", [operand], operand, [-32768, 6])


@pytest.mark.parametrize("operator", ["CEIL", "FLOOR"])
def test_the_sweep_rounds_whole_numbers_and_fractions(operator):
    case = swept(operator)
    assert set((case.operands[0].data == case.outputs[0].data).flat) == {False, True}


@pytest.mark.parametrize(("operator", "values", "answers"), FLOATS[:-1])
def test_onnx_floats_need_no_lowering(operator, values, answers):
    case = lowered(operator.title(), [t(values)], t(answers), opset=1, consumed_inputs=[0])
    assert (case.operator, case.lowerings, case.options) == (operator, (), {})


def test_onnx_integers():
    case = lowered("Abs", [t([-5], "int64")], t([5], "int64"))
    assert case.lowerings == ("int64 narrowed to int32",)
    assert_answer(case)
    with pytest.raises(Unsupported, match="wraps around in ONNX's int8"):
        lowered("Neg", [t([-128], "int8")], t([-128], "int8"))
