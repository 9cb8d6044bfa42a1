"""Operators that reduce a tensor along some of its dimensions."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from delegate.case import Array, Case, Shape, Tensor, Tolerance
from delegate.errors import Unsupported, require
from delegate.operators import rewrites
from delegate.operators.accuracy import ARM_FLOAT32, EXACT, Accuracy, by_output
from delegate.operators.entry import Operator, by_type
from delegate.operators.onnx.lowering import Lowered, OnnxMapping, OnnxNode, fits
from delegate.operators.shared import axes, numerics, single_input
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.draw import SPAN, Draw
from delegate.operators.shared.reduced_axes import (
    SLICES,
    chosen,
    dimensions,
    merged_form,
    without_a_dimension,
)

# Reduces the values along these dimensions, and keeps each with an extent of 1.
Function = Callable[[Array, Shape], Array]
# The input and what stands for the output, given how many values go into each result.
Tensors = Callable[[Point, Draw, int], tuple[Tensor, Tensor]]

_EPSILON = 2.0**-23
_usual = by_output()


def _count(shape: Shape, reduced: Shape) -> int:
    return math.prod([shape[axis] for axis in reduced])


def _shaped(case: Case, kept: Array, reduced: Shape) -> Array:
    return np.asarray(kept) if case.options.get("keep_dims") else np.squeeze(kept, reduced)


def _reference(function: Function) -> Callable[[Case], Array]:
    def reference(case: Case) -> Array:
        source, output, reduced = case.operands[0], case.outputs[0], dimensions(case)
        if function in (_largest, _smallest):
            numerics.require_same_quantisation(source, output)
            require(source.data.dtype.kind in "iuf", f"{source.type} has no order in TFLite")
            return _shaped(case, function(source.data, reduced), reduced)
        if source.type not in ("int32", "int64"):
            single_input.require_reals(case)
        like = output if output.type == source.type else source
        values = _shaped(case, function(numerics.real(source), reduced), reduced)
        return numerics.stored(values, like)

    return reference


def _sum(values: Array, reduced: Shape) -> Array:
    return np.asarray(values.sum(reduced, keepdims=True))


def _mean(values: Array, reduced: Shape) -> Array:
    total, count = _sum(values, reduced), _count(values.shape, reduced)
    if values.dtype.kind == "i":
        return np.asarray(np.sign(total) * (np.abs(total) // count))  # Towards zero, as in C.
    return np.asarray(total / count)


def _product(values: Array, reduced: Shape) -> Array:
    return np.asarray(values.prod(reduced, keepdims=True))


def _largest(values: Array, reduced: Shape) -> Array:
    lowest = -math.inf if values.dtype.kind == "f" else np.iinfo(values.dtype).min
    return np.asarray(values.max(reduced, keepdims=True, initial=lowest))


def _smallest(values: Array, reduced: Shape) -> Array:
    highest = math.inf if values.dtype.kind == "f" else np.iinfo(values.dtype).max
    return np.asarray(values.min(reduced, keepdims=True, initial=highest))


def _overflows(accumulate: Function) -> Callable[[Case], Array | None]:
    """Integers may wrap or saturate on the way, and may be taken in any order."""

    def unspecified(case: Case) -> Array | None:
        source, reduced = case.operands[0], dimensions(case)
        if case.operator == "MEAN" and not _count(source.data.shape, reduced):
            return np.array(True)
        if source.quantisation or source.data.dtype.kind != "i":
            return None
        with np.errstate(all="ignore"):
            worst = accumulate(np.abs(source.data.astype(np.float64)), reduced)
        return _shaped(case, worst > np.iinfo(source.data.dtype).max, reduced)

    return unspecified


def _sum_tolerance(function: Function) -> Callable[[Case], Tolerance]:
    """Terms cancel, so the rounding error follows their magnitudes and not the result's."""

    def tolerance(case: Case) -> Tolerance:
        source, reduced = case.operands[0], dimensions(case)
        if source.type != "float32" or not source.data.size:
            return _usual(case)
        magnitudes = np.where(np.isfinite(source.data), np.abs(numerics.real(source)), 0)
        epsilons = min(_count(source.data.shape, reduced), 100)
        error = epsilons * _EPSILON * float(function(magnitudes, reduced).max())
        return Tolerance(ARM_FLOAT32.absolute + error, ARM_FLOAT32.relative)

    return tolerance


