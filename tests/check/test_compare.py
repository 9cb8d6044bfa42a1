import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from delegate import Case, Tensor
from delegate.case import Tolerance
from delegate.check.compare import compare, fill_for
from delegate.operators.accuracy import ARM_FLOAT32, EXACT, ONE_STEP
from tests.support import first_mismatch

LARGEST = float(np.finfo(np.float32).max)


@pytest.mark.parametrize(
    ("expected", "actual", "type", "tolerance", "symptom"),
    [
        (1.0, 1.00002, "float32", ARM_FLOAT32, None),
        (1.0, 1.00003, "float32", ARM_FLOAT32, "wrong values"),
        (1.0, -1.0, "float32", ARM_FLOAT32, "wrong values"),
        (np.inf, LARGEST, "float32", ARM_FLOAT32, None),
        (np.inf, -np.inf, "float32", ARM_FLOAT32, "NaN or infinity mishandled"),
        (np.inf, 1e38, "float32", ARM_FLOAT32, "NaN or infinity mishandled"),
        (np.nan, np.nan, "float32", EXACT, None),
        (1.0, np.nan, "float32", ARM_FLOAT32, "NaN or infinity mishandled"),
        (1e-40, 0.0, "float32", EXACT, None),
        (-0.0, 0.0, "float32", EXACT, None),
        (-0.0, 0.0, "float32", None, "sign of zero lost"),
        (np.inf, LARGEST, "float32", None, "infinity moved as the largest float"),
        (7, 8, "int32", EXACT, "wrong values"),
        (7, 0, "int32", EXACT, "zeros for values"),
        (16777217, 16777216, "int32", None, "integers rounded like floats"),
        (2**53 + 1, 2**53, "int64", EXACT, "integers rounded like floats"),
        (255, 254, "uint8", ONE_STEP, None),
        (255, 253, "uint8", ONE_STEP, "wrong values"),
        (255, 0, "uint8", ONE_STEP, "zeros for values"),
        (True, False, "bool", EXACT, "wrong values"),
    ],
)
def test_one_pair(expected, actual, type, tolerance, symptom):
    mismatch = compare(np.array([expected], type), np.array([actual], type), tolerance)
    assert (mismatch and mismatch.symptom) == symptom


def test_type_and_shape_come_before_values():
    ones = np.ones((2, 2), np.int32)
    assert compare(ones, ones.astype(np.int64), None).symptom == "wrong type"
    assert compare(ones, ones.ravel(), None).symptom == "wrong shape"


def test_the_first_differing_index_is_named():
    expected = np.arange(200, dtype=np.int32).reshape(10, 20)
    actual = expected.copy()
    actual[[7, 9], [3, 0]] = -1
    found = compare(expected, actual, None).difference
    assert (found.index, found.expected, found.actual, found.differing) == ((7, 3), "143", "-1", 2)
    assert found.window_start + found.window_differs.index(True) == 143


@given(
    arrays(
        st.sampled_from(["bool", "int8", "uint8", "int16", "int32", "int64", "float16", "float32"]),
        array_shapes(min_dims=0),
    )
)
def test_an_unwritten_output_is_wrong_in_every_element(expected):
    loose = Tolerance(absolute=1 if expected.dtype.kind in "iu" else 0.01, relative=0.01)
    assert compare(expected, fill_for(expected), loose).difference.differing == expected.size


@pytest.mark.parametrize(
    ("answer", "is_right"),
    [([-(2**31), 2], True), ([2**31 - 1, 2], True), ([2**31 - 1, 3], False)],
)
def test_integer_overflow_may_wrap_or_saturate_and_excuses_nothing_else(answer, is_right):
    first, second, wrapped = (
        Tensor(np.array(values, np.int32)) for values in ([2**31 - 1, 1], [1, 1], [-(2**31), 2])
    )
    case = Case("ADD", [first, second], [wrapped])
    assert (first_mismatch(case, [[np.array(answer, np.int32)]]) is None) == is_right
