"""A sample with the reference's answer and the backend's drawn on it, for --pictures."""

import base64
import colorsys
import io
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from delegate.case import Array, Shape

if TYPE_CHECKING:
    from PIL.Image import Image

_SIDE, _GAP = 320, 8


class Found(NamedTuple):
    """An object. Its box is top, left, bottom and right, as shares of the picture."""

    kind: int
    label: str
    score: float
    box: Array


def is_picture(shape: Shape) -> bool:
    return len(shape) == 4 and shape[-1] in (1, 3, 4)


def side_by_side(fed: Sequence[Array], answers: Sequence[Array | Sequence[Found]]) -> str:
    """A PNG in base 64. An answer is a list of objects, or a class for each pixel."""
    from PIL import Image

    given = next((each[0] for each in fed if is_picture(each.shape)), np.zeros((1, 1, 1)))
    # How it was scaled is not always known, so it gets the full range of greys.
    pixels = np.nan_to_num(given[..., :3].astype(np.float64))
    pixels = np.uint8(255 * (pixels - pixels.min()) / (np.ptp(pixels) or 1))
    size = _SIDE, min(2 * _SIDE, max(1, _SIDE * given.shape[0] // given.shape[1]))
    picture = Image.fromarray(np.broadcast_to(pixels, (*given.shape[:2], 3))).resize(size)
    both = Image.new("RGB", (2 * _SIDE + _GAP, size[1]), "white")
    for place, answer in enumerate(answers):
        both.paste(_marked(picture.copy(), answer), (place * (_SIDE + _GAP), 0))
    both.save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


def _marked(picture: "Image", answer: Array | Sequence[Found]) -> "Image":
    from PIL import Image, ImageDraw

    if isinstance(answer, np.ndarray):
        colours = np.array(list(map(_colour, range(256))), np.uint8)[(answer % 256).astype(int)]
        classes = Image.fromarray(colours).resize(picture.size, Image.Resampling.NEAREST)
        return Image.blend(picture, classes, 0.6)
    pen = ImageDraw.Draw(picture)
    for each in answer:
        (top, left), (bottom, right) = np.sort(each.box.clip(0, 1).reshape(2, 2), 0) * [
            picture.height,
            picture.width,
        ]
        pen.rectangle((left, top, right, bottom), outline=_colour(each.kind), width=2)
        text = f"{each.label} {each.score:.2f}"
        pen.text((left + 4, top + 3), text, "white", stroke_width=1, stroke_fill="black")
    return picture


def _colour(kind: int) -> tuple[int, ...]:
    """Neighbouring classes get hues that are far apart."""
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(kind * 0.382 % 1, 0.85, 1))
