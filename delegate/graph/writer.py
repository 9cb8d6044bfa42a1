"""Writing a graph as a model of its own. No name of the user's goes into it.

The flatbuffers library takes longer to write a node than TFLite takes to run it. Offsets point
forwards, so this writes each table and then appends what the table refers to.
"""

import functools
import struct
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from delegate.graph import options as option_tables
from delegate.graph.flat import layout
from delegate.graph.graph import Edge, Graph, Node
from delegate.graph.schema import ALIGNMENT, VERSION, enum

_WORD = struct.Struct("<I")


class _Table(NamedTuple):
    """A field holds a number, bytes, an array, a table or a list of tables."""

    name: str
    fields: Mapping[str, Any]


def write(graph: Graph) -> bytes:
    places = {-1: -1} | {number: place for place, number in enumerate(graph.tensors)}
    buffers = [_Table("Buffer", {})]  # Buffer 0 is empty by convention.
    subgraph = {
        "Tensors": [_tensor(places[n], edge, buffers) for n, edge in graph.tensors.items()],
        "Inputs": _references(graph.inputs, places),
        "Outputs": _references(graph.outputs, places),
        "Operators": [_node(index, node, places) for index, node in enumerate(graph.nodes)],
    }
    model = {
        "Version": VERSION,
        "OperatorCodes": [_operator_code(node) for node in graph.nodes],
        "Subgraphs": [_Table("SubGraph", subgraph)],
        "Buffers": buffers,
    }
    file = bytearray(b"\0\0\0\0TFL3")
    _append(file, 0, _Table("Model", model))
    return bytes(file)


def _references(numbers: Sequence[int], places: Mapping[int, int]) -> Any:
    return np.array([places[number] for number in numbers], np.int32)


def _number(members: str, name: str, prefix: str) -> int:
    """A member that is newer than the schema is named by a prefix and its number."""
    known = enum(members)
    return known[name] if name in known else int(name.removeprefix(prefix))


def _tensor(place: int, edge: Edge, buffers: list[_Table]) -> _Table:
    fields: dict[str, Any] = {
        "Name": b"t%d" % place,
        "Shape": np.array(edge.shape, np.int32),
        "Type": _number("TensorType", edge.element.upper(), "TYPE"),
        "IsVariable": edge.variable,
        "HasRank": True,
    }
    if edge.scales:
        scales = dict(zip(("Scale", "ZeroPoint", "QuantizedDimension"), edge.scales, strict=True))
        fields["Quantization"] = _Table("QuantizationParameters", scales)
    if edge.constant:
        fields["Buffer"] = len(buffers)
        buffers.append(_Table("Buffer", {"Data": edge}))
    if edge.signature and len(edge.signature) == len(edge.shape):
        fields["ShapeSignature"] = np.array(edge.signature, np.int32)
    return _Table("Tensor", fields)


def _operator_code(node: Node) -> _Table:
    code = _number("BuiltinOperator", node.operator, "BUILTIN_")
    deprecated = min(code, enum("BuiltinOperator")["PLACEHOLDER_FOR_GREATER_OP_CODES"])
    fields = {"BuiltinCode": code, "DeprecatedBuiltinCode": deprecated, "Version": node.version}
    custom = {"CustomCode": node.custom_name} if node.custom_name else {}
    return _Table("OperatorCode", {**fields, **custom})


def _node(index: int, node: Node, places: Mapping[int, int]) -> _Table:
    fields: dict[str, Any] = {
        "OpcodeIndex": index,
        "Inputs": _references(node.inputs, places),
        "Outputs": _references(node.outputs, places),
    }
    if table := node.options_table:
        union, known = option_tables.union_of(table), option_tables.fields(table)
        options = {
            known[name].accessor: option_tables.numbered(name, value)
            for name, value in node.options.items()
        }
        fields |= {f"{union}Type": enum(union)[table], union: _Table(table, options)}
    if node.intermediates:
        fields["Intermediates"] = _references(node.intermediates, places)
    if node.custom_options:
        fields["CustomOptions"] = node.custom_options
    return _Table("Operator", fields)


@functools.cache
def _form(name: str, fields: tuple[str, ...]) -> tuple[bytes, struct.Struct, list[tuple[str, int]]]:
    """A table's vtable, how to pack its scalars, and where in it the other fields' offsets go."""
    slots, format, links = layout(name), "<i", []
    offsets = [0] * max((slots[field].number + 1 for field in fields), default=0)
    for field in fields:
        slot = slots[field]
        format += "x" * (-struct.calcsize(format) % struct.calcsize(slot.format or "I"))
        offsets[slot.number] = struct.calcsize(format)
        format += slot.format or "4x"
        if not slot.format:
            links.append((field, offsets[slot.number]))
    vtable = (4 + 2 * len(offsets), struct.calcsize(format), *offsets)
    return struct.pack(f"<{len(vtable)}H", *vtable), struct.Struct(format), links


def _append(file: bytearray, link: int, value: Any) -> None:
    """Add a table or a vector, and point the offset at `link` to it."""
    if isinstance(value, _Table):
        vtable, scalars, links = _form(value.name, tuple(value.fields))
        file += bytes(-(len(file) + len(vtable)) % 8) + vtable
        start, slots = len(file), layout(value.name)
        file += scalars.pack(len(vtable), *[v for k, v in value.fields.items() if slots[k].format])
        for field, offset in links:
            _append(file, start + offset, value.fields[field])
    else:
        # Weights are mapped only now, so that a long run of nodes holds one file open at a time.
        elements: Any = value.raw() if isinstance(value, Edge) else value
        file += bytes(-(len(file) + _WORD.size) % ALIGNMENT)
        start = len(file)
        file += _WORD.pack(len(elements))
        if isinstance(elements, list):
            file += bytes(_WORD.size * len(elements))
            for index, table in enumerate(elements, 1):
                _append(file, start + _WORD.size * index, table)
        else:
            file += memoryview(elements)
            file.append(0)  # A string must end with one.
    _WORD.pack_into(file, link, start - link)
