"""Pools: the mean, the largest or the root mean square of each window. Padding never counts."""

import math
from collections.abc import Callable

import numpy as np

from delegate.case import Array, Case, Tensor, Tolerance
from delegate.errors import Unsupported
from delegate.operators.accuracy import ARM_FLOAT32, EXACT, ONE_STEP, Accuracy
from delegate.operators.entry import Operator, by_type
from delegate.operators.onnx import onnx_images
from delegate.operators.onnx.lowering import Lowered, OnnxMapping, OnnxNode
from delegate.operators.shared import axes, movement, numerics, single_input, windows
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.draw import SPAN, Draw
from delegate.operators.shared.windows import Window

_SIZE = ("filter_height", "filter_width")
# Wide enough to cross RELU6's bounds. On negative data, padding that counts as zero shows.
_SPANS = {"mixed": (SPAN[0] * 2, SPAN[1] * 1.5), "negative": (-5.0, -0.5)}
_LAYERS = windows.Layers(
    resnet_stem={"image": "56x56", "channels": 64, "kernel": "3", "stride": "2"},
    vgg={"image": "28x28", "channels": 128, "kernel": "2", "stride": "2", "padding": "VALID"},
    mobilenet_head={"image": "7x7", "channels": 1024, "kernel": "7", "padding": "VALID"},
    squeeze_excite={"image": "56x56", "channels": 16, "kernel": "56", "padding": "VALID"},
)


def _window(case: Case) -> Window:
    source = case.operands[0]
    windows.require_rank(source, 4, "an image")
    single_input.require_reals(case)
    numerics.require_same_type(source, case.outputs[0])
    numerics.require_same_quantisation(source, *case.outputs)
    kernel = tuple(movement.option(case, name) for name in _SIZE)
    window = windows.of(case, kernel, *_SIZE, dilated=False)
    windows.check_work(source.data.shape, sum(kernel))
    return window


def _reduced(function: np.ufunc, data: Array, window: Window, fill: float = 0) -> Array:
    """Down the columns and then along the rows, which takes fewer steps than each whole window."""
    (height, width), (down, across) = window.kernel, window.strides
    for kernel, strides in (((height, 1), (down, 1)), ((1, width), (1, across))):
        seen = window._replace(kernel=kernel, strides=strides).over(data, fill)
        data = function.reduce(seen, (-2, -1))
    return data


def _mean(data: Array, window: Window) -> Array:
    counts = _reduced(np.add, np.ones((1, *data.shape[1:3], 1)), window)
    return np.asarray(_reduced(np.add, data, window) / counts)


def _largest(data: Array, window: Window) -> Array:
    return _reduced(np.maximum, data, window, -math.inf)


def _root_mean_square(data: Array, window: Window) -> Array:
    return np.asarray(np.sqrt(_mean(data * data, window)))


def _relative(window: Window) -> float:
    """Equal terms all round the same way, so that the error grows with their number."""
    return max(ARM_FLOAT32.relative, math.prod(window.kernel) * 2.0**-25)


def _mean_tolerance(case: Case) -> Tolerance:
    if case.outputs[0].quantisation:
        return ONE_STEP
    window = _window(case)
    magnitudes = np.nan_to_num(abs(numerics.real(case.operands[0])), posinf=0)
    return Tolerance(_relative(window) * _mean(magnitudes, window))


def _largest_tolerance(case: Case) -> Tolerance:
    """An activation's bound may lie between two steps."""
    rounds = case.outputs[0].quantisation and numerics.activation(case) != "NONE"
    return ONE_STEP if rounds else EXACT


def _sees_nan(case: Case) -> Array | None:
    """A maximum or a fused activation may keep a NaN or pass over it."""
    nans = np.isnan(case.operands[0].data)
    if not nans.any() or (case.operator != "MAX_POOL_2D" and numerics.activation(case) == "NONE"):
        return None
    return _reduced(np.logical_or, nans, _window(case))


def _options(window: Window) -> dict[str, object]:
    return window.options(dilated=False) | dict(zip(_SIZE, window.kernel, strict=True))


