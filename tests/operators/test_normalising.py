import pytest

from delegate.errors import Unsupported
from delegate.operators import registry
from tests.operators.single_input_support import assert_answer, case, t

L2, LOCAL = "L2_NORMALIZATION", "LOCAL_RESPONSE_NORMALIZATION"
PIXEL = t([[[[1, 2, 3]]]])


@pytest.mark.parametrize(
    "example",
    [
        case(L2, t([[3, -4], [0, 0], [1e-8, 0]]), t([[0.6, -0.8], [0, 0], [0.01, 0]])),
        case(L2, t([[13, 6], [20, 10]], "int8", 0.5, 10), t([[77, -102], [127, 0]], "int8", 2**-7)),
        case(LOCAL, PIXEL, t([[[[1 / 6, 2 / 15, 3 / 14]]]]), radius=1, bias=1, alpha=1, beta=1),
        case(LOCAL, PIXEL, t([[[[1 / 3, 2 / 3, 1]]]]), radius=99, bias=2, alpha=0.5, beta=0.5),
        case("RANK", PIXEL, t(4, "int32")),
    ],
    ids=str,
)
def test_worked_examples(example):
    assert_answer(example)


@pytest.mark.parametrize(
    ("example", "problem"),
    [
        (case(L2, PIXEL, PIXEL, fused_activation_function="RELU"), "function=RELU"),
        (case(L2, t([1], "int16", 1.0), t([1], "int16", 1.0)), "of qint16"),
        (case(LOCAL, t([1]), t([1])), "rank 4"),
        (case(LOCAL, PIXEL, PIXEL, radius=-1), "negative"),
    ],
)
def test_what_the_reference_does_not_model_is_refused(example, problem):
    with pytest.raises(Unsupported, match=problem):
        registry()[example.operator].evaluate(example)
