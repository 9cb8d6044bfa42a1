import numpy as np
import pytest

from delegate.case import Case
from delegate.errors import InputError, InvalidCase, Unsupported
from delegate.operators import registry
from tests.operators.elementwise_support import INF, NAN, accepts, assert_answer, lowered, swept
from tests.operators.elementwise_support import tensor as t

RELU6 = {"fused_activation_function": "RELU6"}
# -2, 1 and 55; then 0.5, -2 and 5.
FIRST, SECOND = t([6, 12, 120], "int8", 0.5, 10), t([-1, -11, 17], "int8", 0.25, -3)
SEVENS, TWOS = t([7, -7, 7, -7], "int32"), t([2, 2, -2, -2], "int32")


@pytest.mark.parametrize(
    "case",
    [
        Case("ADD", [t([[1], [2]]), t([10, 20])], [t([[11, 21], [12, 22]])]),
        Case("ADD", [t([-3, 1, 5]), t(2)], [t([0, 3, 6])], RELU6),
        Case("ADD", [t([2**53], "int64"), t([1], "int64")], [t([2**53 + 1], "int64")]),
        Case("ADD", [FIRST, SECOND], [t([-1, 1, 127], "int8", 0.25, 5)]),
        Case("SUB", [t(1), t([0.5, 3])], [t([0.5, -2])]),
        Case("SUB", [FIRST, SECOND], [t([-3, 3, 50], "int8", 1.0)]),
        Case("MUL", [t([[2], [-3]]), t([0.5, 4])], [t([[1, 6], [0, 0]])], RELU6),
        Case("MUL", [FIRST, SECOND], [t([-1, -3, 127], "int8", 0.5, 1)]),
        Case("DIV", [t([1, -1, 0, 3]), t([0, 0, 0, 4])], [t([INF, -INF, NAN, 0.75])]),
        Case("DIV", [SEVENS, TWOS], [t([3, -3, -3, 3], "int32")]),
        Case("DIV", [FIRST, SECOND], [t([-8, -1, 22], "int8", 0.5)]),
        Case("FLOOR_DIV", [SEVENS, TWOS], [t([3, -4, -4, 3], "int32")]),
        Case("FLOOR_DIV", [t([7.5, -0.5, 6]), t(2)], [t([3, -1, 3])]),
        Case("POW", [t([4, -2, -2, 0]), t([-0.5, 3, 0.5, 0])], [t([0.5, -8, NAN, 1])]),
        Case("POW", [t([3, -2], "int32"), t([19, 3], "int32")], [t([1162261467, -8], "int32")]),
        Case("SQUARED_DIFFERENCE", [t([1, -2]), t(1.5)], [t([0.25, 12.25])]),
        Case("SQUARED_DIFFERENCE", [FIRST, SECOND], [t([-103, -92, 127], "int8", 0.25, -128)]),
    ],
    ids=str,
)
def test_worked_examples(case):
    assert_answer(case)


@pytest.mark.parametrize(
    ("operator", "inputs", "problem"),
    [
        ("ADD", [t([1, 2]), t([1, 2, 3])], "do not broadcast"),
        ("SUB", [t([1]), t([1], "int32")], "types differ"),
        ("MUL", [t([1], "bool"), t([1], "bool")], "booleans"),
        ("MUL", [t([1])], "takes 2 operands"),
        ("DIV", [SEVENS, t(0, "int32")], "divisor is zero"),
        ("DIV", [FIRST, t(-3, "int8", 0.25, -3)], "divisor is zero"),
        ("FLOOR_DIV", [t([1]), t([0])], "divisor is zero"),
        ("POW", [SEVENS, TWOS], "negative exponent"),
    ],
)
def test_invalid_cases(operator, inputs, problem):
    with pytest.raises(InvalidCase, match=problem):
        registry()[operator].answers(Case(operator, inputs, inputs[:1]))


def test_a_huge_broadcast_is_refused_before_it_is_computed():
    inputs = [t(np.ones((20_000, 1))), t(np.ones(20_000))]
    with pytest.raises(Unsupported, match="over the limit"):
        registry()["MUL"].answers(Case("MUL", inputs, inputs[:1]))


@pytest.mark.parametrize(
    ("operator", "type", "first", "second", "last"),
    [
        ("ADD", "int32", [2**31 - 1, 2**31 - 2], [1, 1], 2**31 - 1),
        ("SUB", "int64", [-(2**63), 1 - 2**63], [1, 1], -(2**63)),
        ("MUL", "int16", [256, 256], [128, -128], -(2**15)),
        ("DIV", "int32", [-(2**31), -(2**31)], [-1, 1], -(2**31)),
        ("FLOOR_DIV", "int8", [-128, -128], [-1, 1], -128),
        ("POW", "int32", [3, 2], [2**31 - 1, 30], 2**30),
        ("SQUARED_DIFFERENCE", "int32", [46341, 46340], [0, 0], 46340**2),
    ],
)
def test_only_the_element_that_overflows_is_not_judged(operator, type, first, second, last):
    inputs = [t(first, type), t(second, type)]
    assert accepts(operator, inputs, inputs[0], [5, last])
    assert not accepts(operator, inputs, inputs[0], [5, last ^ 1])


