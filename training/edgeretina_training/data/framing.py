"""Where a simulated photo's field of view lies: aiming the camera, and cutting the field out again."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from .augment import another_mask, apply_warp, log_uniform, random_warp
from .squares import Pixels

CANVAS_PX = 384
# Lengths below are shares of a 45-degree field's width.
DISC_RADIUS = 0.075
# The disc's and the fovea's distances inside the rim. Over the first they are in view; under the second, not.
IN_VIEW_MARGIN = np.array([0.02, 0.1])
OUT_OF_VIEW_MARGIN = np.array([-0.01, 0.05])


@dataclass(frozen=True)
class Frame:
    pixels: Pixels
    points: NDArray  # (2, 2) disc and fovea as shares of the square; NaN where unknown or out of view
    out_of_view: NDArray  # (2,) 1, 0, or NaN where unknown or borderline
    zoom: float
    whole: bool  # False if the new aim left an empty part that could pass for a hidden one


def as_shot(random: Generator, pixels: Pixels, points: NDArray) -> Frame:
    """The photo with its own camera's rim, perhaps mirrored."""
    warp = random_warp(random, np.full(2, (len(pixels) - 1) / 2), CANVAS_PX / len(pixels), CANVAS_PX, 0)
    points = _move(points, warp, len(pixels))
    in_view = 0.5 - np.linalg.norm(points - 0.5, axis=1) > IN_VIEW_MARGIN
    return Frame(apply_warp(pixels, warp, CANVAS_PX), points, np.where(in_view, 0, np.nan), 1.0, True)


def aim_again(random: Generator, pixels: Pixels, points: NDArray, narrow: bool) -> Frame:
    """The photo turned, zoomed and shifted, behind another camera's mask."""
    size = len(pixels)
    zoom = log_uniform(random, 1.15, 3) if narrow else random.uniform(0.98, 1.15)
    angle, reach = random.uniform(0, 2 * np.pi), abs(0.5 - 0.5 / zoom) + 0.06 * narrow
    centre = 0.5 + reach * random.random() ** 0.4 * np.array([np.cos(angle), np.sin(angle)])
    turn = float(random.choice([20, 180], p=[0.7, 0.3]))
    warp = random_warp(random, centre * size - 0.5, zoom * CANVAS_PX / size, CANVAS_PX, turn)
    canvas, points = apply_warp(pixels, warp, CANVAS_PX), _move(points, warp, size)

    half_height = random.choice([0.5, random.uniform(0.33, 0.5)], p=[0.65, 0.35])
    radius = random.choice([0.5, random.uniform(0.5, 0.72)], p=[0.7, 0.3])
    mask = cv2.circle(
        np.zeros(canvas.shape[:2], np.uint8), (CANVAS_PX // 2,) * 2, int(radius * CANVAS_PX), (255,), -1
    )
    bar = int((0.5 - half_height) * CANVAS_PX)
    mask[:bar] = mask[CANVAS_PX - bar :] = 0
    canvas = np.asarray(cv2.bitwise_and(canvas, canvas, mask=mask), np.uint8)
    lit = cv2.countNonZero(field_mask(canvas))
    whole = lit > 0.86 * min(cv2.countNonZero(mask), np.pi / 4 * CANVAS_PX**2)
    if random.random() < 0.02:
        canvas[mask == 0] = 255
        canvas[:bar] = canvas[CANVAS_PX - bar :] = 0

    offsets = np.abs(points - 0.5)
    margins = (
        np.minimum(radius - np.linalg.norm(offsets, axis=1), ([0.5, half_height] - offsets).min(1)) / zoom
    )
    return Frame(
        another_mask(random, canvas, max_clip=0),
        np.where(margins[:, None] > 0, points, np.nan),
        np.select([margins > IN_VIEW_MARGIN, margins < OUT_OF_VIEW_MARGIN], [0, 1], np.nan),
        zoom,
        whole,
    )


def widen(pixels: Pixels, points: NDArray, strength: float) -> tuple[Pixels, NDArray]:
    """Imitate a wider lens. The rim stays, and the middle shrinks `strength / tanh(strength)` times."""
    size = len(pixels)
    steps = (np.arange(size, dtype=np.float32) + 0.5) / size - 0.5
    x, y = np.meshgrid(steps, steps)
    radius = 2 * np.sqrt(x * x + y * y) + 1e-6
    source = np.where(radius < 1, np.tanh(strength * radius) / float(np.tanh(strength)), radius)
    scale = source / radius * size
    warped = cv2.remap(pixels, x * scale + (size - 1) / 2, y * scale + (size - 1) / 2, cv2.INTER_LINEAR)
    before = (2 * np.linalg.norm(points - 0.5, axis=1, keepdims=True)).clip(1e-6, 1)
    after = np.arctanh(before * np.tanh(strength)) / strength
    return np.asarray(warped, np.uint8), 0.5 + (points - 0.5) * after / before


def cut_out_field(pixels: Pixels, points: NDArray, size: int) -> tuple[Pixels, NDArray]:
    """Fit the lit part to a square, as `graphs.field.prepare` does, but more roughly and far faster."""
    cells = cv2.resize(pixels, (96, 96), interpolation=cv2.INTER_NEAREST_EXACT)
    brightness = cv2.morphologyEx(np.maximum.reduce(cv2.split(cells)), cv2.MORPH_OPEN, np.ones((5, 5)))
    levels = brightness.astype(np.float32)
    lit = levels > max(4.0, float(0.09 * (levels**2).sum() / (levels.sum() + 1)))
    left, top, width, height = cv2.boundingRect(lit.astype(np.uint8)) if lit.any() else (0, 0, 96, 96)
    low, high = np.array([[left, top], [left + width, top + height]]) * pixels.shape[1::-1] // 96
    side = (high - low).max()
    square = np.zeros((side, side, 3), np.uint8)
    (x, y), crop = (side - (high - low)) // 2, pixels[low[1] : high[1], low[0] : high[0]]
    square[y : y + crop.shape[0], x : x + crop.shape[1]] = crop
    method = cv2.INTER_AREA if side > size else cv2.INTER_LINEAR
    moved = (points * pixels.shape[1::-1] - low + (x, y)) / side
    return np.asarray(cv2.resize(square, (size, size), interpolation=method), np.uint8), moved


def field_mask(pixels: Pixels) -> Pixels:
    """(S, S): 255 on the field, 0 on its black surround."""
    return np.asarray(cv2.threshold(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), 4, 255, cv2.THRESH_BINARY)[1])


def keep_surround(spoiled: Pixels, pixels: Pixels) -> Pixels:
    """Restores the black surround. The camera's mask lies behind the optics, so no fault blurs it."""
    return np.asarray(cv2.bitwise_and(spoiled, spoiled, mask=field_mask(pixels)), np.uint8)


def _move(points: NDArray, warp: NDArray, size: int) -> NDArray:
    return ((points * size - 0.5) @ warp[:, :2].T + warp[:, 2] + 0.5) / CANVAS_PX