def _pool(
    name: str,
    function: Callable[[Array, Window], Array],
    accuracy: Accuracy,
    quantised: tuple[str, ...] = (),
    onnx: tuple[OnnxMapping, ...] = (),
) -> Operator:
    def reference(case: Case) -> Array:
        window, source = _window(case), case.operands[0]
        if source.type not in ("float32", *quantised):
            raise Unsupported(f"TFLite's {name} does not take {source.type}")
        values = function(numerics.real(source), window)
        return numerics.stored(numerics.activated(values, case), source)

    def draft(point: Point, draw: Draw) -> Case:
        point = _LAYERS.applied(point)
        shape = (point["batch"], *windows.extents(point["image"]), point["channels"])
        data = draw.tensor(shape, _SPANS[point["signs"]], constant=point["constant"] == "data")
        activation = {"fused_activation_function": point["activation"]}
        return Case(name, [data], [data], _options(windows.at(point)) | activation)

    return Operator(
        name=name,
        operands=(1, 1),
        options_table="Pool2DOptions",
        version=by_type(int8=2, int16=3),
        reference=reference,
        accuracy=accuracy,
        axes=_LAYERS.beside(
            axes.types("float32", *quantised),
            *([axes.values("limits")] if quantised else []),
            Axis("signs", tuple(_SPANS)),
            windows.BATCH,
            windows.IMAGE,
            windows.CHANNELS,
            Axis("kernel", ("3", "1", "2", "1x3", "4x5", "7x8")),
            windows.STRIDE,
            windows.padding(),
            axes.ACTIVATION,
            axes.INVOKES,
            single_input.CONSTANT,
        ),
        draft=draft,
        shrink=windows.smaller_options,
        onnx=onnx,
    )


def _from_onnx(node: OnnxNode, image: Tensor, *, counts_padding: bool = False) -> Lowered:
    image = onnx_images.channels_last(node, image)
    extents = image.data.shape[1:-1]
    if len(extents) > 2:
        raise Unsupported(f"TFLite's builtin pools have two dimensions, not {len(extents)}")
    kernel = tuple(movement.wholes(node.attributes.get("kernel_shape"), "kernel_shape"))
    window = onnx_images.window(node, extents, kernel, is_pool=True)
    if max(window.dilations) > 1:
        raise Unsupported("TFLite's pools have no dilation")
    if counts_padding and window.padding != "VALID":
        raise Unsupported("TFLite's mean never counts the padding")
    return [onnx_images.with_height(node, image)], _options(onnx_images.planar(window))


def _average_from_onnx(node: OnnxNode) -> Lowered:
    [image] = node.operands(1)
    onnx_images.require_float32(image)
    return _from_onnx(node, image, counts_padding=bool(node.take("count_include_pad", 0)))


def _max_from_onnx(node: OnnxNode) -> Lowered:
    if len(node.outputs) > 1:
        raise Unsupported("TFLite's MAX_POOL_2D gives no indices")
    node.take("storage_order", 0)  # Only of the indices.
    [image] = node.moved(*node.operands(1))
    onnx_images.require_float32(image)
    return _from_onnx(node, image)


def _refuse_norm(node: OnnxNode) -> Lowered:
    raise Unsupported("ONNX takes the root of a sum, and TFLite's L2_POOL_2D that of a mean")


OPERATORS = (
    _pool(
        "AVERAGE_POOL_2D",
        _mean,
        Accuracy(
            "for each element, 100 epsilons of its n terms' mean magnitude, or n/4 if that is "
            "more; one step",
            _mean_tolerance,
            _sees_nan,
        ),
        axes.QUANTISED,
        (OnnxMapping("AveragePool", _average_from_onnx),),
    ),
    _pool(
        "MAX_POOL_2D",
        _largest,
        Accuracy("exact; one step after a quantised activation", _largest_tolerance, _sees_nan),
        axes.QUANTISED,
        (OnnxMapping("MaxPool", _max_from_onnx),),
    ),
    _pool(
        "L2_POOL_2D",
        _root_mean_square,
        Accuracy(
            "100 epsilons, or n/4 for n terms if that is more: squares do not cancel",
            lambda case: Tolerance(relative=_relative(_window(case))),
            _sees_nan,
        ),
        onnx=(OnnxMapping("LpPool", _refuse_norm),),
    ),
)
