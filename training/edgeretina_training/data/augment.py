"""Changes to one picture at a time, for the tasks whose examples are drawn on the CPU."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from .squares import Pixels

Warp = NDArray[np.float64]  # 2 x 3, from source pixels to output pixels


def random_warp(
    random: Generator, centre: NDArray[np.floating], zoom: float, size: int, max_turn_deg: float = 180
) -> Warp:
    """Turn, perhaps mirror, and zoom about `centre`, which lands in the middle of a `size` square."""
    angle = np.radians(random.uniform(-max_turn_deg, max_turn_deg))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = zoom * turn * [random.choice([-1, 1]), 1]
    return np.column_stack([linear, (size - 1) / 2 - linear @ centre])


def apply_warp(
    image: NDArray, warp: Warp, size: int, method: int = cv2.INTER_LINEAR, fill: int = 0
) -> NDArray:
    return cv2.warpAffine(image, warp, (size, size), flags=method, borderValue=(fill,) * 4)


def log_uniform(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def recolour(random: Generator, pixels: Pixels, strength: float) -> Pixels:
    def spread(widths: list[float]) -> NDArray[np.float64]:
        return np.exp(strength * random.uniform(-1, 1, len(widths)) * widths)

    gamma = spread([0.25]) * spread([0.08, 0.08, 0.12])
    gain = spread([0.3]) * spread([0.1, 0.15, 0.4])
    curves = (110 * gain * (np.arange(256)[:, None] / 110) ** gamma).clip(0, 255).round().astype(np.uint8)
    saturation = spread([0.25])[0]
    mixing = saturation * np.eye(3) + (1 - saturation) / 3
    return np.asarray(cv2.transform(cv2.LUT(pixels, curves[None]), mixing), np.uint8)


def blur(pixels: Pixels, sigma_px: float) -> Pixels:
    return np.asarray(cv2.GaussianBlur(pixels, (0, 0), sigma_px), np.uint8)


def add_noise(random: Generator, pixels: Pixels, sigma: float) -> Pixels:
    # One small tile repeated: drawing a number for every pixel would cost more than the network's step.
    tile = (random.standard_normal((61, 67, 3), np.float32) * sigma).round().astype(np.int8)
    height, width = pixels.shape[:2]
    noise = np.tile(tile, (height // 61 + 1, width // 67 + 1, 1))[:height, :width]
    return np.asarray(cv2.add(pixels, noise, dtype=cv2.CV_8U), np.uint8)


def another_mask(random: Generator, pixels: Pixels, max_clip: float = 0.15) -> Pixels:
    """Draw, in place, a field clipped top and bottom, the orientation notch, and a burned-in date."""
    size = len(pixels)
    if random.random() < 0.3:
        angle = random.uniform(0, 2 * np.pi)
        x, y = (size / 2 * (1 + np.array([np.cos(angle), np.sin(angle)]))).astype(int).tolist()
        colour = pixels[(y * 7 + size // 2) // 8, (x * 7 + size // 2) // 8].tolist()
        cv2.circle(pixels, (x, y), size // 40, colour, -1)
    clip = int(size * random.uniform(0, max_clip)) if random.random() < 0.4 else 0
    pixels[:clip] = pixels[size - clip :] = 0
    if random.random() < 0.15:
        digits = "".join(random.choice(list("0123456789-:/ "), 10))
        x, y = random.choice([-0.02, 0.75]) * size, random.choice([clip + 0.04 * size, 0.98 * size - clip])
        scale = size / 1000 * random.uniform(0.7, 1.5)
        cv2.putText(
            pixels, digits, (int(x), int(y)), cv2.FONT_HERSHEY_SIMPLEX, scale, (255,) * 3, 1, cv2.LINE_AA
        )
    return pixels
