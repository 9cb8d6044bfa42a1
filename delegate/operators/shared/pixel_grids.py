"""Where each pixel of a resized image lies in the original.

Pixel i lies at i * old / new; with `align_corners`, at i * (old - 1) / (new - 1); and with
`half_pixel_centers`, at (i + 1/2) * old / new - 1/2.
"""

from typing import NamedTuple

import numpy as np

from delegate.case import Array

CORNERS, CENTRES = OPTIONS = ("align_corners", "half_pixel_centers")
NEITHER = "neither"


def grid_options(grid: str) -> dict[str, bool]:
    return {} if grid == NEITHER else {grid: True}


class Side(NamedTuple):
    """The height or the width."""

    old: int
    new: int
    grid: str

    @property
    def ratio(self) -> tuple[int, int]:
        if self.grid == CORNERS and self.new > 1:
            return self.old - 1, self.new - 1
        return self.old, self.new

    def places(self) -> Array:
        """Where each output pixel lies. One division, so that wholes and halves are exact."""
        (old, new), centred = self.ratio, self.grid == CENTRES
        return np.asarray(((2 * np.arange(self.new) + centred) * old - centred * new) / (2 * new))

    def nearest(self, places: Array) -> Array:
        """With neither option, TensorFlow takes the pixel before the place, not the nearest."""
        return self.inside(np.floor(places + (0 if self.grid == NEITHER else 0.5)))

    def rounded_places(self) -> Array:
        """As TensorFlow computes them, from a float32 scale."""
        half = 0.5 * (self.grid == CENTRES)
        scale = np.float32(self.ratio[0] / self.ratio[1])
        return ((np.arange(self.new) + half).astype(np.float32) * scale).astype(np.float64) - half

    def inside(self, pixels: Array) -> Array:
        return np.asarray(pixels.clip(0, self.old - 1).astype(np.intp))
