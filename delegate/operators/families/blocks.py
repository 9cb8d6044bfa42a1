"""Operators that move blocks of an NHWC image into its depth or its batch, and back."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from delegate import limits
from delegate.case import Array, Case, Shape
from delegate.errors import InvalidCase, Unsupported, require
from delegate.operators.accuracy import BIT_EXACT
from delegate.operators.entry import Operator, by_type
from delegate.operators.onnx.lowering import Lowered, OnnxMapping, OnnxNode
from delegate.operators.shared import axes, movement
from delegate.operators.shared.axes import Axis, Point
from delegate.operators.shared.draw import Draw
from delegate.operators.shared.movement import Margins

# The image's height and width, in blocks. An image of rank 3 has only the first.
_GRIDS = {"2x3": (2, 3), "1x1": (1, 1), "4x1": (4, 1), "3x5": (3, 5)}
_BLOCKS = {"2x2": (2, 2), "1x1": (1, 1), "2x3": (2, 3), "3x1": (3, 1), "2": (2,), "3": (3,)}
_MARGINS = {
    "none": [(0, 0), (0, 0)],
    "before": [(1, 0), (1, 0)],
    "after": [(0, 1), (0, 1)],
    "mixed": [(1, 2), (3, 0)],
}
_IMAGE_AXES = (Axis("batch", (1, 2, 3)), Axis("grid", tuple(_GRIDS)), axes.sizes())


def _image(case: Case) -> tuple[Array, int]:
    data, block = movement.source(case), movement.option(case, "block_size")
    require(data.ndim == 4, f"an image has rank 4, not {data.ndim}")
    require(block > 0, f"block_size must be positive, not {block}")
    return data, block


def _divided(extent: int, block: int, name: str) -> int:
    if extent % block:
        raise InvalidCase(f"a {name} of {extent} is no multiple of {block}")
    return extent // block


def _depth_to_space(case: Case) -> Array:
    data, block = _image(case)
    batch, height, width, depth = data.shape
    depth = _divided(depth, block * block, "depth")
    shape = (batch, height * block, width * block, depth)
    limits.check_tensor(shape, data.itemsize)
    return data.reshape(batch, height, width, block, block, depth).swapaxes(2, 3).reshape(shape)


def _space_to_depth(case: Case) -> Array:
    data, block = _image(case)
    batch, height, width, depth = data.shape
    height, width = _divided(height, block, "height"), _divided(width, block, "width")
    shape = (batch, height, width, block * block * depth)
    limits.check_tensor(shape, data.itemsize)
    return data.reshape(batch, height, block, width, block, depth).swapaxes(2, 3).reshape(shape)


def _depth_draft(name: str) -> Callable[[Point, Draw], Case]:
    def draft(point: Point, draw: Draw) -> Case:
        (height, width), block = _GRIDS[point["grid"]], point["block"]
        if name == "DEPTH_TO_SPACE":
            shape = (point["batch"], height, width, block * block * point["size"])
        else:
            shape = (point["batch"], height * block, width * block, point["size"])
        data = movement.drawn(point, draw, shape)
        return Case(name, [data], [data], {"block_size": block})

    return draft


def _refuse_layout(node: OnnxNode) -> Lowered:
    raise Unsupported("ONNX's images are NCHW, and TFLite moves blocks only in NHWC")


def _blocks(case: Case, name: str) -> tuple[Array, list[int], Margins]:
    """The data, the block's shape, and the paddings or crops."""
    data, block = movement.source(case), movement.vector(case.operands[1], "the block's shape")
    require(data.ndim == len(block) + 2 > 2, f"a block of shape {block} at rank {data.ndim}")
    require(min(block) > 0, f"the block's shape must be positive: {block}")
    return data, block, movement.margins(case.operands[2], name, len(block))


def _space_to_batch(case: Case) -> Array:
    data, block, margins = _blocks(case, "paddings")
    data = movement.padded(data, [(0, 0), *margins, (0, 0)], movement.zero(case.operands[0]))
    batch, *space, depth = data.shape
    grid = [_divided(n, side, "padded extent") for n, side in zip(space, block, strict=True)]
    shape = (batch * math.prod(block), *grid, depth)
    limits.check_tensor(shape, data.itemsize)
    data = data.reshape(batch, *[n for pair in zip(grid, block, strict=True) for n in pair], depth)
    last = data.ndim - 1
    return data.transpose(*range(2, last, 2), 0, *range(1, last, 2), last).reshape(shape)


