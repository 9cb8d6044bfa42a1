"""ONNX's Resize and Upsample, where they put each pixel where one of TFLite's resizes does."""

import math
from collections.abc import Callable

import numpy as np

from delegate import limits
from delegate.case import Array, Shape, Tensor
from delegate.errors import InvalidCase, Unsupported, require
from delegate.operators.onnx import onnx_images
from delegate.operators.onnx.lowering import Lowered, OnnxMapping, OnnxNode
from delegate.operators.shared import movement
from delegate.operators.shared.pixel_grids import CENTRES, CORNERS, NEITHER, Side, grid_options

_GRIDS = {
    "asymmetric": NEITHER,
    "align_corners": CORNERS,
    **dict.fromkeys(("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel"), CENTRES),
}
_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda places: np.ceil(places - 0.5),
    "round_prefer_ceil": lambda places: np.floor(places + 0.5),
}


def mappings(mode: str) -> list[OnnxMapping]:
    return [
        OnnxMapping("Resize", lambda node: _resize(node, mode)),
        OnnxMapping("Upsample", lambda node: _upsample(node, mode)),
    ]


def _scaled(extents: Shape, scales: list[float]) -> Shape:
    require(len(scales) == len(extents), f"{len(scales)} scales for {len(extents)} dimensions")
    products = [np.float32(scale) * n for scale, n in zip(scales, extents, strict=True)]
    if any(np.float32(product) % 1 for product in products):
        raise Unsupported("a scale gives no whole size, and TFLite takes its scale from the sizes")
    return tuple(round(float(product)) for product in products)


def _upsample(node: OnnxNode, mode: str) -> Lowered:
    """Resize was the same until opset 11."""
    image, *rest = node.operands(1 if "scales" in node.attributes else 2)
    scales = rest[0].data.tolist() if rest else node.take("scales")
    return _lowered(node, image, _scaled(image.data.shape, scales), mode, "asymmetric", "floor")


def _resize(node: OnnxNode, mode: str) -> Lowered:
    if node.opset < 11:
        return _upsample(node, mode)
    grid = node.take("coordinate_transformation_mode", "half_pixel")
    if node.take("antialias", 0):
        raise Unsupported("TFLite's resizes have no antialiasing")
    if node.take("keep_aspect_ratio_policy", "stretch") != "stretch":
        raise Unsupported("TFLite's resizes take the new size as it is given")
    # These and the region of interest only concern cubic resizing and cropping.
    for name in ("cubic_coeff_a", "exclude_outside", "extrapolation_value"):
        node.take(name, None)
    _, *given = movement.optional_operands(node, 1, 4)
    scales, sizes = (t if t and t.data.size else None for t in given)
    [image] = node.operands(1)
    old = image.data.shape
    listed = movement.dimensions(node.take("axes", range(len(old))), len(old))
    if scales and not sizes:
        resized = _scaled(tuple(old[axis] for axis in listed), scales.data.tolist())
    elif sizes and not scales:
        resized = tuple(movement.vector(sizes, "sizes", len(listed)))
    else:
        raise InvalidCase("Resize takes either scales or sizes")
    new = dict(enumerate(old)) | dict(zip(listed, resized, strict=True))
    rounding = node.take("nearest_mode", "round_prefer_floor")
    return _lowered(node, image, tuple(new.values()), mode, grid, rounding)


def _lowered(
    node: OnnxNode, image: Tensor, new: Shape, wanted: str, grid: str, rounding: str
) -> Lowered:
    mode = node.take("mode", "nearest")
    if mode not in ("nearest", "linear"):
        raise Unsupported(f"TFLite has no {mode} resize")
    if grid not in _GRIDS:
        raise Unsupported(f"TFLite's resizes have nothing like {grid}")
    require(rounding in _ROUNDINGS, f"nearest_mode cannot be {rounding!r}")
    if mode == "nearest":
        [image] = node.moved(image)
    onnx_images.require_float32(image)
    limits.check_tensor(new, image.data.itemsize)
    old = image.data.shape
    require(min(*old, *new, 1) > 0, f"an image of {list(old)} cannot be resized to {list(new)}")
    changed = [axis for axis in range(len(old)) if old[axis] != new[axis]]
    if len(changed) > 2:
        raise Unsupported(f"TFLite resizes two dimensions, not {len(changed)}")
    for side in (Side(old[axis], new[axis], _GRIDS[grid]) for axis in changed):
        if grid == "pytorch_half_pixel" and side.new == 1:
            raise Unsupported("pytorch_half_pixel puts a single pixel elsewhere than TFLite does")
        picked = side.inside(_ROUNDINGS[rounding](side.places()))
        if mode == "nearest" and (picked != side.nearest(side.places())).any():
            raise Unsupported(f"{grid} with {rounding} picks other pixels than TFLite does")
    # Last, so that both mappings refuse a node for the same reason.
    if mode != wanted:
        raise Unsupported(f"its mode is {mode}")
    node.record("the resized dimensions moved to the height and width of an NHWC image")
    image, *node.outputs = (Tensor(_as_image(t.data, changed)) for t in (image, *node.outputs))
    size = _as_image(np.broadcast_to(0, new), changed).shape[1:3]
    return [image, movement.constant(node, size, "the size")], grid_options(_GRIDS[grid])


def _as_image(data: Array, changed: list[int]) -> Array:
    """The last dimensions make up for those that do not change, and the rest become channels."""
    added = max(4 - data.ndim, 0)
    data, changed = data[(None,) * added], [axis + added for axis in changed]
    kept = [axis for axis in reversed(range(data.ndim)) if axis not in changed]
    data = np.moveaxis(data, sorted([*changed, *kept][:2]), (1, 2))
    return data.reshape(*data.shape[:3], math.prod(data.shape[3:]))
