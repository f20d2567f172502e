"""A conjunctiva's vessels, found from the pixels, and stand-ins for an ophthalmologist's sub-questions."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ..graphs.steps.conjunctiva import LIT_LEVEL
from .augment import add_noise
from .squares import Pixels

SIGNS = ("vessel_density", "vessel_contrast", "vessel_redness", "tissue_redness")
VESSEL_DARKNESS = 0.04  # as a share of the surrounding tissue's green level


def measure_signs(pixels: Pixels) -> list[float]:
    """A number for each of SIGNS."""
    tissue, darkness = _tissue_and_darkness(pixels)
    redness = pixels[..., 0] / (pixels.sum(2) + 1.0)

    def mean(values: NDArray, where: NDArray) -> float:
        return float((values * where).sum() / (where.sum() + 1e-6))

    vessels = darkness > VESSEL_DARKNESS
    return [
        mean(vessels, tissue),
        mean(darkness, darkness),
        mean(redness, darkness),
        mean(redness, tissue & ~vessels),
    ]


def noise_outside_vessels(random: Generator, pixels: Pixels, sigma: float) -> Pixels:
    """The paper's augmentation, which leaves the vessels as the one thing to rely on."""
    tissue, darkness = _tissue_and_darkness(pixels)
    return np.where(
        (tissue & (darkness <= VESSEL_DARKNESS))[..., None], add_noise(random, pixels, sigma), pixels
    )


def _tissue_and_darkness(pixels: Pixels) -> tuple[NDArray[np.bool_], NDArray[np.float32]]:
    reach = len(pixels) // 32 * 2 + 1
    tissue = cv2.erode((pixels.max(2) > LIT_LEVEL).view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    green = cv2.GaussianBlur(pixels[..., 1], (0, 0), 0.7)
    ground = cv2.morphologyEx(green, cv2.MORPH_CLOSE, np.ones((reach, reach), np.uint8)).astype(np.float32)
    return tissue, (ground - green) / (ground + 8) * tissue
