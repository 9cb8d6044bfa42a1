"""The reductions, with ARG_MAX and ARG_MIN."""

from math import inf, nan

import pytest

from delegate.errors import Unsupported
from delegate.operators import registry
from tests.operators.single_input_support import accepts, assert_answer, case, lowered, t

X = t([[1, -2, 4], [3, 3, -6]])
TOP = 2**31 - 1


def i32(values):
    return t(values, "int32")


def i64(values):
    return t(values, "int64")


@pytest.mark.parametrize(
    "example",
    [
        case("SUM", [X, i32([0])], t([4, 1, -2])),
        case("SUM", [X, i32([1, -1])], t([[3], [0]]), keep_dims=True),
        case("SUM", [X, i32([])], X),
        case("SUM", [t(5), i32([0])], t(5)),
        case("SUM", [i64([2**53, 1]), i32(0)], i64(2**53 + 1)),
        case("SUM", [t([12, 14], "uint8", 0.5, 10), i32(0)], t(112, "uint8", 0.25, 100)),
        case("MEAN", [X, i32([1, 0])], t(0.5)),
        case("MEAN", [i32([[-7, 0], [7, 0], [TOP, TOP]]), i32(1)], i32([-3, 3, TOP])),
        case("REDUCE_PROD", [X, i32(1)], t([-8, -54])),
        case("REDUCE_PROD", [t([[]]), i32(1)], t([1])),
        case("REDUCE_PROD", [t([5, -3], "int8", 0.5, 1), i32(0)], t(-40, "int8", 0.1)),
        case("REDUCE_MAX", [X, i32(0)], t([3, 3, 4])),
        case("REDUCE_MAX", [t([]), i32(0)], t(-inf)),
        case("REDUCE_MIN", [X, i32(1)], t([-2, -6])),
        case("REDUCE_MIN", [i32([]), i32(0)], i32(TOP)),
        case("ARG_MAX", [X, i32(-1)], i32([2, 0]), output_type="INT32"),
        case("ARG_MIN", [X, i64([0])], i64([0, 0, 1]), output_type="INT64"),
    ],
    ids=str,
)
def test_worked_example(example):
    assert_answer(example)


@pytest.mark.parametrize(
    ("example", "reason"),
    [
        (case("SUM", [X, i32([2])], X), "axis 2 is out of range"),
        (case("SUM", [X, t([0])], X), "axes must be signed integers"),
        (case("MEAN", [t([1], "int8"), i32(0)], t(1, "int8")), "not int8"),
        (case("REDUCE_MAX", [t([1], "int8", 1.0), i32(0)], t(1, "int8", 2.0)), "quantisation"),
        (case("ARG_MAX", [X, i32([0, 1])], i32(0), output_type="INT32"), "one axis"),
        (case("ARG_MAX", [t([]), i32(0)], i32(0), output_type="INT32"), "empty"),
        (case("ARG_MIN", [X, i32(0)], i32(0)), "'output_type' must be"),
    ],
)
def test_undefined_cases_are_turned_down(example, reason):
    with pytest.raises(Unsupported, match=reason):
        assert_answer(example)


@pytest.mark.parametrize(
    ("operator", "source", "expected", "right", "wrong"),
    [
        ("SUM", t([[1e8, 1, -1e8]]), t([1]), [0], [100]),
        ("SUM", t([[1, 2]]), t([3]), [3.00001], [3.0001]),
        (
            "SUM",
            i32([[TOP, 1], [2**24, 1]]),
            i32([-TOP - 1, 2**24 + 1]),
            [TOP, 2**24 + 1],
            [0, 2**24],
        ),
        ("REDUCE_PROD", t([[1e-4, 1e-4]]), t([1e-8]), [1.00001e-8], [0]),
        ("REDUCE_MAX", t([[nan, 1], [2, 1]]), t([nan, 2]), [1, 2], [1, 2.0000002]),
        ("ARG_MAX", t([[nan, 1], [2, 2]]), i32([0, 0]), [1, 0], [0, 1]),
    ],
)
def test_accuracy_allows_only_what_its_reason_says(operator, source, expected, right, wrong):
    example = case(operator, [source, i32(1)], expected)
    assert accepts(example, right)
    assert not accepts(example, wrong)


def test_axes_are_renumbered_as_dimensions_are_shrunk_away():
    drafts = registry()["SUM"].shrink(case("SUM", [t([[[1, 2]] * 3] * 4), i32([0, -1])], X))
    assert [(d.inputs[0].data.shape, d.inputs[1].data.tolist()) for d in drafts] == [
        ((3, 2), [1]),
        ((4, 2), [0, 1]),
        ((4, 3), [0]),
    ]


@pytest.mark.parametrize(
    ("operator", "inputs", "output", "attributes", "name"),
    [
        ("ReduceSum", X, t([[3]]), {}, "SUM"),
        ("ReduceSum", [X, i64([-1])], t([3, 0]), {"opset": 13, "keepdims": 0}, "SUM"),
        ("ReduceSum", [X, i64([])], X, {"noop_with_empty_axes": 1}, "SUM"),
        ("ReduceSum", t([3, 4], "uint32"), t([7], "uint32"), {}, "SUM"),
        ("ReduceMean", X, t([[1], [0]]), {"opset": 17, "axes": [1]}, "MEAN"),
        ("ReduceProd", [X, i64([0])], t([[3, -6, -24]]), {"opset": 18}, "REDUCE_PROD"),
        ("ReduceMax", X, t(4), {"keepdims": 0}, "REDUCE_MAX"),
        ("ReduceMin", t(1), t(1), {}, "REDUCE_MIN"),
        ("GlobalAveragePool", t([X.data]), t([[[1], [0]]]), {}, "MEAN"),
        ("GlobalMaxPool", t([[X.data]]), t([[[[4]]]]), {}, "REDUCE_MAX"),
        ("ArgMax", X, i64([[1, 1, 0]]), {}, "ARG_MAX"),
        ("ArgMax", X, i64([[2], [0]]), {"axis": -1}, "ARG_MAX"),
        ("ArgMin", X, i64([1, 2]), {"axis": 1, "keepdims": 0}, "ARG_MIN"),
    ],
)
def test_onnx_mapping(operator, inputs, output, attributes, name):
    result = lowered(operator, inputs, output, **attributes)
    assert (result.operator, result.inputs[1].type) == (name, "int32")
    assert any("int32 constant" in lowering for lowering in result.lowerings)


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "reason"),
    [
        ("Mean", [X, X], {}, "averages several tensors"),
        ("ReduceSum", X, {"axes": [0]}, "in opset 21, axes are an operand"),
        ("ReduceSum", t([2**32 - 1, 1], "uint32"), {}, "range of uint32"),
        ("ReduceMax", t([], "int8"), {}, "range of int8"),
        ("ReduceMax", t([True], "bool"), {}, "no booleans"),
        ("ArgMax", X, {"select_last_index": 1}, "picks the first"),
        ("ArgMin", X, {"axis": 2}, "out of range"),
    ],
)
def test_onnx_refusal(operator, inputs, attributes, reason):
    with pytest.raises(Unsupported, match=reason):
        lowered(operator, inputs, X, **attributes)
