"""Ways to lose fine detail. Each takes the sigma, in pixels, of the Gaussian that loses about as much."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from .augment import blur
from .squares import Pixels

_FINER = 5  # kernels are drawn this many times larger and then shrunk, to antialias their edges


def gaussian(random: Generator, pixels: Pixels, sigma_px: float) -> Pixels:
    return blur(pixels, sigma_px)


def round_aperture(random: Generator, pixels: Pixels, sigma_px: float) -> Pixels:
    """True defocus spreads each point over a disc, whose radius is twice its sigma."""
    kernel = _blank_kernel(2 * sigma_px)
    cv2.circle(kernel, (len(kernel) // 2,) * 2, round(2 * sigma_px * _FINER), (1,), -1)
    return _convolve(pixels, kernel)


def motion(random: Generator, pixels: Pixels, sigma_px: float) -> Pixels:
    """A straight or bent streak. It spares the detail that runs along it, so it is made longer."""
    reach = 2.6 * sigma_px
    kernel = _blank_kernel(reach)
    angles = random.uniform(0, np.pi) + np.array([0, np.pi + random.normal(0, 0.4)])
    one, other = reach * _FINER * np.column_stack([np.cos(angles), np.sin(angles)])
    path = np.array([one, (0, 0), other]).round().astype(np.int32) + len(kernel) // 2
    cv2.polylines(kernel, [path], False, (1,), 2)
    return _convolve(pixels, kernel)


def downscale(random: Generator, pixels: Pixels, sigma_px: float) -> Pixels:
    """A small copy, enlarged again."""
    side = min(round(len(pixels) * 0.45 / sigma_px), len(pixels))
    small = cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)
    method = int(random.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC]))
    return np.asarray(cv2.resize(small, pixels.shape[:2], interpolation=method), np.uint8)


BLURS = (gaussian, gaussian, gaussian, round_aperture, round_aperture, motion, motion, downscale)


def _blank_kernel(reach_px: float) -> NDArray[np.float32]:
    return np.zeros(((2 * round(reach_px) + 1) * _FINER,) * 2, np.float32)


def _convolve(pixels: Pixels, fine_kernel: NDArray[np.float32]) -> Pixels:
    side = len(fine_kernel) // _FINER
    kernel = fine_kernel.reshape(side, _FINER, side, _FINER).sum((1, 3))
    return np.asarray(cv2.filter2D(pixels, -1, kernel / kernel.sum()), np.uint8)
