"""Short ways to write the cases of operators with one tensor of data."""

import numpy as np

from delegate.case import Case, Quantisation, Tensor
from delegate.engine.make import make
from delegate.operators import registry
from delegate.sources.cases import intake
from tests.support import first_mismatch


def t(values, type="float32", *quantisation):
    return Tensor(np.array(values, type), Quantisation(*quantisation) if quantisation else None)


def case(operator, inputs, output, **options):
    return Case(operator, inputs if isinstance(inputs, list) else [inputs], [output], options)


def assert_answer(example):
    """The reference gives the example's output: floats to six digits, the rest exactly."""
    (answer,), (expected,) = registry()[example.operator].answers(example), example.outputs
    assert (answer.type, answer.data.shape) == (expected.type, expected.data.shape)
    if expected.data.dtype.kind == "f":
        np.testing.assert_allclose(answer.data, expected.data, rtol=2e-6)
    else:
        assert answer.data.tolist() == expected.data.tolist()


def accepts(example, actual):
    return not first_mismatch(example, [[np.array(actual, example.outputs[0].data.dtype)]])


def lowered(operator, inputs, output, opset=21, domain="", **attributes):
    """The TFLite case, whose reference must give ONNX's output."""
    inputs = inputs if isinstance(inputs, list) else [inputs]
    result = intake.lower(operator, inputs, [output], attributes, opset=opset, domain=domain)
    assert not make(intake.checked(result)).remark
    return result
