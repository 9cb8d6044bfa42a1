from math import inf, log, nan

import pytest

from delegate.errors import Unsupported
from tests.operators.single_input_support import accepts, assert_answer, case, lowered, t

X = t([-4, -1, 0.5, 7])
# It stands for -4, -1, 0.5 and 7.
Q = t([-18, -12, -9, 4], "int8", 0.5, -10)
ERF = t([-1.266850e-4, -0.1586553, 0.3457312, 7])
TANH = t([-7.024595e-5, -0.1588080, 0.3457140, 7])
LOGS = t([[0, log(3)], [1000, 1000]])


@pytest.mark.parametrize(
    "example",
    [
        case("RELU", X, t([0, 0, 0.5, 7])),
        case("RELU", Q, t([100, 100, 105, 127], "int8", 0.1, 100)),
        case("RELU6", X, t([0, 0, 0.5, 6])),
        case("RELU_N1_TO_1", X, t([-1, -1, 0.5, 1])),
        case("LEAKY_RELU", X, t([-12, -3, 0.5, 7]), alpha=3.0),
        case("ELU", X, t([-0.9816844, -0.6321206, 0.5, 7])),
        case("GELU", X, ERF),
        case("GELU", X, TANH, approximate=True),
        case("HARD_SWISH", X, t([0, -1 / 3, 7 / 24, 7])),
        case("LOGISTIC", t([-1000, 0, log(3)]), t([0, 0.5, 0.75])),
        case("LOGISTIC", Q, t([-123, -59, 31, 127], "int8", 2**-8, -128)),
        case("TANH", t(log(2)), t(0.6)),
        case("SOFTMAX", LOGS, t([[0.1, 0.9], [0.5, 0.5]]), beta=2.0),
        case("SOFTMAX", t([3, 3], "int8", 1.0), t([0, 0], "int16", 2**-16, -32768), beta=1.0),
        case("SOFTMAX", t([[]]), t([[]]), beta=1.0),
        case("LOG_SOFTMAX", LOGS, t([[log(0.25), log(0.75)], [-log(2), -log(2)]])),
    ],
    ids=str,
)
def test_worked_example(example):
    assert_answer(example)


@pytest.mark.parametrize(
    ("example", "reason"),
    [
        (case("RELU", t([1], "int8"), t([1], "int8")), "floats and quantised types, not int8"),
        (case("SOFTMAX", t(1), t(1), beta=1.0), "at least one dimension"),
        (case("SOFTMAX", X, X), "'beta' is missing"),
    ],
)
def test_undefined_cases_are_turned_down(example, reason):
    with pytest.raises(Unsupported, match=reason):
        assert_answer(example)


HALVES = t([0, 0], "int16", 2**-12), t([16384, 16384], "int16", 2**-15)


@pytest.mark.parametrize(
    ("example", "right", "wrong"),
    [
        (case("RELU", t([nan, 1]), t([nan, 1])), [0, 1], [0, 1.0000001]),
        (case("HARD_SWISH", t([-inf, nan]), t([nan, nan])), [0, nan], [0, 0]),
        (case("SOFTMAX", t([[nan], [1]]), t([[nan], [1]]), beta=1.0), [[0], [1]], [[0], [0]]),
        (case("LOGISTIC", *HALVES), [16382, 16386], [16384, 16387]),
        (case("SOFTMAX", *HALVES, beta=1.0), [16378, 16390], [16384, 16391]),
        (case("GELU", HALVES[0], HALVES[0]), [2, -2], [0, 4]),
    ],
)
def test_accuracy_allows_only_what_its_reason_says(example, right, wrong):
    assert accepts(example, right)
    assert not accepts(example, wrong)


@pytest.mark.parametrize(
    ("operator", "inputs", "output", "attributes", "name"),
    [
        ("Relu", X, t([0, 0, 0.5, 7]), {}, "RELU"),
        ("Clip", [X, t(0)], t([0, 0, 0.5, 7]), {}, "RELU"),
        ("Clip", [X, t(0), t(6)], t([0, 0, 0.5, 6]), {}, "RELU6"),
        ("Clip", X, t([-1, -1, 0.5, 1]), {"opset": 6, "min": -1.0, "max": 1.0}, "RELU_N1_TO_1"),
        ("LeakyRelu", X, t([-0.04, -0.01, 0.5, 7]), {}, "LEAKY_RELU"),
        ("Elu", t(-log(2)), t(-0.5), {"alpha": 1.0}, "ELU"),
        ("Gelu", X, ERF, {"domain": "com.microsoft"}, "GELU"),
        ("Gelu", X, TANH, {"approximate": "tanh"}, "GELU"),
        ("FastGelu", X, TANH, {"domain": "com.microsoft"}, "GELU"),
        ("HardSwish", t(-1.5), t(-0.375), {}, "HARD_SWISH"),
        ("Sigmoid", t(0), t(0.5), {}, "LOGISTIC"),
        ("Tanh", t(log(2)), t(0.6), {}, "TANH"),
        ("Softmax", LOGS, t([[0.25, 0.75], [0.5, 0.5]]), {}, "SOFTMAX"),
        ("LogSoftmax", t([[5], [5]]), t([[-log(2)]] * 2), {"axis": 0}, "LOG_SOFTMAX"),
    ],
)
def test_onnx_mapping(operator, inputs, output, attributes, name):
    assert lowered(operator, inputs, output, **attributes).operator == name


def test_a_row_of_softmax_depends_on_the_opset():
    ones = t([[[1, 1], [1, 1]]])
    old = lowered("Softmax", ones, t(ones.data / 4), opset=12)
    assert old.lowerings == ("the dimensions from axis on merged into one",)
    assert lowered("Softmax", ones, t(ones.data / 2), opset=13).lowerings == ()


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "reason"),
    [
        ("Clip", [X, t(0), t(5)], {}, "clip only to"),
        ("Clip", [X, None, t(6)], {}, "clip only to"),
        ("Elu", X, {"alpha": 2.0}, "no alpha other than 1"),
        ("Gelu", X, {"approximate": "fast"}, "approximate cannot be 'fast'"),
        ("FastGelu", [X, X], {"domain": "com.microsoft"}, "no bias"),
        ("Softmax", LOGS, {"axis": 0}, "last dimension only"),
        ("Softmax", LOGS, {"axis": 2}, "out of range"),
    ],
)
def test_onnx_refusal(operator, inputs, attributes, reason):
    with pytest.raises(Unsupported, match=reason):
        lowered(operator, inputs, X, **attributes)
