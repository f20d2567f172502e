"""Photos spoiled on purpose. A severe fault leaves a photo ungradable; a mild one does not."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from .augment import add_noise, blur, log_uniform
from .squares import Pixels

FAINT_LEVELS = 1.1  # about one in twenty gradable EyePACS training photos has less


def defocus(random: Generator, pixels: Pixels, severe: bool) -> Pixels:
    sigma = len(pixels) * (log_uniform(random, 0.008, 0.03) if severe else random.uniform(0.001, 0.0025))
    return _keep_surround(blur(pixels, sigma), pixels)


def haze(random: Generator, pixels: Pixels, severe: bool) -> Pixels:
    veil = _mix(_smooth(pixels), np.full(3, random.uniform(60, 170)), np.float32(random.uniform(0, 0.5)))
    share = np.float32(random.uniform(0.8, 0.96) if severe else random.uniform(0, 0.35))
    return _keep_surround(_mix(blur(pixels, len(pixels) * 0.004) if severe else pixels, veil, share), pixels)


def underexpose(random: Generator, pixels: Pixels, severe: bool) -> Pixels:
    level = float(cv2.mean(pixels)[0]) + 1
    gain = min(random.uniform(4, 13) / level, 0.4) if severe else min(random.uniform(45, 80) / level, 1)
    dimmed = np.asarray(cv2.convertScaleAbs(pixels, alpha=gain), np.uint8)
    return _keep_surround(add_noise(random, dimmed, random.uniform(0.3, 1.5)), pixels)


def shadow(random: Generator, pixels: Pixels, severe: bool) -> Pixels:
    """What a small pupil or an eyelid casts."""
    reach = _patch(random, len(pixels), random.uniform(0.5, 0.8) if severe else random.uniform(0.03, 0.15))
    return _mix(
        pixels,
        np.zeros(3),
        reach * np.float32(random.uniform(0.93, 1) if severe else random.uniform(0.3, 0.7)),
    )


def glare(random: Generator, pixels: Pixels, severe: bool) -> Pixels:
    reach = _patch(random, len(pixels), random.uniform(0.4, 0.9) if severe else random.uniform(0.01, 0.08))
    colour = random.uniform([215, 200, 150], 255)
    strength = np.float32(random.uniform(0.88, 1) if severe else random.uniform(0.3, 0.9))
    return _keep_surround(_mix(pixels, colour, reach * strength), pixels)


def clip_on_lens(random: Generator, pixels: Pixels, severe: bool) -> Pixels:
    """A small field in a lit surround, with reflections. Mild: one faint reflection."""
    size = len(pixels)
    frame = pixels.copy()
    if severe:
        tones = (
            random.uniform(40, 220)
            * random.uniform([0.8, 0.55, 0.45], [1.15, 1, 1])
            * random.uniform(0.6, 1.3, (4, 4, 1))
        )
        frame = np.asarray(cv2.resize(tones.clip(0, 255).astype(np.uint8), (size, size)), np.uint8)
        side = int(size * random.uniform(0.25, 0.7))
        left, top = random.integers(0, size - side, 2).tolist()
        rim = int(side / 2 * random.uniform(1, 1.25))
        cv2.circle(frame, (left + side // 2, top + side // 2), rim, (int(random.integers(0, 60)),) * 3, -1)
        field = cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)
        np.copyto(frame[top : top + side, left : left + side], field, where=field.max(2, keepdims=True) > 10)
    for _ in range(random.integers(1, 4) if severe else 1):
        centre = (size * random.uniform(0.35, 0.65, 2)).astype(int).tolist()
        radius = int(size * random.uniform(0.005, 0.04 if severe else 0.012))
        cv2.circle(frame, centre, radius, (int(random.integers(180, 256)),) * 3, -1, cv2.LINE_AA)
    return frame


# Each with the reason that an operator is given.
FAULTS: list[tuple[str, Callable[[Generator, Pixels, bool], Pixels]]] = [
    ("blurred", defocus),
    ("blurred", haze),
    ("too_dark", underexpose),
    ("too_dark", shadow),
    ("glare", glare),
    ("stray_light", clip_on_lens),
]


def faintness(pixels: Pixels) -> float:
    """0 to 1: how likely a photo is to be ungradable, from the depth of its fine dark detail alone."""
    green = np.asarray(cv2.resize(pixels[..., 1], (256, 256), interpolation=cv2.INTER_AREA), np.float32)
    lines = cv2.morphologyEx(cv2.GaussianBlur(green, (0, 0), 0.8), cv2.MORPH_BLACKHAT, np.ones((7, 7)))
    y, x = np.mgrid[-1:1:256j, -1:1:256j]
    depth = np.sqrt(abs(np.median(cv2.blur(lines**2, (32, 32))[np.hypot(x, y) < 0.75])))
    return float((1 + np.tanh((FAINT_LEVELS - depth) / 0.35)) / 2)


def _patch(random: Generator, size: int, share: float) -> NDArray[np.float32]:
    """(size, size, 1), 0 to 1: a soft round region over `share` of the field; a small one lies at the rim."""
    y, x = np.mgrid[-1:1:32j, -1:1:32j]
    angle, offset = random.uniform(0, 2 * np.pi), random.uniform(0 if share > 0.3 else 1.2, 2)
    distance = np.hypot(x - offset * np.cos(angle), y - offset * np.sin(angle))
    edge = np.quantile(distance[np.hypot(x, y) < 1], share)
    reach = ((edge - distance) / random.uniform(0.15, 0.5) + 0.7).clip(0, 1).astype(np.float32)
    return np.asarray(cv2.resize(reach, (size, size)), np.float32)[..., None]


def _mix(pixels: Pixels, other: NDArray, share: NDArray[np.float32] | np.float32) -> Pixels:
    return (pixels + (other.astype(np.float32) - pixels) * share).astype(np.uint8)


def _smooth(pixels: Pixels) -> Pixels:
    return np.asarray(
        cv2.resize(cv2.resize(pixels, (5, 5), interpolation=cv2.INTER_AREA), pixels.shape[:2]), np.uint8
    )


def _keep_surround(spoiled: Pixels, pixels: Pixels) -> Pixels:
    """The camera's mask lies behind the optics, so it stays sharp and black."""
    field = cv2.compare(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.array(4.0), cv2.CMP_GT)
    return np.asarray(cv2.bitwise_and(spoiled, spoiled, mask=field), np.uint8)
