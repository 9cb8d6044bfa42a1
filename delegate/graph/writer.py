"""The one writer of models. No tensor's name goes into them.

The flatbuffers library takes longer to write a node than TFLite takes to run it. Offsets point
forwards, so this writes each table and then appends what the table refers to.
"""

import functools
import struct
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from delegate.graph import options as option_tables
from delegate.graph.graph import Graph, Node, Sparsity, TensorSpec
from delegate.graph.schema import ALIGNMENT, REDUCED_PRECISION, VERSION, enum, layout

_WORD = struct.Struct("<I")


class Table(NamedTuple):
    """A field holds a number, bytes, an array, a table or a list of tables."""

    name: str
    fields: Mapping[str, Any]


class Placed(NamedTuple):
    """A table or a vector that will be at this position, beyond all that is written here."""

    position: int


def write(graph: Graph) -> bytes:
    """The same graph always gives the same bytes. Raises Unsupported for a bad option."""
    buffers = [Table("Buffer", {})]  # Buffer 0 is empty by convention.
    codes: list[Table] = []
    subgraphs = [_subgraph(each, codes, buffers) for each in (graph, *graph.subgraphs)]
    model = {"Version": VERSION, "OperatorCodes": codes, "Subgraphs": subgraphs, "Buffers": buffers}
    if graph.reduced_precision:
        model["Metadata"] = [Table("Metadata", {"Name": REDUCED_PRECISION, "Buffer": len(buffers)})]
        buffers.append(Table("Buffer", {"Data": graph.reduced_precision}))
    return flatbuffer(Table("Model", model))


def flatbuffer(root: Any) -> bytes:
    file = bytearray(b"\0\0\0\0TFL3")
    _append(file, 0, root)
    return bytes(file)


def _subgraph(graph: Graph, codes: list[Table], buffers: list[Table]) -> Table:
    places = {-1: -1} | {number: place for place, number in enumerate(graph.tensors)}
    fields: dict[str, Any] = {
        "Tensors": [tensor(n, spec, places, buffers) for n, spec in graph.tensors.items()],
        "Inputs": references(graph.inputs, places),
        "Outputs": references(graph.outputs, places),
        "Operators": [operator(n, node, places) for n, node in enumerate(graph.nodes, len(codes))],
    }
    codes += map(operator_code, graph.nodes)
    return Table("SubGraph", fields | ({"Name": graph.name.encode()} if graph.name else {}))


def name_at(place: int) -> bytes:
    return b"t%d" % place


def references(numbers: Sequence[int], places: Mapping[int, int]) -> Any:
    return np.array([places[number] for number in numbers], np.int32)


def indices(named: Mapping[str, int]) -> Any:
    return np.array(list(named.values()), np.int32)


def tensor_maps(named: Mapping[str, int]) -> list[Table]:
    """A signature's inputs or outputs."""
    return [Table("TensorMap", {"Name": k.encode(), "TensorIndex": n}) for k, n in named.items()]


def _number(members: str, name: str, prefix: str) -> int:
    """A member that is newer than the schema is named by a prefix and its number."""
    known = enum(members)
    return known[name] if name in known else int(name.removeprefix(prefix))


def tensor(number: int, spec: TensorSpec, places: Mapping[int, int], buffers: list[Table]) -> Table:
    fields: dict[str, Any] = {
        "Name": name_at(places[number]),
        "Shape": np.array(spec.shape, np.int32),
        "Type": _number("TensorType", spec.element.upper(), "TYPE"),
        "IsVariable": spec.variable,
        "HasRank": True,
    }
    if spec.scales:
        scales = dict(zip(("Scale", "ZeroPoint", "QuantizedDimension"), spec.scales, strict=True))
        fields["Quantization"] = Table("QuantizationParameters", scales)
    if spec.blocks:
        scale, zero_point, size, table, extents = spec.blocks
        values = places[scale], places[zero_point], size, np.array(extents, np.int32)
        # An empty list is left out, since older runtimes' own models have none.
        blocks = dict(zip(layout(table), values[: 3 + bool(extents)], strict=False))
        details = {
            "DetailsType": enum("QuantizationDetails")[table],
            "Details": Table(table, blocks),
        }
        others = fields["Quantization"].fields if spec.scales else {}
        fields["Quantization"] = Table("QuantizationParameters", {**others, **details})
    if spec.sparsity:
        fields["Sparsity"] = _sparsity(spec.sparsity)
    if spec.constant:
        fields["Buffer"] = len(buffers)
        buffers.append(Table("Buffer", {"Data": spec}))
    if spec.shape_signature and len(spec.shape_signature) == len(spec.shape):
        fields["ShapeSignature"] = np.array(spec.shape_signature, np.int32)
    return Table("Tensor", fields)


def _sparsity(sparsity: Sparsity) -> Table:
    dimensions = []
    for size, *vectors in sparsity.dimensions:
        fields: dict[str, Any] = {"DenseSize": size}
        for name, vector in zip(("ArraySegments", "ArrayIndices"), vectors, strict=True):
            if vector is not None:
                fields["Format"] = enum("DimensionType")["SPARSE_CSR"]
                fields[f"{name}Type"] = enum("SparseIndexVector")["Int32Vector"]
                fields[name] = Table("Int32Vector", {"Values": np.array(vector, np.int32)})
        dimensions.append(Table("DimensionMetadata", fields))
    order, blocks = (np.array(axes, np.int32) for axes in sparsity[:2])
    fields = {"TraversalOrder": order, "BlockMap": blocks, "DimMetadata": dimensions}
    return Table("SparsityParameters", fields)


def operator_code(node: Node) -> Table:
    code = _number("BuiltinOperator", node.operator, "BUILTIN_")
    deprecated = min(code, enum("BuiltinOperator")["PLACEHOLDER_FOR_GREATER_OP_CODES"])
    fields = {"BuiltinCode": code, "DeprecatedBuiltinCode": deprecated, "Version": node.version}
    custom = {"CustomCode": node.custom_name} if node.custom_name else {}
    return Table("OperatorCode", {**fields, **custom})


def operator(index: int, node: Node, places: Mapping[int, int]) -> Table:
    fields: dict[str, Any] = {
        "OpcodeIndex": index,
        "Inputs": references(node.inputs, places),
        "Outputs": references(node.outputs, places),
    }
    options = option_tables.stored(node.operator, node.options_table, node.options)
    if table := node.options_table:
        union = option_tables.union_of(table)
        fields |= {f"{union}Type": enum(union)[table], union: Table(table, options)}
    if node.intermediates:
        fields["Intermediates"] = references(node.intermediates, places)
    if node.custom_options:
        fields["CustomOptions"] = node.custom_options
    return Table("Operator", fields)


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
    if isinstance(value, Placed):
        start = value.position
    elif isinstance(value, Table):
        vtable, scalars, links = _form(value.name, tuple(value.fields))
        file += bytes(-(len(file) + len(vtable)) % 8) + vtable
        start, slots = len(file), layout(value.name)
        file += scalars.pack(len(vtable), *[v for k, v in value.fields.items() if slots[k].format])
        for field, offset in links:
            _append(file, start + offset, value.fields[field])
    else:
        # Weights are mapped only now, so that a long run of nodes holds one file open at a time.
        elements: Any = value.raw() if isinstance(value, TensorSpec) else value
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
