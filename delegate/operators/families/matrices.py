"""Matrix products."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from delegate import limits
from delegate.case import Array, Case, Shape, Tolerance
from delegate.errors import require
from delegate.operators import rewrites
from delegate.operators.accuracy import Accuracy
from delegate.operators.entry import Operator
from delegate.operators.onnx import onnx_matrices
from delegate.operators.onnx.lowering import OnnxMapping
from delegate.operators.shared import axes, numerics, shorter, weighted
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.draw import Draw
from delegate.operators.shared.weighted import Operands

_ASYMMETRIC = "asymmetric_quantize_inputs"
# Rows, depth and columns.
_DENSE_LAYERS = {"classifier": (1, 1024, 1001), "transformer": (64, 256, 512)}
_PRODUCT_LAYERS = {"attention": (128, 64, 128), "decoder": (1, 256, 300)}
# The dimensions before the matrices, of each operand, given the result's.
_BROADCASTS: dict[str, Callable[[Shape], tuple[Shape, Shape]]] = {
    "none": lambda outer: (outer, outer),
    "first": lambda outer: ((1,) * len(outer), outer),
    "second": lambda outer: (outer, (1,) * len(outer)),
    "both": lambda outer: ((1, *outer[1:]), (*outer[:-1], 1)),
    "lower_first": lambda outer: (outer[1:], outer),
    "lower_second": lambda outer: (outer, outer[1:]),
}


def _dense_operands(case: Case) -> Operands:
    return Operands(case.operands[0], case.operands[1], case.input(2))


def _dense_sums(case: Case, data: Array, weights: Array) -> Array:
    sums = data.reshape(-1, weights.shape[1]) @ weights.T
    kept = case.options.get("keep_num_dims")
    return np.asarray(sums.reshape(*data.shape[:-1], len(weights)) if kept else sums)


def _dense(case: Case) -> Array:
    numerics.refuse_other_options(
        case, "fused_activation_function", "keep_num_dims", _ASYMMETRIC, "quantized_bias_type"
    )
    source, weights, _ = operands = _dense_operands(case)
    require(weights.data.ndim == 2 and weights.data.size, "the weights must be a matrix")
    units, depth = weights.data.shape
    require(source.data.ndim and source.data.size % depth == 0, f"the input has no rows of {depth}")
    if case.options.get("keep_num_dims"):
        require(source.data.shape[-1] == depth, f"the input's last dimension must be {depth}")
    limits.check_tensor((source.data.size // depth, units), source.data.itemsize)
    return weighted.result(case, operands, functools.partial(_dense_sums, case))


def _dense_depth(case: Case) -> int:
    return int(_dense_operands(case).weights.data.shape[1])


def _dense_tolerance(case: Case) -> Tolerance:
    operands, sums = _dense_operands(case), functools.partial(_dense_sums, case)
    return weighted.tolerance(operands, sums, _dense_depth(case))


def _dense_version(case: Case) -> int:
    source, weights, _ = _dense_operands(case)
    is_hybrid = weights.quantisation and not source.quantisation
    if is_hybrid and weights.quantisation and np.size(weights.quantisation.scale) > 1:
        return 12
    if weights.storage == "int4":
        return 13 if source.type == "qint16" else 10
    if weights.storage == "sparse":
        return 8
    if len(case.inputs) == 2:
        return 6
    if case.options.get("keep_num_dims"):
        return 5
    if is_hybrid:
        return 9 if case.options.get(_ASYMMETRIC) else 3
    return 4 if source.type == "qint8" else 1


def _dense_draft(point: Point, draw: Draw) -> Case:
    own = point["batch"], point["depth"], point["units"]
    rows, depth, units = _DENSE_LAYERS.get(point["layer"], own)
    if (point["type"], point["weights"]) == ("qint8", "sparse"):
        depth += -depth % 16  # TFLite has pruned int8 weights only in runs of 16.
    shape = (1, 2, 1, 2, 2, rows, depth)[-point["rank"] :]
    if point["flatten"] == "true":
        depth = math.prod(shape[1:])
    if point["operands"] == "same":
        units = rows
    operands, output = weighted.drawn(point, draw, shape, (units, depth), 0, depth)
    if point["operands"] == "same":
        operands = operands._replace(weights=replace(operands.source, same_as=0))
    options = {
        "fused_activation_function": point["activation"],
        "keep_num_dims": point["keep_num_dims"] == "true",
        _ASYMMETRIC: point["asymmetric"] == "true",
    }
    return Case("FULLY_CONNECTED", list(operands), [output], options)


def _smaller_dense(case: Case) -> Iterator[Case]:
    source, weights, bias = _dense_operands(case)
    if bias:
        yield replace(case, inputs=[source, weights, None])
    yield from shorter.together(case, [(1, 0), (2, 0)])
    if source.data.ndim > 2:
        rows = source.data.reshape(-1, weights.data.shape[1])
        yield replace(case, inputs=[replace(source, data=rows, second=None), weights, bias])


def _is_small(point: Point) -> bool:
    return bool(point["layer"] == "small")


def _is_plain_layer(point: Point) -> bool:
    """Large cases are slow, so they vary only in what may change the choice of a kernel."""
    return bool(point["invokes"] == 1 and point["operands"] == "distinct")


def _dense_may_share(point: Point) -> bool:
    form = point["type"], point["weights"], point["weights_from"], point["rank"], point["units"]
    return form == ("float32", "per_tensor", "constant", 2, 3)


def _product_sums(case: Case, first: Array, second: Array) -> Array:
    first = first.swapaxes(-1, -2) if case.options.get("adj_x") else first
    second = second.swapaxes(-1, -2) if case.options.get("adj_y") else second
    require(first.shape[-1] == second.shape[-2], "the rows and the columns differ in length")
    outer = np.broadcast_shapes(first.shape[:-2], second.shape[:-2])
    limits.check_tensor((*outer, first.shape[-2], second.shape[-1]), case.operands[0].data.itemsize)
    return np.asarray(first @ second)


def _product(case: Case) -> Array:
    numerics.refuse_other_options(case, "adj_x", "adj_y", _ASYMMETRIC)
    first, second = case.operands
    require(min(first.data.ndim, second.data.ndim) >= 2, "both operands must hold matrices")
    sums = functools.partial(_product_sums, case)
    return weighted.result(case, Operands(first, second, None), sums)


def _product_depth(case: Case) -> int:
    return int(case.operands[0].data.shape[-2 if case.options.get("adj_x") else -1])


def _product_tolerance(case: Case) -> Tolerance:
    first, second = case.operands
    sums = functools.partial(_product_sums, case)
    return weighted.tolerance(Operands(first, second, None), sums, _product_depth(case))


def _product_version(case: Case) -> int:
    first, second = case.operands
    if second.quantisation and not first.quantisation and case.options.get(_ASYMMETRIC):
        return 4
    return {"qint8": 2, "qint16": 3}.get(first.type, 1)


def _product_draft(point: Point, draw: Draw) -> Case:
    own = point["rows"], point["depth"], point["columns"]
    rows, depth, columns = _PRODUCT_LAYERS.get(point["layer"], own)
    adj_x, adj_y = (point["adjoint"] in (name, "both") for name in "xy")
    if point["operands"] == "same" and adj_x == adj_y:
        rows = depth
    outer: Shape = (2, 3, 2)[5 - point["rank"] :]
    first_outer, second_outer = _BROADCASTS[point["broadcast"]](outer)
    first_shape = (*first_outer, *((depth, rows) if adj_x else (rows, depth)))
    second_shape = (*second_outer, *((columns, depth) if adj_y else (depth, columns)))
    first = draw.tensor(first_shape, constant=point["constant"] == "first")
    spread = 4 * math.sqrt(depth)
    span = (-spread, spread + depth / 8)
    if point["operands"] == "same":
        second, span = replace(first, same_as=0), (-3 * spread, 3 * spread + 7 * depth)
    elif point["weights"] == "hybrid":
        second = weighted.drawn_weights(point, draw, second_shape, -1, 1.0)
    else:
        second = draw.tensor(second_shape, (-1.0, 1.25), constant=point["constant"] == "second")
    options = {"adj_x": adj_x, "adj_y": adj_y, _ASYMMETRIC: point["asymmetric"] == "true"}
    return Case("BATCH_MATMUL", [first, second], [draw.output(span)], options)


def _smaller_product(case: Case) -> Iterator[Case]:
    first = -2 if case.options.get("adj_x") else -1
    second = -1 if case.options.get("adj_y") else -2
    yield from shorter.together(case, [(0, first), (1, second)])
    yield from shorter.together(case, [(0, -1), (0, -2), (1, -1), (1, -2)])


def _product_may_share(point: Point) -> bool:
    form = point["weights"], point["constant"], point["broadcast"], point["rows"], point["columns"]
    return form == ("plain", "none", "none", 3, 4)


def _can_broadcast(point: Point) -> bool:
    return bool(point["rank"] > (3 if point["broadcast"] == "both" else 2))


OPERATORS = (
    Operator(
        name="FULLY_CONNECTED",
        operands=(2, 3),
        optional=(2,),
        options_table="FullyConnectedOptions",
        version=_dense_version,
        reference=_dense,
        accuracy=Accuracy(weighted.REASON, _dense_tolerance, products=_dense_depth),
        axes=(
            weighted.TYPES,
            weighted.forms(
                *("per_tensor", "per_channel", "hybrid", "hybrid_per_channel"),
                *("int4", "sparse", "float16"),
            ),
            weighted.WEIGHTS_FROM,
            weighted.BIAS,
            weighted.ASYMMETRIC,
            axes.ACTIVATION,
            Axis("rank", (2, 3, 1, 4, 5, 6, 7), _is_small),
            Axis("keep_num_dims", ("false", "true"), lambda point: point["rank"] > 2),
            Axis(
                "flatten",
                ("false", "true"),
                lambda point: point["rank"] == 4 and point["keep_num_dims"] == "false",
            ),
            Axis("batch", (2, 1, 9), lambda point: _is_small(point) and point["rank"] > 1),
            Axis("depth", (5, 1, 16, 67), _is_small),
            Axis("units", (3, 1, 8, 17), _is_small),
            Axis("layer", ("small", *_DENSE_LAYERS), _is_plain_layer),
            Axis("operands", ("distinct", "same"), _dense_may_share),
            axes.INVOKES,
        ),
        draft=_dense_draft,
        onnx=[OnnxMapping("Gemm", onnx_matrices.gemm)],
        shrink=_smaller_dense,
    ),
    Operator(
        name="BATCH_MATMUL",
        operands=(2, 2),
        options_table="BatchMatMulOptions",
        version=_product_version,
        reference=_product,
        accuracy=Accuracy(weighted.REASON, _product_tolerance, products=_product_depth),
        axes=(
            axes.types("float32", "qint8", "qint16"),
            Axis(
                "weights",
                ("plain", "hybrid"),
                lambda point: (point["type"], point["constant"]) == ("float32", "none"),
            ),
            weighted.ASYMMETRIC,
            Axis("constant", ("none", "second", "first")),
            Axis("adjoint", ("none", "x", "y", "both")),
            axes.ranks(2, 5)._replace(when=_is_small),
            Axis("broadcast", tuple(_BROADCASTS), _can_broadcast),
            Axis("rows", (3, 1, 9), _is_small),
            Axis("depth", (5, 1, 4, 67), _is_small),
            Axis("columns", (4, 1, 17), _is_small),
            Axis("layer", ("small", *_PRODUCT_LAYERS), _is_plain_layer),
            Axis("operands", ("distinct", "same"), _product_may_share),
            axes.INVOKES,
        ),
        draft=_product_draft,
        onnx=[OnnxMapping("MatMul", onnx_matrices.matmul)],
        shrink=_smaller_product,
        rewrites=[rewrites.EQUAL_RANKS],
    ),
)
