"""ONNX's images and windows as TFLite's. ONNX puts channels first, and may pad by any amount."""

from collections.abc import Sequence

import numpy as np

from delegate.case import Shape, Tensor
from delegate.errors import Unsupported, require
from delegate.operators.onnx.lowering import OnnxNode
from delegate.operators.shared import movement
from delegate.operators.shared.windows import Window


def channels_last(node: OnnxNode, image: Tensor) -> Tensor:
    """The outputs follow."""
    require(image.data.ndim > 2, f"an image has a batch, channels and extents, unlike {image}")
    node.record("channels moved to the last dimension")
    image, *node.outputs = (Tensor(np.moveaxis(t.data, 1, -1)) for t in (image, *node.outputs))
    return image


def with_height(node: OnnxNode, image: Tensor) -> Tensor:
    """An image with its channels last, and at least two extents. The outputs follow."""
    if image.data.ndim != 3:
        return image
    node.record("a row taken as an image of height 1")
    image, *node.outputs = (Tensor(t.data[:, None]) for t in (image, *node.outputs))
    return image


def require_float32(tensor: Tensor) -> None:
    """A sum in float32 would not be rounded as a narrower or a wider one is."""
    if tensor.type != "float32":
        raise Unsupported(f"TFLite computes this on float32 or quantised data, not {tensor.type}")


def counts(node: OnnxNode, name: str, length: int, default: int) -> Shape:
    """An attribute with a number for each extent, or each side, of an image."""
    values = tuple(movement.wholes(node.take(name, [default] * length), name))
    require(len(values) == length, f"{name} needs {length} numbers, not {list(values)}")
    require(min(values) >= default, f"{name} cannot be below {default}: {list(values)}")
    return values


def unpadded(node: OnnxNode, kernel: Shape) -> Window:
    """The node's window, but for its padding."""
    rank = len(kernel)
    stated = tuple(movement.wholes(node.take("kernel_shape", kernel), "kernel_shape"))
    require(stated == kernel, f"kernel_shape is {list(stated)}, and the kernel {list(kernel)}")
    strides, dilations = counts(node, "strides", rank, 1), counts(node, "dilations", rank, 1)
    return Window(kernel, strides, dilations, "VALID")


def auto_pad(node: OnnxNode) -> str:
    mode = str(node.take("auto_pad", "NOTSET")) or "NOTSET"
    modes = ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    require(mode in modes, f"auto_pad cannot be {mode!r}")
    return mode


def window(node: OnnxNode, image: Shape, kernel: Shape, *, is_pool: bool = False) -> Window:
    """The window that takes the same places as the node's."""
    plain, rank, mode = unpadded(node, kernel), len(kernel), auto_pad(node)
    require(len(image) == rank, f"a kernel of {list(kernel)} on an image of {list(image)}")
    pads, ceil = counts(node, "pads", 2 * rank, 0), is_pool and node.take("ceil_mode", 0)
    require(mode == "NOTSET" or not any(pads), "pads and auto_pad exclude each other")
    if mode.startswith("SAME"):
        same = plain._replace(padding="SAME")
        if is_pool:  # ONNX's own reference then crops a pool's image, but not a convolution's.
            sides = zip(image, same.positions(image), same.strides, same.spans, strict=True)
            refuse_negative_padding([(n - 1) * step + span - old for old, n, step, span in sides])
        before = [pair[mode == "SAME_LOWER"] for pair in same.margins(image)]
        return padded_like(plain, image, before, same.positions(image))
    # A pool's `ceil_mode` keeps a last, partial window.
    positions = []
    for axis, (extent, span, stride) in enumerate(
        zip(image, plain.spans, plain.strides, strict=True)
    ):
        steps, rest = divmod(extent + pads[axis] + pads[axis + rank] - span, stride)
        starts_inside = (steps + 1) * stride < pads[axis] + extent
        positions.append(steps + 1 + bool(ceil and mode == "NOTSET" and rest and starts_inside))
    return padded_like(plain, image, pads[:rank], tuple(positions))


def refuse_negative_padding(totals: Sequence[int]) -> None:
    if min(totals) < 0:
        raise Unsupported("the padding comes out negative, and ONNX does not say what that means")


def padded_like(plain: Window, image: Shape, before: Sequence[int], positions: Shape) -> Window:
    """The window with whichever of TFLite's paddings starts and ends in the same places."""
    for padding in ("VALID", "SAME"):
        found = plain._replace(padding=padding)
        starts = [first for first, _ in found.margins(image)]
        if (starts, found.positions(image)) == (list(before), positions):
            return found
    raise Unsupported("the padding is neither of TFLite's two, SAME and VALID")


def planar(found: Window) -> Window:
    """A row's window, for the image that `with_height` makes of it."""
    if len(found.kernel) > 1:
        return found
    return Window((1, *found.kernel), (1, *found.strides), (1, *found.dilations), found.padding)
