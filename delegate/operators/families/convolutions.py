"""The four convolutions' entries. `convolving` has what they compute."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from delegate.case import Case, Shape, Tensor
from delegate.operators.entry import Operator
from delegate.operators.onnx import onnx_convolutions
from delegate.operators.onnx.lowering import OnnxMapping
from delegate.operators.shared import (
    axes,
    convolving,
    movement,
    numerics,
    shorter,
    weighted,
    windows,
)
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.draw import Draw

_KERNEL = Axis("kernel", ("3", "1", "2", "5", "1x3", "4x7"))
_DILATION = Axis("dilation", ("1", "2", "1x3"))
_FILTERS = Axis("filters", (3, 1, 4, 16, 17, 33))
_COMMON = (windows.BATCH, axes.ACTIVATION, axes.INVOKES, weighted.WEIGHTS_FROM)
_PLANAR = (weighted.TYPES, axes.values("limits"), _KERNEL, windows.CHANNELS, *_COMMON)
# TRANSPOSE_CONV's output size. The digit is how far it exceeds the least possible.
_OUTPUTS = ("usual", "plus0", "plus1", "plus2", "plus3")
_FORMS = ("per_channel", "per_tensor", "hybrid", "hybrid_per_channel", "int4", "sparse", "float16")

_CONV_2D_LAYERS = windows.Layers(
    mobilenet_stem={"image": "96x96", "channels": 3, "filters": 32, "stride": "2"},
    resnet_stem={"image": "56x56", "channels": 3, "filters": 64, "kernel": "7", "stride": "2"},
    pointwise={"image": "14x14", "channels": 256, "filters": 128, "kernel": "1"},
    residual={"image": "14x14", "channels": 64, "filters": 64},
    inception_5x5={"image": "14x14", "channels": 32, "filters": 48, "kernel": "5"},
    inception_1x7={"image": "17x17", "channels": 64, "filters": 64, "kernel": "1x7"},
    super_resolution={"image": "24x24", "channels": 64, "filters": 3, "kernel": "9"},
)
_DEPTHWISE_LAYERS = windows.Layers(
    mobilenet={"image": "28x28", "channels": 128},
    mobilenet_strided={"image": "56x56", "channels": 64, "stride": "2"},
    efficientnet={"image": "14x14", "channels": 240, "kernel": "5"},
)
_CONV_3D_LAYERS = windows.Layers(video={"image": "4x14x14", "channels": 16, "filters": 16})
_TRANSPOSED_LAYERS = windows.Layers(
    unet={"image": "14x14", "channels": 128, "filters": 64, "kernel": "2"},
    dcgan={"image": "8x8", "channels": 64, "filters": 32, "kernel": "4"},
)


def _image(point: Point, channels: int, rank: int = 2) -> Shape:
    return (point["batch"], *windows.extents(point["image"], rank), channels)


def _options(point: Point, rank: int = 2) -> dict[str, object]:
    options = windows.at(point, rank).options(dilated="dilation" in point)
    return options | {"fused_activation_function": point["activation"]}


def _may_share(point: Point) -> bool:
    """An image that is its own filter leaves none of the filter's axes free."""
    free = ("image", "batch", "channels", "stride", "padding", "bias", "activation", "invokes")
    base = CONV_2D.base | {"operands": "same"}
    return all(value == base[name] for name, value in point.items() if name not in free)


def _conv_2d_draft(point: Point, draw: Draw) -> Case:
    """`channels` and `filters` count those of one group."""
    point = _CONV_2D_LAYERS.applied(point)
    if point["operands"] == "same":
        point = {**point, "kernel": point["image"], "filters": point["batch"]}
    groups, each = point["groups"], (*windows.at(point).kernel, point["channels"])
    image, filter = _image(point, groups * point["channels"]), (groups * point["filters"], *each)
    operands, output = weighted.drawn(point, draw, image, filter, 0, math.prod(each))
    if point["operands"] == "same":
        operands = operands._replace(weights=replace(operands.source, same_as=0))
    return Case("CONV_2D", list(operands), [output], _options(point))


def _depthwise_draft(point: Point, draw: Draw) -> Case:
    point = _DEPTHWISE_LAYERS.applied(point)
    kernel, channels, multiplier = windows.at(point).kernel, point["channels"], point["multiplier"]
    image, filter = _image(point, channels), (1, *kernel, channels * multiplier)
    operands, output = weighted.drawn(point, draw, image, filter, 3, math.prod(kernel))
    options = _options(point) | {"depth_multiplier": multiplier}
    return Case("DEPTHWISE_CONV_2D", [t for t in operands if t], [output], options)


