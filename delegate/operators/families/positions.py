"""Operators that find where the largest or smallest value lies."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from delegate import limits
from delegate.case import Array, Case, Tensor
from delegate.errors import Unsupported, require
from delegate.operators.accuracy import EXACT, Accuracy
from delegate.operators.entry import Operator, by_type
from delegate.operators.onnx.lowering import Lowered, OnnxMapping, OnnxNode
from delegate.operators.shared import axes, single_input
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.draw import Draw
from delegate.operators.shared.reduced_axes import chosen, dimensions, without_a_dimension

_AXES = ("last", "first", "second", "penultimate")
_OUTPUT_TYPES = ("INT32", "INT64")


def _axis(case: Case) -> int:
    source, operand = case.operands
    require(source.data.ndim and operand.data.size == 1, "it takes one axis of its input")
    return dimensions(case)[0]


def _has_nan(case: Case) -> Array | None:
    return np.asarray(np.isnan(case.operands[0].data).any(_axis(case)))


def _makes_sense(point: Point) -> bool:
    picked = chosen(_AXES, point["axis"], point["rank"])
    return picked is not None and axes.shape(point)[picked[0]] > 0


def _with_ties(data: Array) -> Array:
    return np.asarray(data // (4 if data.dtype.kind == "f" else 64))


def _from_onnx(node: OnnxNode) -> Lowered:
    (source,) = node.operands(1)
    axis, rank = node.take("axis", 0), source.data.ndim
    require(-rank <= axis < rank, f"axis {axis} is out of range at rank {rank}")
    if node.take("select_last_index", 0):
        raise Unsupported("of equal values, TFLite picks the first and never the last")
    if node.take("keepdims", 1):
        node.record("keepdims as a further input dimension of 1")
        axis %= rank
        source = replace(source, data=np.expand_dims(source.data, axis + 1))
    node.record("axis stored as an int32 constant")
    return [source, Tensor(np.array(axis, np.int32), constant=True)], {"output_type": "INT64"}


def _position(name: str, find: Callable[[Array, int], Array]) -> Operator:
    def reference(case: Case) -> Array:
        data, type = case.operands[0].data, case.options.get("output_type")
        require(type in _OUTPUT_TYPES, "the attribute 'output_type' must be INT32 or INT64")
        axis = _axis(case)
        limits.check_tensor(data.shape[:axis] + data.shape[axis + 1 :], 8)
        return np.asarray(find(data, axis), str(type).lower())

    def draft(point: Point, draw: Draw) -> Case:
        source = single_input.operand(point, draw)
        if point["ties"] == "many":
            source = single_input.changed(source, _with_ties)
        (axis,) = chosen(_AXES, point["axis"], point["rank"]) or ()
        spellings = {"plain": axis, "negative": axis - point["rank"], "vector": [axis]}
        inputs = [source, draw.parameter(spellings[point["spelling"]])]
        type = point["output_type"]
        return Case(name, inputs, [draw.output(type=type.lower())], {"output_type": type})

    camel_case = name.title().replace("_", "")
    return Operator(
        name=name,
        operands=(2, 2),
        options_table=f"{camel_case}Options",
        version=by_type(int8=2, bool=3),
        reference=reference,
        accuracy=Accuracy(
            "exact, with the first of equal values; any answer where there is a NaN",
            lambda case: EXACT,
            _has_nan,
        ),
        axes=(
            axes.types("float32", "int32", "qint8", "quint8", "bool"),
            axes.ranks(1),
            axes.sizes()._replace(when=_makes_sense),
            Axis("axis", _AXES, _makes_sense),
            Axis("spelling", ("plain", "negative", "vector")),
            Axis("output_type", _OUTPUT_TYPES),
            Axis("ties", ("few", "many"), lambda p: p["type"] != "bool" and p["values"] == "plain"),
            axes.INDEX_TYPE,
            axes.PARAMETERS,
            axes.values(),
            single_input.CONSTANT,
            axes.INVOKES,
        ),
        draft=draft,
        onnx=[OnnxMapping(camel_case, _from_onnx)],
        shrink=without_a_dimension,
    )


OPERATORS = (_position("ARG_MAX", np.argmax), _position("ARG_MIN", np.argmin))
