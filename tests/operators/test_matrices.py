from dataclasses import replace

import numpy as np
import pytest

from delegate.errors import Unsupported
from delegate.operators import registry
from delegate.sources.generated import sweep
from tests.operators.single_input_support import accepts, assert_answer, case, lowered, t

FC, MATMUL = "FULLY_CONNECTED", "BATCH_MATMUL"
ROWS, WEIGHTS = t([[1, 2], [3, 4]]), t([[1, 0], [1, 1], [0, -2]])


@pytest.mark.parametrize(
    "example",
    [
        case(FC, [ROWS, WEIGHTS, t([10, 20, 30])], t([[11, 23, 26], [13, 27, 22]])),
        case(FC, [ROWS, WEIGHTS], t([[1, 3, 0], [3, 6, 0]]), fused_activation_function="RELU6"),
        case(FC, [t([1, 2, 3, 4]), WEIGHTS, None], t([[1, 3, -4], [3, 7, -8]])),
        case(FC, [t([[[1, 2]]]), WEIGHTS], t([[[1, 3, -4]]]), keep_num_dims=True),
        # The input stands for [1, 2], the weights for [[1, 1], [4, -4]], the bias for [1, 2].
        case(
            FC,
            [
                t([[3, 5]], "int8", 0.5, 1),
                t([[1, 1], [2, -2]], "int8", (1.0, 2.0)),
                t([2, 2], "int32", (0.5, 1.0)),
            ],
            t([[26, 2]], "int8", 0.25, 10),
        ),
        case(FC, [ROWS, t([[2, 4]], "int8", 0.5)], t([[5], [11]])),
        case(MATMUL, [ROWS, t([[1], [10]])], t([[21], [43]])),
        case(MATMUL, [ROWS, t([[1], [10]])], t([[31], [42]]), adj_x=True),
        case(MATMUL, [ROWS, ROWS], t([[5, 11], [11, 25]]), adj_y=True),
        case(MATMUL, [t([[[1, 2]], [[3, 4]]]), t([[1], [10]])], t([[[21]], [[43]]])),
    ],
    ids=str,
)
def test_worked_examples(example):
    assert_answer(example)


@pytest.mark.parametrize(
    ("example", "problem"),
    [
        (case(FC, [t([1, 2, 3]), WEIGHTS], ROWS), "no rows of 2"),
        (case(FC, [t([1, 2, 3, 4]), WEIGHTS], ROWS, keep_num_dims=True), "last dimension"),
        (case(FC, [ROWS, WEIGHTS, t([1])], ROWS), "one value for each channel"),
        (case(FC, [ROWS, None, t([1])], ROWS), "needs its input 1"),
        (case(FC, [ROWS, WEIGHTS], ROWS, weights_format=1), "weights_format=1"),
        (case(MATMUL, [ROWS, WEIGHTS], ROWS), "differ in length"),
        (case(MATMUL, [ROWS, t([1, 2])], ROWS), "must hold matrices"),
        (case(MATMUL, [t([[1]], "int8", 1.0)] * 2, t([[1]], "int32")), "int32 output"),
    ],
)
def test_what_the_reference_does_not_model_is_refused(example, problem):
    with pytest.raises(Unsupported, match=problem):
        registry()[example.operator].evaluate(example)


@pytest.mark.parametrize(
    "point",
    [
        f"{FC}/layer=classifier",
        f"{FC}/layer=classifier/type=qint8",
        f"{FC}/weights=hybrid",
        f"{MATMUL}/layer=attention",
    ],
)
def test_a_missing_last_term_is_wrong(point):
    example = sweep.job_for(f"sweep/{point}").recipe()
    source, *others = example.inputs
    data = source.data.copy()
    data[..., -1] = source.quantisation.zero_point if source.quantisation else 0
    short = replace(example, inputs=[replace(source, data=data), *others])
    assert not accepts(example, registry()[example.operator].evaluate(short)[0])


def test_gemm_folds_its_attributes_into_the_operands():
    inputs, output = [ROWS, WEIGHTS, t([10])], t([[7, 13, -7], [9, 17, -11]])
    result = lowered("Gemm", inputs, output, transA=1, transB=1, alpha=2.0, beta=0.5)
    assert result.lowerings == (
        *("A transposed", "alpha multiplied in", "C broadcast to a bias", "beta multiplied in"),
    )


@pytest.mark.parametrize(
    ("inputs", "attributes", "reason"),
    [([ROWS, ROWS, ROWS], {}, "rows differ"), ([ROWS, ROWS], {"alpha": 0.1}, "would round")],
)
def test_gemm_that_no_one_node_means_is_unsupported(inputs, attributes, reason):
    with pytest.raises(Unsupported, match=reason):
        lowered("Gemm", inputs, ROWS, **attributes)


@pytest.mark.parametrize(
    "shapes",
    [[(2,), (2,)], [(2,), (3, 2, 4)], [(3, 4, 2), (2,)], [(3, 1, 4, 2), (2, 4, 3, 2, 2, 3)]],
)
def test_matmul_takes_vectors_and_ranks_that_tflite_lacks(shapes):
    first, second = (np.arange(np.prod(shape)).reshape(shape) for shape in shapes)
    assert lowered("MatMul", [t(first), t(second)], t(first @ second)).lowerings
