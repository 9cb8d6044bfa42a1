"""Short ways to write a worked example of an elementwise operator."""

import numpy as np

from delegate.case import Case, Quantisation, Tensor
from delegate.operators import registry
from delegate.sources.cases import intake
from delegate.sources.generated import sweep
from tests.support import first_mismatch

NAN, INF = float("nan"), float("inf")


def tensor(values, type="float32", scale=None, zero_point=0):
    return Tensor(np.array(values, type), scale and Quantisation(scale, zero_point))


def assert_answer(case):
    """The reference gives the case's own output, to within float32's last place."""
    (answer,), (expected,) = registry()[case.operator].answers(case), case.outputs
    assert str(answer) == str(expected)
    if expected.data.dtype.kind == "f":
        np.testing.assert_allclose(answer.data, expected.data, rtol=2e-7)
    else:
        np.testing.assert_array_equal(answer.data, expected.data)


def accepts(operator, inputs, output, actual, **options):
    """Whether a backend that answers `actual` is judged right."""
    draft = Case(operator, inputs, [output], options)
    case = Case(operator, inputs, registry()[operator].answers(draft), options)
    return first_mismatch(case, [[np.array(actual, output.data.dtype)]]) is None


def lowered(operator, inputs, output, opset=21, **attributes):
    return intake.lower(operator, inputs, [output], attributes, opset=opset)


def swept(case_id):
    return sweep.job_for(f"sweep/{case_id}").recipe()