def _batch_to_space(case: Case) -> Array:
    data, block, crops = _blocks(case, "crops")
    batch, *grid, depth = data.shape
    batch, count = _divided(batch, math.prod(block), "batch"), len(block)
    space = [cells * side for cells, side in zip(grid, block, strict=True)]
    limits.check_tensor((batch, *space, depth), data.itemsize)
    kept = [slice(before, n - after) for n, (before, after) in zip(space, crops, strict=True)]
    require(all(span.start <= span.stop for span in kept), f"crops {crops} exceed {space}")
    order = [axis for index in range(count) for axis in (count + 1 + index, index)]
    data = data.reshape(*block, batch, *grid, depth).transpose(count, *order, -1)
    return data.reshape(batch, *space, depth)[(slice(None), *kept)].copy()


def _geometry(point: Point) -> tuple[Shape, Margins, Shape, Shape]:
    """The block, the margins, the grid, and the image without its margins."""
    block = _BLOCKS[point["block"]]
    margins, grid = _MARGINS[point["margins"]][: len(block)], _GRIDS[point["grid"]][: len(block)]
    sides = zip(grid, block, margins, strict=True)
    return block, margins, grid, tuple(cells * side - sum(pair) for cells, side, pair in sides)


def _batch_draft(name: str) -> Callable[[Point, Draw], Case]:
    def draft(point: Point, draw: Draw) -> Case:
        block, margins, grid, space = _geometry(point)
        if name == "BATCH_TO_SPACE_ND":
            shape = (point["batch"] * math.prod(block), *grid, point["size"])
        else:
            shape = (point["batch"], *space, point["size"])
        data = movement.drawn(point, draw, shape)
        return Case(name, [data, draw.parameter(block), draw.parameter(margins)], [data])

    return draft


def _batch_version(case: Case) -> int:
    return max(1 if case.operands[0].data.ndim == 4 else 3, by_type(int16=4, int8=2)(case))


def _smaller_images(case: Case) -> Iterator[Case]:
    """Extents have to stay multiples of the block, so every shorter one is worth a try."""
    data, *parameters = case.operands
    if parameters and parameters[1].data.any():
        plain = movement.with_values(parameters[1], parameters[1].data * 0)
        yield replace(case, inputs=[data, parameters[0], plain])
    for axis, extent in enumerate(data.data.shape):
        for length in range(1, min(extent, 17)):
            yield replace(case, inputs=[movement.part(data, axis, range(length)), *parameters])


def _by_depth(name: str, reference: Callable[[Case], Array]) -> Operator:
    spelled = name.title().replace("_", "")
    return Operator(
        name=name,
        operands=(1, 1),
        options_table=f"{spelled}Options",
        version=by_type(int8=2),
        reference=reference,
        accuracy=BIT_EXACT,
        axes=(
            *movement.data_axes(without=("qint16", "bool", "float16")),
            *_IMAGE_AXES,
            Axis("block", (2, 1, 3, 4)),
            movement.CONSTANT,
        ),
        draft=_depth_draft(name),
        shrink=_smaller_images,
        onnx=[OnnxMapping(spelled, _refuse_layout)],
    )


def _by_batch(name: str, table: str, reference: Callable[[Case], Array]) -> Operator:
    return Operator(
        name=name,
        operands=(3, 3),
        options_table=table,
        version=_batch_version,
        reference=reference,
        accuracy=BIT_EXACT,
        axes=(
            *movement.data_axes(),
            *_IMAGE_AXES,
            Axis("block", tuple(_BLOCKS)),
            Axis("margins", tuple(_MARGINS), lambda point: min(_geometry(point)[-1]) > 0),
            axes.PARAMETERS,
            movement.CONSTANT,
        ),
        draft=_batch_draft(name),
        shrink=_smaller_images,
    )


OPERATORS = (
    _by_depth("DEPTH_TO_SPACE", _depth_to_space),
    _by_depth("SPACE_TO_DEPTH", _space_to_depth),
    _by_batch("BATCH_TO_SPACE_ND", "BatchToSpaceNDOptions", _batch_to_space),
    _by_batch("SPACE_TO_BATCH_ND", "SpaceToBatchNDOptions", _space_to_batch),
)
