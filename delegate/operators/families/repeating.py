"""Operators that repeat their input."""

import numpy as np

from delegate import limits
from delegate.case import Array, Case
from delegate.errors import InvalidCase
from delegate.operators import axes, numerics
from delegate.operators.accuracy import BIT_EXACT
from delegate.operators.axes import Axis, Point
from delegate.operators.draw import Draw
from delegate.operators.entry import Operator, by_type
from delegate.operators.lowering import Lowered, OnnxMapping, OnnxNode

# For rank 6; a lower rank takes the last ones.
_MULTIPLES = {
    "mixed": (1, 2, 1, 2, 3, 2),
    "ones": (1, 1, 1, 1, 1, 1),
    "twos": (2, 2, 2, 2, 2, 2),
    "inner": (1, 1, 1, 1, 1, 3),
    "outer": (2, 1, 2, 1, 3, 1),
    "many": (1, 1, 1, 1, 1, 17),
    "zero": (1, 1, 1, 1, 2, 0),
}


def _tile(case: Case) -> Array:
    source, operand = case.operands
    numerics.require_same_quantisation(source, *case.outputs)
    data, multiples = source.data, numerics.integers(operand, "multiples")
    if multiples.shape != (data.ndim,):
        raise InvalidCase(f"rank {data.ndim} needs {data.ndim} multiples, not {operand}")
    counts = multiples.tolist()
    if min(counts, default=0) < 0:
        raise InvalidCase(f"a multiple is negative: {counts}")
    shape = [extent * count for extent, count in zip(data.shape, counts, strict=True)]
    limits.check_tensor(shape, data.itemsize)
    # TFLite loops over the multiples even when the result is empty.
    limits.check_tensor(counts, 1)
    return np.tile(data, counts)


def _tile_draft(point: Point, draw: Draw) -> Case:
    data = draw.tensor(axes.shape(point), constant=point["constant"] == "data")
    multiples = _MULTIPLES[point["multiples"]][6 - point["rank"] :]
    return Case("TILE", [data, draw.parameter(multiples)], [data])


def _tile_from_onnx(node: OnnxNode) -> Lowered:
    data, multiples = node.operands(2)
    return [*node.moved(data), node.parameter(multiples, "multiples")], {}


TILE = Operator(
    name="TILE",
    operands=(2, 2),
    options_table="TileOptions",
    version=by_type(int8=3),
    reference=_tile,
    accuracy=BIT_EXACT,
    axes=(
        axes.types("float32", "int32", "int64", *axes.QUANTISED, "bool", "float16"),
        axes.ranks(first=2),
        axes.sizes(),
        Axis("multiples", tuple(_MULTIPLES), lambda point: point["rank"] > 0),
        axes.INDEX_TYPE,
        axes.PARAMETERS,
        Axis("constant", ("none", "data"), lambda point: point["invokes"] == 1),
        axes.quantisations("unit"),
        axes.values(),
        axes.INVOKES,
    ),
    draft=_tile_draft,
    onnx=[OnnxMapping("Tile", _tile_from_onnx)],
)

OPERATORS = (TILE,)