def _product_tolerance(case: Case) -> Tolerance:
    source = case.operands[0]
    factors = _count(source.data.shape, dimensions(case))
    if source.quantisation:
        return Tolerance(min(factors, 2) or 1, factors * 2.0**-15)
    if source.type == "float32":
        return Tolerance(0, max(ARM_FLOAT32.relative, factors * _EPSILON))
    return _usual(case)


def _sum_tensors(point: Point, draw: Draw, count: int) -> tuple[Tensor, Tensor]:
    source, spread = single_input.operand(point, draw), 4 * math.sqrt(count or 1)
    return source, single_input.output(point, draw, source, (-spread, count + spread))


def _mean_tensors(point: Point, draw: Draw, count: int) -> tuple[Tensor, Tensor]:
    source = single_input.operand(point, draw)
    return source, single_input.output(point, draw, source, (-2.0, 4.5))


def _product_tensors(point: Point, draw: Draw, count: int) -> tuple[Tensor, Tensor]:
    """Factors whose geometric mean is 1, so that a product neither vanishes nor overflows."""
    span, output_span = ((-2.4, 3.0), (-6.0, 8.0)) if count <= 8 else ((0.8, 1.21), (0.0, 4.0))
    bound = min(100, int(2 ** (30.5 / (count or 1))))
    source = single_input.operand(point, draw, span, (-bound, bound))
    return source, single_input.output(point, draw, source, output_span)


def _extreme_tensors(point: Point, draw: Draw, count: int) -> tuple[Tensor, Tensor]:
    """A kernel that starts from zero is right unless all the values have one sign."""
    sign = point["sign"]
    span = {"mixed": SPAN, "negative": (-5.0, -0.5), "positive": (0.5, 5.0)}[sign]
    whole = {"mixed": (-100, 100), "negative": (-100, -1), "positive": (1, 100)}[sign]
    source = single_input.operand(point, draw, span, whole)
    return source, source


def _spelled(reduced: Shape, point: Point) -> Sequence[int] | int:
    spelling, rank = point["spelling"], point["rank"]
    if spelling == "scalar":
        return reduced[0]
    negative = [axis - rank for axis in reduced]
    spellings = {"negative": negative, "reversed": reduced[::-1], "repeated": [*reduced, *negative]}
    return spellings.get(spelling, reduced)


def _from_onnx(name: str, function: Function, axes_are_an_operand_from: int) -> OnnxMapping:
    def lower(node: OnnxNode) -> Lowered:
        if node.opset < axes_are_an_operand_from:
            (source,), given, stays = node.operands(1), node.take("axes", []), False
        else:
            require("axes" not in node.attributes, f"in opset {node.opset}, axes are an operand")
            source, *operand = node.operands(2 if len(node.inputs) > 1 else 1)
            given = numerics.integers(operand[0], "axes").ravel().tolist() if operand else []
            stays = node.take("noop_with_empty_axes", 0)
        reduced = given if len(given) or stays else range(source.data.ndim)
        keep_dims = node.take("keepdims", node.take("keep_dims", 1))
        return _lowered(node, function, source, reduced, bool(keep_dims))

    return OnnxMapping(name, lower)


def _from_pool(name: str, function: Function) -> OnnxMapping:
    def lower(node: OnnxNode) -> Lowered:
        (source,) = node.operands(1)
        return _lowered(node, function, source, range(2, source.data.ndim), True)

    return OnnxMapping(name, lower)


def _lowered(
    node: OnnxNode, function: Function, source: Tensor, reduced: Sequence[int], keep_dims: bool
) -> Lowered:
    if source.type == "bool":
        raise Unsupported("TFLite's numeric reductions take no booleans")
    (wide,) = node.widened(source)
    if wide.type != source.type and not fits(function(wide.data, (*reduced,)), source.data.dtype):
        raise Unsupported(f"the result depends on the range of {source.type}, which TFLite lacks")
    node.record("axes stored as an int32 constant")
    return [wide, Tensor(np.array(reduced, np.int32), constant=True)], {"keep_dims": keep_dims}


def _refuse_mean(node: OnnxNode) -> Lowered:
    raise Unsupported("ONNX's Mean averages several tensors; TFLite's MEAN reduces one")


