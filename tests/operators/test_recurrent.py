import math
from dataclasses import replace

import pytest

from delegate.errors import Unsupported
from delegate.operators import registry
from delegate.operators.shared import lstm
from delegate.sources.generated import sweep
from tests.operators.single_input_support import accepts, assert_answer, case, t

SEQUENCE = "UNIDIRECTIONAL_SEQUENCE_LSTM"
# The sigmoid of this is 3/4.
X = math.log(3)


def one_unit(source, changes=()):
    """An input of X opens the input gate to 3/4, the forget gate to 1/4, the output gate to 1/2,
    and offers the cell 2 and the last output."""
    inputs = dict(zip(range(9), [source, *map(matrix, [1, -1, 0, 0, 0, 0, 1, 0])], strict=True))
    inputs |= {12: t([0]), 13: t([0]), 14: t([2]), 15: t([0])}
    inputs |= dict.fromkeys([18, 19], replace(matrix(0), variable=True))
    return [(inputs | dict(changes)).get(position) for position in range(24)]


def matrix(value):
    return t([[value]])


STEP, STEPS = matrix(X), t([[[X], [X]]])


@pytest.mark.parametrize(
    "example",
    [
        case("LSTM", one_unit(STEP), matrix(0.75)),
        case(
            "LSTM",
            one_unit(STEP),
            matrix(math.tanh(0.75 * math.tanh(2)) / 2),
            fused_activation_function="TANH",
        ),
        case("LSTM", one_unit(STEP), matrix(0.5), cell_clip=1.0),
        # With CIFG and a forget gate of 3/4, the input gate is 1/4.
        case("LSTM", one_unit(STEP, {1: None, 5: None, 12: None, 2: matrix(1)}), matrix(0.25)),
        # The output gate's peephole sees the new cell, of 1.5.
        case("LSTM", one_unit(STEP, {9: t([5]), 10: t([5]), 11: t([X / 1.5])}), matrix(1.125)),
        case("LSTM", one_unit(STEP, {16: matrix(4), 17: t([1])}), matrix(4)),
        case("LSTM", one_unit(STEP, {16: matrix(4)}), matrix(2), proj_clip=2.0),
        # Layer norm leaves one unit nothing but its bias.
        case("LSTM", one_unit(STEP, dict.fromkeys(lstm.NORMS, t([7]))), matrix(0.5)),
        # The second cell is 1.5 / 4 + (2 + 0.75) * 3 / 4.
        case(SEQUENCE, one_unit(STEPS), t([[[0.75], [1.21875]]])),
        case(SEQUENCE, one_unit(t([[[X]], [[X]]])), t([[[0.75]], [[1.21875]]]), time_major=True),
    ],
)
def test_worked_examples(example):
    assert_answer(example)


def test_a_second_invoke_goes_on_from_the_state_of_the_first():
    example = case("LSTM", one_unit(replace(STEP, second=STEP.data)), STEP)
    [answer] = registry()["LSTM"].answers(example)
    assert (answer.data.item(), answer.second.item()) == pytest.approx((0.75, 1.21875))


@pytest.mark.parametrize(
    ("changes", "options", "problem"),
    [
        ({1: None}, {}, "input 5 must be omitted"),
        ({10: t([1])}, {}, r"input 9 must have shape \[1\]"),
        ({17: t([1])}, {}, "input 17 must be omitted"),
        ({3: t([[1]], "int8", 1.0)}, {}, "input 3 as qint8"),
        ({}, {"kernel_type": 1}, "kernel_type=1"),
        ({}, {"fused_activation_function": "SIGN_BIT"}, "SIGN_BIT"),
    ],
)
def test_what_the_reference_does_not_model_is_refused(changes, options, problem):
    with pytest.raises(Unsupported, match=problem):
        registry()["LSTM"].evaluate(case("LSTM", one_unit(STEP, changes), STEP, **options))


@pytest.mark.parametrize("form", ["type=float32", "weights=hybrid", "type=qint8"])
def test_the_tolerance_lets_no_lost_operand_pass(form):
    features = "layer_norm=true/peepholes=true/projection=biased"
    example = sweep.job_for(f"sweep/{SEQUENCE}/{features}/{form}/layer=speech").recipe()
    for position in (*lstm.RECURRENT_WEIGHTS, *lstm.BIASES, 11, lstm.PROJECTION_BIAS):
        inputs = list(example.inputs)
        inputs[position] = replace(inputs[position], data=inputs[position].data * 0)
        [without] = registry()[SEQUENCE].evaluate(replace(example, inputs=inputs))
        assert not accepts(example, without), position
