"""Reading how a tensor is quantised, and which of its elements are stored."""

from typing import Any

from delegate.case import Array
from delegate.graph.flat import Damaged, Table
from delegate.graph.graph import Blocks, Scales, SparseDimension, Sparsity
from delegate.graph.schema import NEWER, enum, layout, names

_BY_TENSORS = ("BlockwiseQuantization", "MultiAxisQuantization")


def encoding(number: int, tensor: Table) -> dict[str, Any]:
    """The fields of a TensorSpec that say so."""
    fields: dict[str, Any] = {}
    tables = [tensor]
    if sparsity := tensor.table("Sparsity", "SparsityParameters"):
        fields["sparsity"] = _sparsity(number, sparsity)
    if quantisation := tensor.table("Quantization", "QuantizationParameters"):
        fields["scales"] = _scales(number, quantisation)
        tables.append(quantisation)
        kind = quantisation.scalar("DetailsType")
        name = names("QuantizationDetails").get(kind, "")
        if name in _BY_TENSORS and (blocks := quantisation.table("Details", name)):
            *numbers, extents = layout(name)
            scales, zero_points, size = map(blocks.scalar, numbers)
            fields["blocks"] = Blocks(scales, zero_points, size, name, blocks.integers(extents))
            tables.append(blocks)
        elif kind:
            fields["unsupported_reason"] = "has a kind of quantisation that this tool does not know"
    if any(table.has_newer_fields for table in tables):
        fields["unsupported_reason"] = f"has fields {NEWER}"
    if tensor.scalar("Type") not in names("TensorType"):
        fields["unsupported_reason"] = f"has a type {NEWER}"
    if tensor.scalar("ExternalBuffer"):
        fields["unsupported_reason"] = "has its data in another file"
    return fields


def _scales(number: int, table: Table) -> Scales | None:
    scale, zero_point = table.array("Scale", "f"), table.array("ZeroPoint")
    if not scale.size:
        return None
    if zero_point.size not in (1, scale.size):
        raise Damaged(f"tensor {number} has {scale.size} scales and {zero_point.size} zero points")
    return Scales(scale, zero_point, table.scalar("QuantizedDimension"))


def _sparsity(number: int, table: Table) -> Sparsity:
    def vector(dimension: Table, field: str) -> Array | None:
        if dimension.scalar("Format") == enum("DimensionType")["DENSE"]:
            return None
        kind = names("SparseIndexVector").get(dimension.scalar(f"{field}Type"), "NONE")
        if kind == "NONE" or not (values := dimension.table(field, kind)):
            raise Damaged(f"the sparse tensor {number} lacks its indices")
        return values.array("Values", "i" if kind == "Int32Vector" else "u")

    dimensions = [
        SparseDimension(
            each.scalar("DenseSize"), vector(each, "ArraySegments"), vector(each, "ArrayIndices")
        )
        for each in table.tables("DimMetadata", "DimensionMetadata")
    ]
    return Sparsity(table.integers("TraversalOrder"), table.integers("BlockMap"), tuple(dimensions))
