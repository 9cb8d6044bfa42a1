"""Short spellings for the tests of operators that move data."""

import numpy as np

from delegate.case import Case, Quantisation, Tensor
from delegate.operators import registry
from delegate.sources.cases import intake

ROWS = [[1, 2, 3], [4, 5, 6]]


def tensor(values, type="int32"):
    return values if isinstance(values, Tensor) else Tensor(np.array(values, type))


def quantised(values, scale=0.5, zero_point=7, type="int8"):
    return Tensor(np.array(values, type), Quantisation(scale, zero_point))


def node(operator, *inputs, outputs=1, like=None, **options):
    """A case whose operands are int32 unless given as tensors. Its outputs are like its data."""
    operands = [*map(tensor, inputs)]
    output = like or operands[registry()[operator].data_operand]
    return Case(operator, operands, [output] * outputs, options)


def answers(case):
    return [output.data.tolist() for output in registry()[case.operator].answers(case)]


def lowered(operator, *inputs, opset=21, outputs=1, **attributes):
    """An ONNX node as TFLite's. Its operands are int64 unless given as tensors."""
    operands = [None if values is None else tensor(values, "int64") for values in inputs]
    return intake.lower(operator, operands, operands[:1] * outputs, attributes, opset=opset)
