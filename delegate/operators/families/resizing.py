"""The two resizes: between the four nearest pixels, or from the nearest one."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from delegate import limits
from delegate.case import Array, Case, Shape, Tolerance
from delegate.errors import Unsupported, require
from delegate.operators.accuracy import ARM_FLOAT32, Accuracy
from delegate.operators.entry import Operator, by_type
from delegate.operators.onnx import onnx_resizes
from delegate.operators.shared import axes, movement, numerics, single_input, windows
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.draw import Draw
from delegate.operators.shared.pixel_grids import (
    CENTRES,
    CORNERS,
    NEITHER,
    OPTIONS,
    Side,
    grid_options,
)

_NEW_SIZES: dict[str, Callable[[int, int], Shape]] = {
    "larger": lambda height, width: (height + 4, width + 7),
    "double": lambda height, width: (2 * height, 2 * width),
    "triple": lambda height, width: (3 * height, 3 * width),
    "eightfold": lambda height, width: (8 * height, 8 * width),
    "same": lambda height, width: (height, width),
    "half": lambda height, width: (-(-height // 2), -(-width // 2)),
    "taller_narrower": lambda height, width: (height + 2, -(-width * 2 // 3)),
    "1x1": lambda height, width: (1, 1),
}
_LAYERS = windows.Layers(
    feature_pyramid={"image": "20x20", "channels": 64, "to": "double", "grid": CENTRES},
    segmentation={"image": "17x17", "channels": 21, "to": "eightfold", "grid": CORNERS},
)


def _sides(case: Case) -> list[Side]:
    source, size = case.operands
    windows.require_rank(source, 4, "an image")
    windows.require_known(case, OPTIONS)
    numerics.require_same_quantisation(source, *case.outputs)
    chosen = [name for name in OPTIONS if case.options.get(name)]
    require(len(chosen) < 2, "align_corners and half_pixel_centers exclude each other")
    batch, *old, channels = source.data.shape
    new = movement.vector(size, "the size", 2)
    require(min(*old, *new) > 0, f"an image of {old} cannot be resized to {new}")
    limits.check_tensor((batch, *new, channels), source.data.itemsize)
    limits.check_tensor((batch, new[0], old[1], channels), source.data.itemsize)
    return [Side(*pair, (*chosen, NEITHER)[0]) for pair in zip(old, new, strict=True)]


def _along(values: Array, axis: int) -> Array:
    return values.reshape(-1, *(1,) * (3 - axis))


def _bilinear(case: Case) -> Array:
    sides, source = _sides(case), case.operands[0]
    single_input.require_reals(case)
    if source.type not in ("float32", *axes.QUANTISED):
        raise Unsupported(f"no reference for RESIZE_BILINEAR of {source.type}")
    values = numerics.real(source)
    for axis, side in enumerate(sides, 1):
        places = side.places()
        before, after = (values.take(side.inside(f(places)), axis) for f in (np.floor, np.ceil))
        share = _along(places % 1, axis)
        values = before * (1 - share) + after * share
    return numerics.stored(values, source)


def _largest_nearby(values: Array, sides: list[Side]) -> Array:
    """Over the pixels that a kernel may read, if only with a tiny weight or none."""
    for axis, side in enumerate(sides, 1):
        near = [side.inside(np.rint(side.places()) + step) for step in (-1, 0, 1)]
        values = np.max([values.take(pixels, axis) for pixels in near], 0)
    return values


def _bilinear_tolerance(case: Case) -> Tolerance:
    """A float32 place is a few epsilons of itself off."""
    source, sides = case.operands[0], _sides(case)
    magnitudes = np.nan_to_num(abs(source.data.astype(np.float64)), posinf=0)
    distances = sum(_along(abs(side.places()), axis) for axis, side in enumerate(sides, 1))
    relative = ARM_FLOAT32.relative + 4 * 2.0**-23 * distances
    return Tolerance(bool(source.quantisation) + relative * _largest_nearby(magnitudes, sides))


def _beside_infinity(case: Case) -> Array | None:
    """Zero times infinity is NaN, so it matters which pixels a kernel reads."""
    endless = ~np.isfinite(case.operands[0].data)
    return _largest_nearby(endless, _sides(case)) if endless.any() else None


def _nearest(case: Case) -> Array:
    rows, columns = (side.nearest(side.places()) for side in _sides(case))
    return np.asarray(case.operands[0].data.take(rows, 1).take(columns, 2))


def _rounded_across(case: Case) -> Array:
    """Where TensorFlow's float32 place falls just short of a border that the true one is on."""
    rows, columns = (s.nearest(s.places()) != s.nearest(s.rounded_places()) for s in _sides(case))
    return np.asarray(_along(rows, 1) | _along(columns, 2))


def _smaller_sizes(case: Case) -> Iterator[Case]:
    """The image and its new size together, as a fault may need their ratio."""
    source, size = case.operands
    for axis, new in enumerate(size.data.tolist()):
        old = source.data.shape[axis + 1]
        for length in movement.shorter(old):
            sizes = np.where(np.arange(2) == axis, max(new * length // old, 1), size.data)
            part = movement.part(source, axis + 1, range(length))
            yield replace(case, inputs=[part, movement.with_values(size, sizes)])


def _resize(
    name: str, reference: Callable[[Case], Array], accuracy: Accuracy, mode: str
) -> Operator:
    def draft(point: Point, draw: Draw) -> Case:
        point = _LAYERS.applied(point)
        image = windows.extents(point["image"])
        data = movement.drawn(point, draw, (point["batch"], *image, point["channels"]))
        size = draw.parameter(_NEW_SIZES[point["to"]](*image))
        return Case(name, [data, size], [data], grid_options(point["grid"]))

    def version(case: Case) -> int:
        if mode == "nearest" and case.operands[0].data.dtype == np.int16:
            return 4
        newer = OPTIONS if mode == "nearest" else (CENTRES,)
        return 3 if any(map(case.options.get, newer)) else by_type(int8=2)(case)

    return Operator(
        name=name,
        operands=(2, 2),
        options_table=f"{name.title().replace('_', '')}Options",
        version=version,
        reference=reference,
        accuracy=accuracy,
        axes=_LAYERS.beside(
            axes.types("float32", *axes.QUANTISED),
            axes.values("limits"),
            windows.BATCH,
            Axis("image", ("3x4", "1x1", "1x5", "14x9")),
            windows.CHANNELS,
            Axis("to", tuple(_NEW_SIZES)),
            Axis("grid", (NEITHER, *OPTIONS)),
            axes.PARAMETERS,
            axes.INVOKES,
            movement.CONSTANT,
        ),
        draft=draft,
        shrink=_smaller_sizes,
        onnx=onnx_resizes.mappings(mode),
    )


OPERATORS = (
    _resize(
        "RESIZE_BILINEAR",
        _bilinear,
        Accuracy(
            "for each element, 100 epsilons of the largest pixel nearby, and 4 more for each "
            "pixel from the corner, as its place is a float32; and one step",
            _bilinear_tolerance,
            _beside_infinity,
        ),
        "linear",
    ),
    _resize(
        "RESIZE_NEAREST_NEIGHBOR",
        _nearest,
        Accuracy(
            "bit-exact, except where a float32 scale puts a pixel across a border",
            lambda case: None,
            _rounded_across,
        ),
        "nearest",
    ),
)