def _conv_3d_draft(point: Point, draw: Draw) -> Case:
    point = _CONV_3D_LAYERS.applied(point)
    each = (*windows.at(point, 3).kernel, point["channels"])
    image, filter = _image(point, point["channels"], 3), (*each, point["filters"])
    operands, output = weighted.drawn(point, draw, image, filter, 4, math.prod(each))
    return Case("CONV_3D", list(operands), [output], _options(point, 3))


def _output_size(point: Point) -> Shape:
    """A stride of n gives n sizes whose convolution has the input's. Keras picks the `usual`."""
    window, sizes = windows.at(point), []
    sides = zip(windows.extents(point["image"]), window.kernel, window.strides, strict=True)
    for extent, taps, stride in sides:
        last = taps if window.padding == "VALID" else 1
        more = max(stride - last, 0) if point["output"] == "usual" else int(point["output"][-1])
        sizes.append((extent - 1) * stride + last + min(more, stride - 1))
    return tuple(sizes)


def _is_new_size(point: Point) -> bool:
    earlier = _OUTPUTS[: _OUTPUTS.index(point["output"])]
    return all(_output_size({**point, "output": name}) != _output_size(point) for name in earlier)


def _transposed_draft(point: Point, draw: Draw) -> Case:
    point = _TRANSPOSED_LAYERS.applied(point)
    window, channels, count = windows.at(point), point["channels"], point["filters"]
    terms = convolving.transposed_terms(window, channels)
    (source, filter, bias), output = weighted.drawn(
        point, draw, _image(point, channels), (count, *window.kernel, channels), 0, terms
    )
    shape = draw.parameter((point["batch"], *_output_size(point), count))
    inputs = [shape, filter, source, *([bias] if bias else [])]
    return Case("TRANSPOSE_CONV", inputs, [output], _options(point))


def _has_many_scales(filter: Tensor) -> bool:
    return bool(filter.quantisation and np.size(filter.quantisation.scale) > 1)


def _conv_2d_version(case: Case) -> int:
    source, filter = case.operands[:2]
    if source.type == "qint16" and case.options.get(convolving.SUM_TYPE):
        return 8
    if source.data.shape[3] != filter.data.shape[3]:
        return 6
    if source.type == "qint8":
        return 7 if filter.storage == "int4" else 3
    if source.type == "float32" and filter.quantisation:
        return 5 if _has_many_scales(filter) else 2
    return 4 if source.type == "qint16" else 1


def _depthwise_version(case: Case) -> int:
    source, filter = case.operands[:2]
    if source.type == "qint8":
        return 7 if filter.storage == "int4" else 3
    if source.type == "float32" and filter.quantisation:
        return 6 if _has_many_scales(filter) else 4
    is_dilated = any(case.options.get(f"dilation_{side}_factor", 1) != 1 for side in "hw")
    return 5 if source.type == "qint16" else 1 + is_dilated


def _transposed_version(case: Case) -> int:
    if case.operands[2].type == "qint16" and case.options.get(convolving.SUM_TYPE):
        return 5
    if numerics.activation(case) != "NONE":
        return 4
    return 3 if case.input(3) else 1 + (case.operands[1].type == "qint8")


def _smaller_conv_2d(case: Case) -> Iterator[Case]:
    yield from windows.smaller_options(case)
    yield from shorter.together(case, [(1, 0), (2, -1)])


def _smaller_conv_3d(case: Case) -> Iterator[Case]:
    yield from windows.smaller_options(case)
    yield from shorter.together(case, [(1, 4), (2, -1)])
    yield from shorter.together(case, [(0, 4), (1, 3)])


def _smaller_depthwise(case: Case) -> Iterator[Case]:
    """Fewer channels with the same multiplier, or the same channels with a lower one."""
    yield from windows.smaller_options(case)
    source, filter, *bias = case.operands
    channels = source.data.shape[3]
    multiplier = filter.data.shape[3] // channels
    for kept, each in (
        *((n, multiplier) for n in movement.shorter(channels)),
        *((channels, n) for n in movement.shorter(multiplier)),
    ):
        weights = [shorter.cut(tensor, -1, range(kept * each)) for tensor in (filter, *bias)]
        inputs = [shorter.cut(source, 3, range(kept)), *weights]
        yield replace(case, inputs=inputs, options={**case.options, "depth_multiplier": each})


