"""What a coarse grid of samples tells: its field's size, and colours that cannot be screened."""

from __future__ import annotations

import numpy as np

from ..errors import PhotoError
from .raster import Pixels

GRID = 64
# Far below the size at which a photo can be cleared, so anything smaller is safe to screen in any colour.
LEAST_FIELD_PX = 128


class Glance:
    def __init__(self, pixels: Pixels, size: tuple[int, int]) -> None:
        """`size` is the width and height before any shrinking."""
        rows, columns = (np.linspace(0, side - 1, GRID).astype(np.intp) for side in pixels.shape[:2])
        samples = np.moveaxis(pixels[rows[:, None], columns], -1, 0).astype(np.int16, order="C")
        corners = samples[:, :: GRID - 1, :: GRID - 1].reshape(3, 4)
        surround = np.sort(corners)[:, 1, None, None]  # a date or a logo may cover a corner
        in_field = (samples.max(0) > 16) & (np.abs(samples - surround).max(0) > 8)
        # The longest row and column, and not the bounding box, which burned-in text would stretch.
        spans_px = (np.max(in_field.sum(1)) * size[0] / GRID, np.max(in_field.sum(0)) * size[1] / GRID)

        self.field_px = float(max(spans_px))
        self.has_field = bool(min(spans_px) >= LEAST_FIELD_PX)
        self._colours = samples[:, in_field]
        self._has_surround = bool((np.abs(corners - np.min(surround)).max(0) <= 16).sum() >= 3)

    def refuse_wrong_colours(self) -> None:
        """The networks know only colour photos, and would still score these.

        In 5,623 public training photos, no share below is ever over 0.34.
        """
        red, green, blue = self._colours
        if (np.ptp(self._colours, axis=0) <= 3).mean() > 0.9:
            raise PhotoError(
                "is grey, as a red-free photo, an angiogram or an OCT scan is. Give a colour fundus photo."
            )
        if ((4 * red < green) & (blue <= green)).mean() > 0.9:
            raise PhotoError("has no red, so it looks like a red-free photo. Give a colour fundus photo.")
        if self._has_surround and ((4 * blue > 5 * red) & (blue > green)).mean() > 0.7:
            raise PhotoError(
                "is blue where a retina is red, so its channels look like BGR, as OpenCV orders them. "
                "Give RGB: for an array, `array[..., ::-1]`."
            )
