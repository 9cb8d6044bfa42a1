"""Operators that divide each value by a measure of those beside it in the last dimension."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from delegate.case import Array, Case, Quantisation, Tensor, Tolerance
from delegate.errors import Unsupported, require
from delegate.operators.accuracy import ARM_FLOAT32, ONE_STEP, Accuracy, by_output
from delegate.operators.entry import Operator, by_type
from delegate.operators.shared import axes, numerics, single_input
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.draw import Draw, dtype_of

_SMALLEST_NORM = 1e-6
_L2_OUTPUTS = {"qint8": Quantisation(1 / 128, 0), "quint8": Quantisation(1 / 128, 128)}
_LOCAL_OPTIONS = ("radius", "bias", "alpha", "beta")


def _l2(case: Case) -> Array:
    numerics.refuse_other_options(case)
    (source,), output = case.operands, case.outputs[0]
    if source.type not in ("float32", *_L2_OUTPUTS):
        raise Unsupported(f"TFLite has no L2_NORMALIZATION of {source.type}")
    numerics.require_same_type(source, output)
    require(source.data.ndim, "a scalar has no last dimension")
    values = numerics.real(source)
    norms = np.sqrt(np.square(values).sum(-1, keepdims=True))
    return numerics.stored(values / np.maximum(norms, _SMALLEST_NORM), output)


def _l2_tolerance(case: Case) -> Tolerance:
    (source,) = case.operands
    if source.quantisation:
        return ONE_STEP
    return Tolerance(0, max(ARM_FLOAT32.relative, source.data.shape[-1] * 2.0**-25))


def _l2_draft(point: Point, draw: Draw) -> Case:
    type = point["type"]
    source = single_input.operand(point, draw)
    if point["norm"] != "plain":
        zero = source.quantisation.zero_point if source.quantisation else 0
        factor = 1e-8 if point["norm"] == "tiny" else 0
        source = single_input.changed(source, lambda data: _first_row_scaled(data, factor, zero))
    output = Tensor(np.empty(0, dtype_of(type)), _L2_OUTPUTS.get(type))
    return Case("L2_NORMALIZATION", [source], [output])


def _first_row_scaled(data: Array, factor: float, zero: object) -> Array:
    rows = data.reshape(-1, data.shape[-1]).copy()
    rows[0] = rows[0] * float(factor) + zero
    return rows.reshape(data.shape)


def _local(case: Case) -> Array:
    numerics.refuse_other_options(case, *_LOCAL_OPTIONS)
    (source,) = case.operands
    if source.type != "float32":
        raise Unsupported(f"TFLite has no LOCAL_RESPONSE_NORMALIZATION of {source.type}")
    radius, *factors = (case.options.get(name, 0) for name in _LOCAL_OPTIONS)
    require(source.data.ndim == 4, "the input must have rank 4")
    require(radius >= 0, "the radius is negative")
    bias, alpha, beta = np.array(factors, np.float32).astype(np.float64)
    values, radius = numerics.real(source), min(radius, source.data.shape[-1])
    squares = np.pad(np.square(values), [(0, 0)] * 3 + [(radius, radius)])
    sums = sliding_window_view(squares, 2 * radius + 1, -1).sum(-1)
    return numerics.stored(values / (bias + alpha * sums) ** beta, source)


def _local_draft(point: Point, draw: Draw) -> Case:
    shape = (
        (1, 13, 13, 256) if point["layer"] == "alexnet" else (point["batch"], 2, 3, point["size"])
    )
    options = {name: float(point[name]) for name in _LOCAL_OPTIONS} | {"radius": point["radius"]}
    return Case("LOCAL_RESPONSE_NORMALIZATION", [draw.tensor(shape)], [draw.output()], options)


OPERATORS = (
    Operator(
        name="L2_NORMALIZATION",
        operands=(1, 1),
        options_table="L2NormOptions",
        version=by_type(int8=2),
        reference=_l2,
        accuracy=Accuracy("100 epsilons, or one for every four squares; one step", _l2_tolerance),
        axes=(
            axes.types("float32", *_L2_OUTPUTS),
            axes.ranks(1, 4, first=4),
            Axis("size", (5, 1, 4, 16, 17, 67, 512)),
            axes.values("large", "limits"),
            Axis(
                "norm",
                ("plain", "zero", "tiny"),
                lambda point: point["norm"] == "zero" or point["type"] == "float32",
            ),
            single_input.CONSTANT,
            axes.INVOKES,
        ),
        draft=_l2_draft,
    ),
    Operator(
        name="LOCAL_RESPONSE_NORMALIZATION",
        operands=(1, 1),
        options_table="LocalResponseNormalizationOptions",
        reference=_local,
        accuracy=Accuracy("Arm's float32 rule", by_output()),
        axes=(
            axes.types("float32"),
            Axis("size", (7, 1, 4, 16, 17, 67)),
            Axis("batch", (2, 1)),
            Axis("radius", (2, 0, 1, 9)),
            Axis("bias", ("2", "1")),
            Axis("alpha", ("0.3", "0.0001")),
            Axis("beta", ("0.75", "0.5", "1")),
            Axis("layer", ("small", "alexnet"), lambda p: (p["size"], p["batch"]) == (7, 2)),
            axes.INVOKES,
        ),
        draft=_local_draft,
    ),
)