def _smaller_transposed(case: Case) -> Iterator[Case]:
    """The output's shape is an operand, and has to follow the image and the filter."""
    shape, filter, source, *bias = case.operands

    def resized(axis: int, change: int) -> Tensor:
        return movement.with_values(shape, shape.data + change * (np.arange(4) == axis))

    for fewer in shorter.together(case, [(1, 0), (3, -1)]):
        change = len(fewer.operands[1].data) - len(filter.data)
        yield replace(fewer, inputs=[resized(3, change), *fewer.inputs[1:]])
    for axis, stride in enumerate((1, case.options["stride_h"], case.options["stride_w"])):
        extent, taps = source.data.shape[axis], filter.data.shape[axis]
        for length in movement.shorter(extent):
            part = movement.part(source, axis, range(length))
            inputs = [resized(axis, (length - extent) * stride), filter, part, *bias]
            yield replace(case, inputs=inputs)
        for length in movement.shorter(taps) if axis else ():
            part = movement.part(filter, axis, range(length))
            yield replace(case, inputs=[resized(axis, length - taps), part, source, *bias])


_SLIDING = (windows.IMAGE, windows.STRIDE, _DILATION, windows.padding(), weighted.BIAS)
CONV_2D = Operator(
    name="CONV_2D",
    operands=(2, 3),
    optional=(2,),
    options_table="Conv2DOptions",
    version=_conv_2d_version,
    reference=convolving.reference_for(convolving.conv_2d),
    accuracy=convolving.accuracy_for(convolving.conv_2d),
    axes=_CONV_2D_LAYERS.beside(
        *_PLANAR,
        *_SLIDING,
        weighted.forms(*_FORMS),
        _FILTERS,
        # No release of TFLite has a kernel for groups of hybrid weights with one scale.
        Axis("groups", (1, 2, 3), lambda point: point["weights"] != "hybrid"),
        Axis("operands", ("distinct", "same"), _may_share),
    ),
    draft=_conv_2d_draft,
    shrink=_smaller_conv_2d,
    onnx=onnx_convolutions.mappings("CONV_2D"),
)
DEPTHWISE_CONV_2D = Operator(
    name="DEPTHWISE_CONV_2D",
    operands=(2, 3),
    optional=(2,),
    options_table="DepthwiseConv2DOptions",
    version=_depthwise_version,
    reference=convolving.reference_for(convolving.depthwise),
    accuracy=convolving.accuracy_for(convolving.depthwise),
    axes=_DEPTHWISE_LAYERS.beside(
        *_PLANAR, *_SLIDING, weighted.forms(*_FORMS), Axis("multiplier", (1, 2, 3, 8))
    ),
    draft=_depthwise_draft,
    shrink=_smaller_depthwise,
    onnx=onnx_convolutions.mappings("DEPTHWISE_CONV_2D"),
)
CONV_3D = Operator(
    name="CONV_3D",
    operands=(2, 3),
    optional=(2,),
    options_table="Conv3DOptions",
    reference=convolving.reference_for(convolving.conv_3d),
    accuracy=convolving.accuracy_for(convolving.conv_3d),
    axes=_CONV_3D_LAYERS.beside(
        axes.types("float32"),
        *_COMMON,
        weighted.BIAS,
        Axis("image", ("5x6x7", "1x1x1", "2x9x3")),
        Axis("kernel", ("3", "1", "2", "1x3x4")),
        Axis("stride", ("1", "2", "1x2x3", "4")),
        Axis("dilation", ("1", "2", "2x1x3")),
        windows.padding(3),
        Axis("channels", (5, 1, 4, 17)),
        Axis("filters", (3, 1, 4, 17)),
    ),
    draft=_conv_3d_draft,
    shrink=_smaller_conv_3d,
    onnx=onnx_convolutions.mappings("CONV_3D"),
)
TRANSPOSE_CONV = Operator(
    name="TRANSPOSE_CONV",
    operands=(3, 4),
    optional=(3,),
    data_operand=2,
    options_table="TransposeConvOptions",
    version=_transposed_version,
    reference=convolving.reference_for(convolving.transposed),
    accuracy=convolving.accuracy_for(convolving.transposed),
    axes=_TRANSPOSED_LAYERS.beside(
        *_PLANAR,
        weighted.forms(*[form for form in _FORMS if form != "int4"]),
        _FILTERS,
        Axis("image", ("3x4", "1x1", "9x6")),
        Axis("stride", ("2", "1", "3", "2x1", "1x4")),
        Axis("padding", ("SAME", "VALID")),
        Axis("output", _OUTPUTS, _is_new_size),
        # Arm NN declines any with a bias, so the other axes are varied without one.
        Axis("bias", ("absent", "constant", "runtime")),
        axes.PARAMETERS,
    ),
    draft=_transposed_draft,
    shrink=_smaller_transposed,
    onnx=[OnnxMapping("ConvTranspose", onnx_convolutions.transposed)],
)
OPERATORS = (CONV_2D, DEPTHWISE_CONV_2D, CONV_3D, TRANSPOSE_CONV)
