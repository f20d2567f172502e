"""How many pixels a photo's field of view spans, which decides how far the photo may be shrunk."""

from __future__ import annotations

import numpy as np

from .raster import Pixels

GRID = 64
LEAST_FIELD_PX = 128  # anything narrower is a mark on the photo, not its field of view


def field_size_px(pixels: Pixels, size: tuple[int, int]) -> float | None:
    """Estimates the field's width from a coarse grid of samples. `size` is the photo's before shrinking."""
    rows, columns = (np.linspace(0, side - 1, GRID).astype(np.intp) for side in pixels.shape[:2])
    samples = np.moveaxis(pixels[rows[:, None], columns], -1, 0).astype(np.int16, order="C")
    corners = samples[:, :: GRID - 1, :: GRID - 1].reshape(3, 4)
    surround = np.sort(corners)[:, 1, None, None]  # a date or a logo may cover a corner
    in_field = (samples.max(0) > 16) & (np.abs(samples - surround).max(0) > 8)
    # The longest row and column, and not the bounding box, which burned-in text would stretch.
    spans_px = (np.max(in_field.sum(1)) * size[0] / GRID, np.max(in_field.sum(0)) * size[1] / GRID)
    return float(max(spans_px)) if min(spans_px) >= LEAST_FIELD_PX else None
