"""ONNX's convolutions as TFLite's. Its filters are [out, in, ...], transposed [in, out, ...]."""

import functools

import numpy as np

from delegate import limits
from delegate.case import Array, Shape, Tensor
from delegate.errors import Unsupported, require
from delegate.operators.onnx import onnx_images
from delegate.operators.onnx.lowering import Lowered, OnnxMapping, OnnxNode
from delegate.operators.shared import movement
from delegate.operators.shared.windows import Window

# ONNX Runtime's names and parameters for the activations that TFLite fuses.
_ACTIVATIONS = {
    ("", ()): "NONE",
    ("Relu", ()): "RELU",
    ("Clip", (0, 6)): "RELU6",
    ("Clip", (-1, 1)): "RELU_N1_TO_1",
}


def mappings(operator: str) -> list[OnnxMapping]:
    """Those for one of the three operators that a Conv may become."""
    lower = functools.partial(_convolution, operator=operator)
    return [
        OnnxMapping("Conv", lower),
        OnnxMapping("Conv", functools.partial(lower, nhwc=True), ("com.ms.internal.nhwc",)),
        OnnxMapping("FusedConv", lower, ("com.microsoft",)),
    ]


def _operands(node: OnnxNode, *, nhwc: bool = False) -> tuple[Tensor, Array, Tensor | None, int]:
    """The image with its channels last, the filter, the bias and the number of groups."""
    [bias] = movement.optional_operands(node, 2, 3)
    image, filter = node.operands(2)
    onnx_images.require_float32(image)
    require(image.data.ndim == filter.data.ndim > 2, f"{filter} is no filter for {image}")
    groups = movement.whole(node.take("group", 1), "group")
    require(groups > 0 and not len(filter.data) % groups, f"{filter} makes no {groups} groups")
    return image if nhwc else onnx_images.channels_last(node, image), filter.data, bias, groups


def _weights(node: OnnxNode, filter: Array, bias: Tensor | None, count: int) -> list[Tensor]:
    """As the converter stores them. Some of TFLite's kernels cannot do without a bias."""
    node.record("the filter reordered, and stored with the bias as a constant")
    if not bias:
        node.record("a bias of zeros added")
    values = bias.data if bias else np.zeros(count, np.float32)
    return [Tensor(np.ascontiguousarray(data), constant=True) for data in (filter, values)]


def _convolution(node: OnnxNode, operator: str, nhwc: bool = False) -> Lowered:
    image, filter, bias, groups = _operands(node, nhwc=nhwc)
    (count, depth, *kernel), channels = filter.shape, image.data.shape[-1]
    require(channels == depth * groups, f"{channels} channels are not {groups} groups of {depth}")
    if len(kernel) > 3 or (len(kernel) == 3 and groups > 1):
        raise Unsupported("TFLite convolves in up to three dimensions, and in groups in up to two")
    is_depthwise = groups > 1 and depth == 1
    fitting = "CONV_3D" if len(kernel) == 3 else "DEPTHWISE_" * is_depthwise + "CONV_2D"
    window = onnx_images.planar(onnx_images.window(node, image.data.shape[1:-1], tuple(kernel)))
    activation = (node.take("activation", ""), tuple(node.take("activation_params", ())))
    if activation not in _ACTIVATIONS:
        raise Unsupported(f"TFLite does not fuse {activation[0]} {list(activation[1])}")
    options = window.options() | {"fused_activation_function": _ACTIVATIONS[activation]}
    filter = np.moveaxis(filter.reshape(count, depth, *window.kernel), 1, -1)
    if is_depthwise:
        filter, options["depth_multiplier"] = filter.swapaxes(0, -1), count // channels
    elif len(kernel) == 3:
        filter = np.moveaxis(filter, 0, -1)
    # Last, so that all three mappings refuse a node for the same reason.
    if operator != fitting:
        raise Unsupported(f"it is a {fitting}")
    return [onnx_images.with_height(node, image), *_weights(node, filter, bias, count)], options


def transposed(node: OnnxNode) -> Lowered:
    image, filter, bias, groups = _operands(node)
    extents, channels = image.data.shape[1:-1], image.data.shape[-1]
    if len(extents) > 2:
        raise Unsupported(f"TRANSPOSE_CONV has two dimensions, not {len(extents)}")
    require(channels == len(filter), f"a filter for {len(filter)} channels, not {channels}")
    plain = onnx_images.unpadded(node, filter.shape[2:])
    if max(plain.dilations) > 1:
        raise Unsupported("TFLite's TRANSPOSE_CONV has no dilation")
    size, before = _transposed_size(node, plain, extents)
    window = onnx_images.planar(onnx_images.padded_like(plain, size, before, extents))
    filter = _ungrouped(node, filter.reshape(*filter.shape[:2], *window.kernel), groups)
    count, image = filter.shape[1], onnx_images.with_height(node, image)
    shape = (len(image.data), *(1, *size)[-2:], count)
    weights, bias = _weights(node, np.moveaxis(filter, 0, -1), bias, count)
    inputs = [movement.constant(node, shape, "the output's shape"), weights, image, bias]
    return inputs, window.options(dilated=False)


def _transposed_size(node: OnnxNode, window: Window, image: Shape) -> tuple[Shape, list[int]]:
    """The output's extents, and how much is cut from the start of each."""
    rank, mode, strides = len(image), onnx_images.auto_pad(node), np.array(window.strides)
    pads = np.array(onnx_images.counts(node, "pads", 2 * rank, 0))
    extra = onnx_images.counts(node, "output_padding", rank, 0)
    whole = strides * (np.array(image) - 1) + window.kernel + extra
    if "output_shape" in node.attributes:
        size = np.array(onnx_images.counts(node, "output_shape", rank, 1))
    elif mode.startswith("SAME"):
        size = strides * image
    else:
        return tuple((whole - pads[:rank] - pads[rank:]).tolist()), pads[:rank].tolist()
    cut = whole - size
    onnx_images.refuse_negative_padding(cut.tolist())
    return tuple(size.tolist()), (cut // 2 if mode == "SAME_UPPER" else cut - cut // 2).tolist()


def _ungrouped(node: OnnxNode, filter: Array, groups: int) -> Array:
    """TRANSPOSE_CONV has no groups, but weights of zero keep them apart."""
    if groups == 1:
        return filter
    if not np.isfinite(node.operands(2)[0].data).all():
        raise Unsupported("TRANSPOSE_CONV has no groups, and zero times this data is not zero")
    node.record("groups written as one filter, with zeros between them")
    channels, width, *kernel = filter.shape
    limits.check_tensor((channels, groups * width, *kernel), filter.itemsize)
    whole = np.zeros((channels, groups, width, *kernel), filter.dtype)
    whole[np.arange(channels), np.arange(channels) // (channels // groups)] = filter
    return whole.reshape(channels, -1, *kernel)
