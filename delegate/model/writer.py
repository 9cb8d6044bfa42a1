"""Writing a graph as a model of its own. No name of the user's goes into it."""

from collections.abc import Sequence

import numpy as np

from delegate.model.graph import Edge, Graph, Node
from delegate.model.schema import enum
from delegate.model.tables import ALIGNMENT, TableWriter

_ROOM_FOR_A_TENSOR = 512


def write(graph: Graph) -> bytes:
    return _GraphWriter(graph).finish()


def _number(members: str, name: str, prefix: str) -> int:
    """A member that is newer than the schema is named by a prefix and its number."""
    known = enum(members)
    return known[name] if name in known else int(name.removeprefix(prefix))


class _GraphWriter(TableWriter):
    def __init__(self, graph: Graph) -> None:
        constants = [edge for edge in graph.tensors.values() if edge.constant]
        # Room for everything, since the builder grows by doubling.
        room = sum(edge.raw().size + 16 * max(edge.shape, default=1) for edge in constants)
        super().__init__(min(room + _ROOM_FOR_A_TENSOR * len(graph.tensors), 2**31))
        self._graph = graph
        self._places = {-1: -1} | {number: place for place, number in enumerate(graph.tensors)}
        self._buffers = [self.table("Buffer")]
        self._codes: list[int] = []

    def finish(self) -> bytes:
        graph = self._graph
        tensors = [self._tensor(*item) for item in enumerate(graph.tensors.values())]
        subgraph = self.table(
            "SubGraph",
            Tensors=self.tables(tensors),
            Operators=self.tables([self._node(node) for node in graph.nodes]),
            Inputs=self._references(graph.inputs),
            Outputs=self._references(graph.outputs),
        )
        return self.model(self._codes, subgraph, self._buffers)

    def _references(self, numbers: Sequence[int]) -> int:
        return self.integers([self._places[number] for number in numbers])

    def _tensor(self, place: int, edge: Edge) -> int:
        optional = {}
        if edge.scales:
            optional["Quantization"] = self.table(
                "QuantizationParameters",
                Scale=self.builder.CreateNumpyVector(np.asarray(edge.scales.scale, "<f4")),
                ZeroPoint=self.builder.CreateNumpyVector(np.asarray(edge.scales.zero_point, "<i8")),
                QuantizedDimension=edge.scales.axis,
            )
        if edge.constant:
            data = edge.raw()
            self.builder.Prep(ALIGNMENT, data.size)
            optional["Buffer"] = len(self._buffers)
            self._buffers.append(self.table("Buffer", Data=self.builder.CreateNumpyVector(data)))
        if edge.signature and len(edge.signature) == len(edge.shape):
            optional["ShapeSignature"] = self.integers(edge.signature)
        return self.table(
            "Tensor",
            Name=self.builder.CreateString(f"t{place}"),
            Shape=self.integers(edge.shape),
            **optional,
            Type=_number("TensorType", edge.element.upper(), "TYPE"),
            IsVariable=edge.variable,
            HasRank=True,
        )

    def _node(self, node: Node) -> int:
        code = _number("BuiltinOperator", node.operator, "BUILTIN_")
        custom = (
            {"CustomCode": self.builder.CreateString(node.custom_name)} if node.custom_name else {}
        )
        self._codes.append(self.operator_code(code, node.version, **custom))
        optional = self.options(node.options_table, node.options) if node.options_table else {}
        if node.intermediates:
            optional["Intermediates"] = self._references(node.intermediates)
        if node.custom_options:
            self.builder.Prep(ALIGNMENT, len(node.custom_options))
            optional["CustomOptions"] = self.builder.CreateByteVector(node.custom_options)
        return self.table(
            "Operator",
            OpcodeIndex=len(self._codes) - 1,
            Inputs=self._references(node.inputs),
            Outputs=self._references(node.outputs),
            **optional,
        )