def _reduction(
    name: str,
    function: Function,
    accuracy: Accuracy,
    tensors: Tensors,
    version: Callable[[Case], int],
    onnx: Sequence[OnnxMapping],
    own_axes: Sequence[Axis],
    *,
    first: str = "last",
    quantised: Sequence[str] = axes.QUANTISED,
) -> Operator:
    names = tuple(dict.fromkeys((first, *SLICES, "none")))

    def picked(point: Point) -> Shape | None:
        return chosen(names, point["axes"], point["rank"])

    def has_axes(point: Point) -> bool:
        return picked(point) is not None

    def can_be_spelled(point: Point) -> bool:
        # How the axes are written has no bearing on the data.
        plain_data = (point["size"], point["values"], point["invokes"]) == (5, "plain", 1)
        count = len(picked(point) or ()) if plain_data else 0
        return {"scalar": count == 1, "reversed": count > 1}.get(point["spelling"], count > 0)

    def draft(point: Point, draw: Draw) -> Case:
        reduced = picked(point) or ()
        source, output = tensors(point, draw, _count(axes.shape(point), reduced))
        options = {"keep_dims": point["keep_dims"] == "true"}
        return Case(name, [source, draw.parameter(_spelled(reduced, point))], [output], options)

    return Operator(
        name=name,
        operands=(2, 2),
        options_table="ReducerOptions",
        version=version,
        reference=_reference(function),
        accuracy=accuracy,
        axes=(
            axes.types("float32", "int32", "int64", *quantised),
            axes.ranks(first=4)._replace(when=has_axes),
            axes.sizes(),
            Axis("axes", names, has_axes),
            Axis(
                "spelling", ("plain", "negative", "scalar", "reversed", "repeated"), can_be_spelled
            ),
            Axis("keep_dims", ("false", "true"), lambda point: point["axes"] != "none"),
            axes.PARAMETERS,
            *own_axes,
            single_input.CONSTANT,
            axes.INVOKES,
        ),
        draft=draft,
        onnx=onnx,
        shrink=without_a_dimension,
        rewrites=[rewrites.rank_4(merged_form)],
    )


_SUMMING = (
    "Arm's float32 rule, and an epsilon of the terms' magnitudes for each term up to 100; "
    "one step; any answer where integers may overflow"
)
_SUMMING_AXES = (axes.quantisations("same", "narrow", "unit"), axes.values())
_EXTREME = Accuracy(
    "exact, as it only picks a value; a NaN may win or be passed over",
    lambda case: EXACT,
    lambda case: np.isnan(case.outputs[0].data),
)


def _extreme_axes(sign: str) -> Sequence[Axis]:
    return Axis("sign", ("mixed", sign), lambda point: point["values"] == "plain"), axes.values()


OPERATORS = (
    _reduction(
        "SUM",
        _sum,
        Accuracy(_SUMMING, _sum_tolerance(_sum), _overflows(_sum)),
        _sum_tensors,
        by_type(int8=2),
        [_from_onnx("ReduceSum", _sum, 13)],
        _SUMMING_AXES,
    ),
    _reduction(
        "MEAN",
        _mean,
        Accuracy(f"{_SUMMING}, or for no terms", _sum_tolerance(_mean), _overflows(_sum)),
        _mean_tensors,
        by_type(int8=2, int16=3),
        [
            _from_onnx("ReduceMean", _mean, 18),
            _from_pool("GlobalAveragePool", _mean),
            OnnxMapping("Mean", _refuse_mean, clashes=True),
        ],
        _SUMMING_AXES,
        first="inner",
    ),
    _reduction(
        "REDUCE_PROD",
        _product,
        Accuracy(
            "100 epsilons, or one for each factor; two steps, and 1 part in 32,768 for each "
            "factor, as TFLite rounds after each; any answer where integers may overflow",
            _product_tolerance,
            _overflows(_product),
        ),
        _product_tensors,
        by_type(int8=2, int16=2),
        [_from_onnx("ReduceProd", _product, 18)],
        (axes.quantisations("same", "narrow"), axes.values("limits", "special")),
        quantised=("qint8", "qint16"),
    ),
    _reduction(
        "REDUCE_MAX",
        _largest,
        _EXTREME,
        _extreme_tensors,
        by_type(int8=2, int16=3),
        [_from_onnx("ReduceMax", _largest, 18), _from_pool("GlobalMaxPool", _largest)],
        _extreme_axes("negative"),
    ),
    _reduction(
        "REDUCE_MIN",
        _smallest,
        _EXTREME,
        _extreme_tensors,
        by_type(int8=2, int16=3),
        [_from_onnx("ReduceMin", _smallest, 18)],
        _extreme_axes("positive"),
    ),
)
