import pytest

from delegate.errors import InvalidCase, Unsupported
from tests.operators.movement_support import ROWS, answers, lowered, node, quantised

# One image of eight elements, in each layout.
WIDE = [[[[1], [2], [5], [6]], [[3], [4], [7], [8]]]]
DEEP = [[[[1, 2, 3, 4], [5, 6, 7, 8]]]]
BATCHES = [[[[1], [5]]], [[[2], [6]]], [[[3], [7]]], [[[4], [8]]]]


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (node("DEPTH_TO_SPACE", DEEP, block_size=2), [WIDE]),
        (node("SPACE_TO_DEPTH", WIDE, block_size=2), [DEEP]),
        (node("SPACE_TO_BATCH_ND", WIDE, [2, 2], [[0, 0], [0, 0]]), [BATCHES]),
        (node("BATCH_TO_SPACE_ND", BATCHES, [2, 2], [[0, 0], [0, 0]]), [WIDE]),
        (node("BATCH_TO_SPACE_ND", BATCHES, [2, 2], [[1, 0], [1, 1]]), [[[[[4], [7]]]]]),
        (
            node("SPACE_TO_BATCH_ND", quantised([[[1]], [[2]]]), [2], [[1, 0]]),
            [[[[7]], [[7]], [[1]], [[2]]]],
        ),
    ],
)
def test_worked_example(case, expected):
    assert answers(case) == expected


@pytest.mark.parametrize(
    ("case", "problem"),
    [
        (node("DEPTH_TO_SPACE", DEEP, block_size=3), "depth of 4 is no multiple of 9"),
        (node("DEPTH_TO_SPACE", DEEP), "must be positive"),
        (node("SPACE_TO_DEPTH", ROWS, block_size=1), "rank 4"),
        (node("SPACE_TO_BATCH_ND", WIDE, [2, 2], [[1, 0], [0, 0]]), "3 is no multiple of 2"),
        (node("BATCH_TO_SPACE_ND", BATCHES, [2, 2], [[2, 1], [0, 0]]), "exceed"),
    ],
)
def test_invalid_case(case, problem):
    with pytest.raises(InvalidCase, match=problem):
        answers(case)


@pytest.mark.parametrize(
    ("name", "inputs", "attributes", "reason"),
    [
        ("DepthToSpace", [DEEP], {"blocksize": 2}, "NCHW"),
        ("SpaceToDepth", [WIDE], {"blocksize": 2}, "NCHW"),
    ],
)
def test_onnx_refusal(name, inputs, attributes, reason):
    with pytest.raises(Unsupported, match=reason):
        lowered(name, *inputs, **attributes)
