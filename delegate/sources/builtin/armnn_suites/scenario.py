"""The short form of a scenario, and how it becomes a test with data and expected values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np

from delegate.case import Array, Case, Quantisation, Shape, Tensor
from delegate.check.test import Expected, Test
from delegate.engine.make import make
from delegate.errors import Unsupported
from delegate.graph.graph import Graph, TensorSpec
from delegate.operators import registry
from delegate.operators.shared.draw import Draw, Span
from delegate.sources.builtin.armnn_suites import with_numbers


class Operand(NamedTuple):
    """A tensor without its data. Each method gives a changed copy: `F32.within(1, 5)(2, 3)`."""

    type: str
    # Of the values as they are stored.
    span: Span
    quantisation: Quantisation | None = None
    shape: Shape = ()
    # Repeated to fill the shape, where the values matter and chance will not do.
    values: Sequence[Any] = ()
    constant: bool = False
    variable: bool = False

    def __call__(self, *shape: int) -> "Operand":
        return self._replace(shape=shape)

    def within(self, low: float, high: float) -> "Operand":
        return self._replace(span=(low, high))

    def holding(self, *values: Any) -> "Operand":
        return self._replace(values=values)

    def scaled(self, scale: float | tuple[float, ...], zero: int = 0, axis: int = 0) -> "Operand":
        zero_point = (zero,) * len(scale) if isinstance(scale, tuple) else zero
        return self._replace(quantisation=Quantisation(scale, zero_point, axis))

    @property
    def const(self) -> "Operand":
        return self._replace(constant=True)

    def tensor(self, draw: Draw) -> Tensor:
        data = np.resize(self.values, self.shape) if self.values else self._spread(draw)
        data = data.astype(self.type)
        return Tensor(data, self.quantisation, constant=self.constant, variable=self.variable)

    def _spread(self, draw: Draw) -> Array:
        """One value from each equal part of the span, shuffled, so that even a few cover it."""
        count, (low, high) = math.prod(self.shape), self.span
        order, offsets = draw.tensor((2, count), (0.0, 1.0), type="float64").data
        shares = (order.argsort(kind="stable") + offsets).reshape(self.shape) / count
        if self.type.startswith("float"):
            return np.asarray(low + shares * (high - low))
        return np.asarray(np.floor(low + shares * (high - low + 1)))


F32, F16 = Operand("float32", (-4, 5)), Operand("float16", (-4, 5))
I32, BOOL = Operand("int32", (-100, 100)), Operand("bool", (0, 1))
# Nearly all of Arm's quantised tensors have a scale of 1 and a zero point of 0.
U8 = Operand("uint8", (0, 255)).scaled(1.0)
I8 = Operand("int8", (-128, 127)).scaled(1.0)
I16 = Operand("int16", (-32768, 32767)).scaled(1.0)


def ints(*values: int | tuple[int, int]) -> Operand:
    """A constant of axes, sizes or, from pairs, paddings."""
    return I32(*np.shape(values)).holding(*values).const


class Single(NamedTuple):
    """One node. Its output stands only for a type and a quantisation."""

    operator: str
    inputs: Sequence[Operand | None]
    output: Operand
    options: Mapping[str, Any]

    def make(self, key: str) -> Case:
        draw = Draw(key, {})
        inputs = [operand and operand.tensor(draw) for operand in self.inputs]
        output = Tensor(np.empty(0, self.output.type), self.output.quantisation)
        count = self.options.get("num_splits") or self.options.get("num", 1)
        case = Case(self.operator, inputs, [output] * count, self.options)
        return replace(case, outputs=registry()[self.operator].answers(case))


def node(
    operator: str, *inputs: Operand | None, to: Operand | None = None, **options: Any
) -> Single:
    """The output is like the first input, unless `to` says otherwise."""
    output = to or inputs[0]
    assert output
    return Single(operator, inputs, output, options)


class Several(NamedTuple):
    """Nodes that Arm checks in turn under one name. They stand side by side in one graph."""

    operator: str
    nodes: Sequence[Single]

    def make(self, key: str) -> Test:
        tensors: dict[int, TensorSpec] = {}
        nodes, inputs, outputs = [], [], []
        for number, single in enumerate(self.nodes):
            graph = make(single.make(f"{key}/{number}"), generated=True).graph
            [only], first = graph.nodes, len(tensors)
            tensors |= {first + n: spec for n, spec in graph.tensors.items()}
            reads, writes = (tuple(first + n for n in ns) for ns in (only.inputs, only.outputs))
            nodes.append(replace(only, number=number, inputs=reads, outputs=writes))
            inputs += [first + n for n in graph.inputs]
            outputs += [first + n for n in graph.outputs]
        expected = Expected([tensors[n].value() for n in outputs])
        return Test(Graph(tensors, nodes, inputs, outputs), [expected])


class Unshaped(NamedTuple):
    """The model declares no shape for the output, so that it has to be inferred."""

    operator: str
    single: Single

    def make(self, key: str) -> Test:
        test = make(self.single.make(key), generated=True)
        tensors, [output] = dict(test.graph.tensors), test.graph.outputs
        tensors[output] = replace(tensors[output], shape=(), values=())
        return Test(replace(test.graph, tensors=tensors), test.expected)


class WithNumbers(NamedTuple):
    """One of those that keep Arm's own inputs and expected values."""

    operator: str

    def make(self, key: str) -> Case:
        return with_numbers.cases()[key]


class Custom(NamedTuple):
    """Arm's test program registers a kernel for it first, which a Python runtime cannot do."""

    name: str
    operator: str = "CUSTOM"

    def make(self, key: str) -> NoReturn:
        raise Unsupported(f"TFLite's Python runtimes have no kernel for the custom {self.name}")


Scenario: TypeAlias = Single | Several | Unshaped | WithNumbers | Custom
# A suite's name has `{}` for the backend.
Suites: TypeAlias = Mapping[str, Mapping[str, Scenario]]
