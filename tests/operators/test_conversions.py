from math import inf, nan

import pytest

from delegate.errors import Unsupported
from delegate.operators import registry
from delegate.sources.generated import sweep
from tests.operators.single_input_support import accepts, assert_answer, case, lowered, t

COLUMNS = t([[1, 1], [3, 3]], "int8", (0.5, 2.0), (1, -1), 1)


@pytest.mark.parametrize(
    "example",
    [
        case("CAST", t([-1.9, 0.5, 2.9]), t([-1, 0, 2], "int32")),
        case("CAST", t([-0.0, 0.1, nan]), t([False, True, True], "bool")),
        case("CAST", t([2**53 + 1], "int64"), t([2**53 + 1], "int64")),
        case("CAST", t([1 + 2j], "complex64"), t([1])),
        case("QUANTIZE", t([-1, 1, 5, 999, -inf]), t([9, 11, 13, 127, -128], "int8", 2.0, 10)),
        case("QUANTIZE", t([0, 255], "uint8", 0.5, 128), t([-256, 254], "int16", 0.25)),
        case("QUANTIZE", t([[0, 4], [1, 8]]), COLUMNS),
        case("DEQUANTIZE", COLUMNS, t([[0, 4], [1, 8]])),
        case("DEQUANTIZE", t([0.1], "float16"), t([0.0999755859375])),
    ],
    ids=str,
)
def test_worked_example(example):
    assert_answer(example)


@pytest.mark.parametrize(
    ("example", "reason"),
    [
        (case("QUANTIZE", t([1]), t([1])), "must be quantised"),
        (case("QUANTIZE", t([[1], [2]]), COLUMNS), "one scale for each channel"),
        (case("DEQUANTIZE", t([1]), t([1])), "float32 is not quantised"),
        (case("DEQUANTIZE", t([1], "int8"), t([1])), "not int8"),
    ],
)
def test_undefined_cases_are_turned_down(example, reason):
    with pytest.raises(Unsupported, match=reason):
        assert_answer(example)


@pytest.mark.parametrize(
    ("example", "right", "wrong"),
    [
        (case("CAST", t([300, nan, 255.9]), t([44, 0, 255], "uint8")), [255, 9, 255], [44, 0, 0]),
        (case("CAST", t([-1, 0], "int8"), t([255, 0], "uint8")), [0, 0], [255, 1]),
        (case("QUANTIZE", t([nan, inf]), t([0, 127], "int8", 1.0)), [9, 126], [0, -128]),
    ],
)
def test_accuracy_allows_only_what_its_reason_says(example, right, wrong):
    assert accepts(example, right)
    assert not accepts(example, wrong)


def test_scales_shrink_with_their_channels():
    large = sweep.job_for("sweep/QUANTIZE/channels=last").recipe()
    answers = [registry()["QUANTIZE"].answers(d)[0] for d in registry()["QUANTIZE"].shrink(large)]
    assert [tensor.data.shape for tensor in answers] == [(2, 3, 5), (3, 5), (2, 3, 2), (2, 3, 4)]


@pytest.mark.parametrize(
    ("operator", "inputs", "output", "attributes", "signature"),
    [
        ("Cast", t(1.5), t(1, "int64"), {"to": 7, "saturate": 1}, "CAST(float32[]) -> int64[]"),
        ("CastLike", [t(2), t([], "bool")], t(True, "bool"), {}, "CAST(float32[]) -> bool[]"),
        ("QuantizeLinear", [t(3), t(2)], t(2, "uint8"), {}, "QUANTIZE(float32[]) -> quint8[]"),
        (
            "DequantizeLinear",
            [t(COLUMNS.data, "int8"), t([0.5, 2]), t([1, -1], "int8")],
            t([[0, 4], [1, 8]]),
            {"axis": -1},
            "DEQUANTIZE(qint8[2,2]) -> float32[2,2]",
        ),
        ("DequantizeLinear", [t(9, "int32"), t(2)], t(18), {}, "DEQUANTIZE(qint16[]) -> float32[]"),
    ],
)
def test_onnx_mapping(operator, inputs, output, attributes, signature):
    assert str(lowered(operator, inputs, output, **attributes)) == signature


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "reason"),
    [
        ("Cast", t(1), {"to": 6}, "type must be int32"),
        ("Cast", t(1), {"to": 16}, "ONNX's type 16"),
        ("QuantizeLinear", [t(5), t(2)], {}, "ONNX rounds to even"),
        ("QuantizeLinear", [t(-1), t(2)], {}, "ONNX rounds to even"),
        ("QuantizeLinear", [t(1), t(2, "float16")], {}, "scales are float32"),
        ("QuantizeLinear", [t(1), t(-2)], {}, "scales are positive"),
        ("QuantizeLinear", [t([1, 2]), t([2])], {"block_size": 2}, "not for each block"),
        ("DequantizeLinear", [t(2**15, "int32"), t(1)], {}, "exceeds int16"),
        ("DequantizeLinear", [t(1, "int8"), t(1)], {"output_dtype": 10}, "only float32"),
        ("DequantizeLinear", [t([[1]], "int8"), t([1, 2])], {}, "one scale for each channel"),
    ],
)
def test_onnx_refusal(operator, inputs, attributes, reason):
    with pytest.raises(Unsupported, match=reason):
        lowered(operator, inputs, t(0, "uint8"), **attributes)
