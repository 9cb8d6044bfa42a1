"""A model's run and its answer cross between processes whole."""

import dataclasses
import pickle

import numpy as np
import pytest

from delegate.runtime.model_run import Executions, ModelRun
from delegate.runtime.session import Execution, Invocation
from delegate.workers.trace import Stage

ARRAYS = {
    "scalar": np.array(-0.0, np.float32),
    "empty": np.empty((2, 0, 3), np.int64),
    "transposed": np.arange(6, dtype=np.uint8).reshape(2, 3).T,
    "broadcast": np.broadcast_to(np.float16("nan"), (2, 2)),
    "booleans": np.array([True, False]),
    "complex": np.array([1 + 2j], np.complex64),
}
EXECUTION = Execution(True, [[np.zeros(2, np.float32)]], Stage.INVOKE, "message", "refusal", "log")


def crossed(value):
    return pickle.loads(pickle.dumps(value))


def bits(array):
    return array.shape, array.dtype, array.tobytes()


@pytest.mark.parametrize("array", ARRAYS.values(), ids=ARRAYS)
def test_arrays_arrive_bit_for_bit(array):
    run = crossed(ModelRun(b"model", [Invocation({3: array}, {5: array}, True)], True))
    [(inputs, fills, early)] = run.calls
    assert (run.model, run.against_plain, early) == (b"model", True, True)
    answer = crossed(Executions(Execution(outputs=[[array]]), Execution(outputs=[[], [array]])))
    arrived = inputs[3], fills[5], answer.on_backend.outputs[0][0], answer.plain.outputs[1][0]
    assert list(map(bits, arrived)) == [bits(array)] * 4


def test_every_field_of_an_execution_arrives():
    assert repr(crossed(Executions(EXECUTION, None))) == repr(Executions(EXECUTION, None))


@pytest.mark.parametrize("field", [field.name for field in dataclasses.fields(Execution)])
def test_answers_that_differ_in_any_field_are_unequal(field):
    other = dataclasses.replace(EXECUTION, **{field: getattr(Execution(), field)})
    answer = Executions(EXECUTION, EXECUTION)
    assert answer == crossed(answer)
    assert answer != Executions(other, EXECUTION)
    assert answer != Executions(EXECUTION, other)


def test_the_sign_of_a_zero_tells_two_answers_apart():
    plus, minus = (Executions(Execution(outputs=[[np.array(z)]]), None) for z in (0.0, -0.0))
    assert plus != minus
