"""What takes the place of one node of a model. `patching` puts it into the file."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from delegate.case import TYPE_NAMES, Array, Shape
from delegate.graph.graph import Graph, Node, TensorSpec

# The number of a node that the model did not have.
NEW = -1


class NotApplicable(Exception):
    """An edit does not fit this node. A message says why, where a user would want to know."""


def only_if(condition: object, otherwise: str = "") -> None:
    if not condition:
        raise NotApplicable(otherwise)


class Replacement:
    """Nodes that compute what `node` did, from the same tensors and into the same tensors."""

    def __init__(self, graph: Graph, node: Node) -> None:
        self.graph = graph
        self.node = node
        self.nodes: list[Node] = []
        # New tensors, numbered after the graph's, and any of the graph's that become constants.
        self.tensors: dict[int, TensorSpec] = {}
        # The node runs in a subgraph that no delegate is given.
        self.pinned = False
        # That is its own subgraph, out of which the other nodes move.
        self.in_place = False

    def spec(self, number: int) -> TensorSpec:
        return self.tensors.get(number) or self.graph.tensors[number]

    def tensor(self, like: int, shape: Shape | None = None) -> int:
        """A run-time tensor of another's type and quantisation, and by default of its shape."""
        spec = self.spec(like)
        only_if(spec.dtype is not None and not (spec.unsupported_reason or spec.variable))
        only_if(not (spec.sparsity or spec.blocks))
        if shape is not None and shape != spec.shape:
            only_if(has_fixed_shape(spec) and not (spec.scales and spec.scales.scale.size > 1))
            spec = replace(spec, shape=shape, shape_signature=())
        return self._add(
            TensorSpec(spec.element, spec.shape, spec.scales, shape_signature=spec.shape_signature)
        )

    def constant(self, values: Array | Sequence[Any], dtype: Any = np.int32) -> int:
        data = np.array(values, dtype)
        only_if(data.size)  # TFLite takes a tensor with no data for a run-time one.
        return self._add(TensorSpec(TYPE_NAMES[data.dtype], data.shape, None, (data,), True))

    def _add(self, spec: TensorSpec) -> int:
        number = len(self.graph.tensors) + len(self.tensors)
        self.tensors[number] = spec
        return number

    def values(self, number: int) -> Array:
        """Of a constant."""
        spec = self.spec(number)
        only_if(
            spec.constant
            and spec.dtype is not None
            and not (spec.unsupported_reason or spec.sparsity)
        )
        return spec.value()

    def add(
        self,
        operator: str,
        inputs: Sequence[int],
        output: int,
        table: str | None,
        options: Mapping[str, Any] | None = None,
        version: int = 1,
    ) -> int:
        node = Node(NEW, operator, tuple(inputs), (output,), table, options or {}, version)
        self.nodes.append(node)
        return output

    def keep(self, inputs: Sequence[int], outputs: Sequence[int]) -> None:
        """The node itself, with its options, on other tensors."""
        self.nodes.append(replace(self.node, inputs=tuple(inputs), outputs=tuple(outputs)))

    def reshape(self, source: int, target: int) -> int:
        spec = self.spec(target)
        shape = spec.shape if has_fixed_shape(spec) else spec.shape_signature
        only_if(shape.count(-1) <= 1, "more than one of a tensor's extents may vary")
        # Delegates differ in which of the two they read. A scalar's shape is no constant.
        operands = [source, self.constant(shape)] if shape else [source]
        return self.add("RESHAPE", operands, target, "ReshapeOptions", {"new_shape": shape})

    def reshaped(self, source: int, shape: Shape) -> int:
        """The tensor in another shape. A constant stays one."""
        spec = self.spec(source)
        if shape == spec.shape:
            return source
        target = self.tensor(source, shape)
        if not spec.constant:
            return self.reshape(source, target)
        only_if(math.prod(shape))
        values = (spec.value().reshape(shape),)
        self.tensors[target] = replace(self.tensors[target], values=values, constant=True)
        return target

    def keep_reshaped(self, inputs: Sequence[int], output_shape: Shape) -> None:
        """The node on these inputs, from which it gives its one output in another shape."""
        [output] = self.node.outputs
        if output_shape == self.spec(output).shape:
            self.keep(inputs, [output])
        else:
            self.keep(inputs, [inner := self.tensor(output, output_shape)])
            self.reshape(inner, output)


def has_fixed_shape(spec: TensorSpec) -> bool:
    return -1 not in spec.shape_signature