def test_a_nan_may_be_clamped_only_by_an_activation():
    inputs = [t([NAN, 1]), t([1, 1])]
    assert accepts("MUL", inputs, inputs[0], [0, 1], **RELU6)
    assert not accepts("MUL", inputs, inputs[0], [0, 1])


def test_a_small_product_must_not_be_zero():
    assert not accepts("MUL", [t([1e-4]), t([1e-4])], t([]), [0])


def test_floor_div_may_round_a_quotient_that_is_all_but_whole():
    inputs = [t([1, 6]), t([0.1, 2])]  # As a float32, 0.1 is a little more than a tenth.
    assert accepts("FLOOR_DIV", inputs, t([]), [9, 3])
    assert accepts("FLOOR_DIV", inputs, t([]), [10, 3])
    assert not accepts("FLOOR_DIV", inputs, t([]), [9, 2])


@pytest.mark.parametrize(
    ("case_id", "version"),
    [
        ("ADD/type=qint16", 3),
        ("SUB/broadcast=scalar/rank=5", 3),
        ("MUL/type=qint8", 2),
        ("MUL/quantisation=unit/type=qint8", 3),
        ("MUL/type=qint16", 4),
        ("MUL/type=int16", 7),
        ("DIV/rank=5", 1),
        ("DIV/broadcast=scalar/rank=5", 2),
    ],
)
def test_versions(case_id, version):
    case = swept(case_id)
    assert registry()[case.operator].version(case) == version


def test_the_slow_reported_shape_is_for_add_and_sub_alone():
    assert swept("SUB/broadcast=20x128x128+1x1x128x128").outputs[0].data.shape == (1, 20, 128, 128)
    with pytest.raises(InputError, match="to sweep"):
        swept("MUL/broadcast=20x128x128+1x1x128x128")


@pytest.mark.parametrize(
    ("name", "inputs", "output", "operator", "lowerings"),
    [
        ("Sub", [t([3]), t([1])], t([2]), "SUB", ()),
        ("Sum", [t([3]), t([1])], t([4]), "ADD", ()),
        ("Mul", [t([15], "uint8")] * 2, t([225], "uint8"), "MUL", ("uint8 widened to int32",)),
        (
            "Div",
            [t([-7], "int64"), t([2], "int64")],
            t([-3], "int64"),
            "DIV",
            ("int64 narrowed to int32",),
        ),
        (
            "Reciprocal",
            [t([4])],
            t([0.25]),
            "DIV",
            ("Reciprocal written as 1 divided by its operand",),
        ),
        (
            "Pow",
            [t([2]), t([-2], "int64")],
            t([0.25]),
            "POW",
            ("int64 exponents stored as float32",),
        ),
    ],
)
def test_onnx_lowerings(name, inputs, output, operator, lowerings):
    case = lowered(name, inputs, output)
    assert (case.operator, case.lowerings) == (operator, lowerings)
    assert_answer(case)


def test_an_old_opset_broadcasts_from_its_axis():
    inputs = [t([[1, 2], [3, 4]]), t([10, 20])]
    case = lowered("Add", inputs, t([[11, 12], [23, 24]]), opset=6, broadcast=1, axis=0)
    assert not case.options
    assert_answer(case)
    assert_answer(lowered("Add", inputs, t([[11, 22], [13, 24]]), opset=6, broadcast=1))
    with pytest.raises(Unsupported, match="unasked"):
        lowered("Add", inputs, inputs[0], opset=6)


@pytest.mark.parametrize(
    ("name", "inputs", "reason"),
    [
        ("Add", [t([100], "int8")] * 2, "wraps around in ONNX's int8"),
        ("Sub", [t([1], "uint32"), t([2], "uint32")], "wraps around in ONNX's uint32"),
        ("Mul", [t([2**32], "uint64")] * 2, "wraps around in ONNX's uint64"),
        ("Sum", [t([1])] * 3, "two operands, not 3"),
        ("Div", [t([2**31], "int64")] * 2, "exceeds int32"),
        ("Pow", [t([2], "int32"), t([0.5])], "an exponent is no int32"),
        ("Pow", [t([1]), t([2**24 + 1], "int32")], "an exponent is no float32"),
        ("Pow", [t([2], "int32"), t([-1], "int32")], "negative exponent"),
    ],
)
def test_onnx_refusals(name, inputs, reason):
    with pytest.raises(Unsupported, match=reason):
        lowered(name, inputs, inputs[0])
