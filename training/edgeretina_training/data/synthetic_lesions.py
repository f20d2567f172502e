"""Adds synthetic lesions to healthy photos, because image-level labels teach small lesions slowly."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from .augment import log_uniform
from .squares import Pixels

# What each kind does to red, green and blue at full strength, and its radius as a share of the field.
BLOOD, LIPID = np.array([-0.4, -1.0, -0.7]), np.array([0.45, 1.0, 0.35])
MICROANEURYSM, HAEMORRHAGE, EXUDATE = (0.0018, 0.0035), (0.004, 0.013), (0.0016, 0.005)


def draw_lesions(random: Generator, pixels: Pixels, referable: bool) -> Pixels:
    """Microaneurysms alone are grade 1. Haemorrhages, perhaps with exudates, make it referable."""
    pixels = pixels.copy()
    depth = _vessel_contrast(pixels)
    for _ in range(int(log_uniform(random, 3, 12))):
        _blot(random, pixels, _place(random), MICROANEURYSM, BLOOD * depth * random.uniform(0.7, 1.4))
    if not referable:
        return pixels
    for _ in range(int(log_uniform(random, 1, 8))):
        _blot(random, pixels, _place(random), HAEMORRHAGE, BLOOD * depth * random.uniform(0.6, 1.3))
    for _ in range(random.integers(0, 3)):
        centre = _place(random)
        for _ in range(int(log_uniform(random, 2, 14))):
            tint = LIPID * depth * random.uniform(0.8, 2.2)
            _blot(random, pixels, centre + random.normal(0, 0.018, 2), EXUDATE, tint)
    return pixels


def _vessel_contrast(pixels: Pixels) -> float:
    """How much darker the vessels are than the retina, so that a hazy eye gets hazy lesions."""
    quarter = len(pixels) // 4
    green = pixels[quarter:-quarter, quarter:-quarter, 1].astype(np.float32) + 1
    darkening = 1 - green / cv2.blur(green, (quarter // 6 + 1,) * 2)
    return float(np.clip(1.2 * np.quantile(darkening[::2, ::2], 0.99), 0.06, 0.4))


def _place(random: Generator) -> NDArray[np.float64]:
    angle = random.uniform(0, 2 * np.pi)
    return 0.5 + 0.38 * random.random() ** 0.6 * np.array([np.cos(angle), np.sin(angle)])


def _blot(
    random: Generator, pixels: Pixels, place: NDArray[np.float64], radii: tuple[float, float], tint: NDArray
) -> None:
    """Draws, in place, a soft, ragged spot made of three overlapping ones."""
    size = len(pixels)
    radius, centre = size * log_uniform(random, *radii), place * size
    low = np.maximum(centre - 3 * radius - 1, 0).astype(int)
    high = np.minimum(centre + 3 * radius + 2, size).astype(int)
    grid = np.mgrid[low[0] : high[0], low[1] : high[1]][..., None]
    parts = centre[:, None] + random.normal(0, 0.4 * radius, (2, 3))
    distances = ((grid - parts[:, None, None]) ** 2).sum(0) / (radius * random.uniform(0.7, 1.1, 3)) ** 2
    cover = np.tanh(0.7 * np.exp(-distances).sum(-1))[..., None]
    window = pixels[low[0] : high[0], low[1] : high[1]]
    window[:] = (window * (1 + cover * tint * random.uniform(0.8, 1.2, 3))).clip(0, 255).round()
