"""Photos spoiled on purpose. A severe fault leaves a photo ungradable; a mild one does not."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from .augment import add_noise, blur, log_uniform
from .blurs import BLURS
from .framing import keep_surround
from .squares import Pixels

FAINT_LEVELS = 1.1  # about one in twenty gradable EyePACS training photos has less
# A Gaussian's sigma as a share of the field's width. Small lesions are gone by 0.4%.
MILD_BLUR, SEVERE_BLUR = 0.002, 0.004


def defocus(random: Generator, pixels: Pixels, severe: bool) -> Pixels:
    """Blurs the photo. Most severe blurs are near the limit, since those are the hardest to recognise."""
    widest = float(random.choice([0.007, 0.025], p=[0.7, 0.3]))
    share = log_uniform(random, SEVERE_BLUR, widest) if severe else random.uniform(0.0008, MILD_BLUR)
    blurred = BLURS[random.integers(len(BLURS))](random, pixels, share * len(pixels))
    return keep_surround(blurred, pixels) if random.random() < 0.5 else blurred


def haze(random: Generator, pixels: Pixels, severe: bool) -> Pixels:
    """A cataract's veil: the retina's own light scattered, with some grey or yellow."""
    tint = random.uniform(60, 220) * random.uniform([1, 0.8, 0.5], 1)
    veil = mix(_smooth(pixels), tint, random.uniform(0, 0.8))
    share = random.uniform(0.66, 0.95) if severe else random.uniform(0, 0.3)
    behind = blur(pixels, len(pixels) * random.uniform(0.0015, 0.005)) if severe else pixels
    return keep_surround(mix(behind, veil, share), pixels)


def underexpose(random: Generator, pixels: Pixels, severe: bool) -> Pixels:
    level = float(cv2.mean(pixels)[0]) + 1
    gain = min(random.uniform(4, 13) / level, 0.4) if severe else min(random.uniform(45, 80) / level, 1)
    dimmed = np.asarray(cv2.convertScaleAbs(pixels, alpha=gain), np.uint8)
    return keep_surround(add_noise(random, dimmed, random.uniform(0.3, 1.5)), pixels)


def shadow(random: Generator, pixels: Pixels, severe: bool) -> Pixels:
    """Adds a shadow, such as a small pupil or an eyelid casts."""
    reach = _patch(random, len(pixels), random.uniform(0.5, 0.8) if severe else random.uniform(0.03, 0.15))
    return mix(
        pixels,
        np.zeros(3),
        reach * np.float32(random.uniform(0.93, 1) if severe else random.uniform(0.3, 0.7)),
    )


def glare(random: Generator, pixels: Pixels, severe: bool) -> Pixels:
    reach = _patch(random, len(pixels), random.uniform(0.4, 0.9) if severe else random.uniform(0.01, 0.08))
    colour = random.uniform([215, 200, 150], 255)
    strength = np.float32(random.uniform(0.88, 1) if severe else random.uniform(0.3, 0.9))
    return keep_surround(mix(pixels, colour, reach * strength), pixels)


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


def dust(random: Generator, pixels: Pixels) -> Pixels:
    """A few faint specks on the lens, dark or pale."""
    specks = np.zeros((96, 96), np.float32)
    for _ in range(random.integers(1, 7)):
        centre = random.integers(10, 86, 2).tolist()
        cv2.circle(specks, centre, int(random.integers(1, 4)), (random.uniform(0.1, 0.45),), -1)
    share = cv2.resize(cv2.GaussianBlur(specks, (0, 0), random.uniform(0.4, 1.2)), pixels.shape[:2])
    return keep_surround(mix(pixels, np.full(3, random.choice([0, 220])), share), pixels)


def develop(random: Generator, pixels: Pixels) -> Pixels:
    """Adds what follows the optics: noise, sharpening and JPEG. None of them brings back lost detail."""
    if random.random() < 0.4:
        noisy = add_noise(random, pixels, log_uniform(random, 1, 8))
        pixels = keep_surround(noisy, pixels) if random.random() < 0.7 else noisy
    if random.random() < 0.3:
        amount, soft = random.uniform(0.3, 1.5), blur(pixels, random.uniform(0.6, 1.5))
        pixels = np.asarray(cv2.addWeighted(pixels, 1 + amount, soft, -amount, 0), np.uint8)
    if random.random() < 0.25:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(35, 96))]
        _, encoded = cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), quality)
        pixels = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB), np.uint8)
    return pixels


# Each row is the reason that an operator is given, the function that makes the fault, and its probability.
FAULTS: list[tuple[str, Callable[[Generator, Pixels, bool], Pixels], float]] = [
    ("blurred", defocus, 0.58),
    ("blurred", haze, 0.14),
    ("too_dark", underexpose, 0.08),
    ("too_dark", shadow, 0.06),
    ("glare", glare, 0.07),
    ("stray_light", clip_on_lens, 0.07),
]


def faintness(pixels: Pixels) -> float:
    """0 to 1: how likely a photo is to be ungradable, from the depth of its fine dark detail alone."""
    green = np.asarray(cv2.resize(pixels[..., 1], (256, 256), interpolation=cv2.INTER_AREA), np.float32)
    lines = cv2.morphologyEx(cv2.GaussianBlur(green, (0, 0), 0.8), cv2.MORPH_BLACKHAT, np.ones((7, 7)))
    y, x = np.mgrid[-1:1:256j, -1:1:256j]
    depth = np.sqrt(abs(np.median(cv2.blur(lines**2, (32, 32))[np.hypot(x, y) < 0.75])))
    return float((1 + np.tanh((FAINT_LEVELS - depth) / 0.35)) / 2)


def mix(pixels: Pixels, other: NDArray, share: NDArray | float) -> Pixels:
    """`other` is a picture or a colour, and `share` is how much of it shows: one number, or (S, S)."""
    if other.ndim == 1:
        other = cv2.rectangle(np.empty_like(pixels), (0, 0), pixels.shape[:2], other.tolist(), -1)
    weights = np.full(pixels.shape[:2], share, np.float32)
    return np.asarray(cv2.blendLinear(pixels, other, 1 - weights, weights), np.uint8)


def _patch(random: Generator, size: int, share: float) -> NDArray[np.float32]:
    """(size, size), 0 to 1: a soft round region over `share` of the field; a small one lies at the rim."""
    y, x = np.mgrid[-1:1:32j, -1:1:32j]
    angle, offset = random.uniform(0, 2 * np.pi), random.uniform(0 if share > 0.3 else 1.2, 2)
    distance = np.hypot(x - offset * np.cos(angle), y - offset * np.sin(angle))
    edge = np.quantile(distance[np.hypot(x, y) < 1], share)
    reach = ((edge - distance) / random.uniform(0.15, 0.5) + 0.7).clip(0, 1).astype(np.float32)
    return np.asarray(cv2.resize(reach, (size, size)), np.float32)


def _smooth(pixels: Pixels) -> Pixels:
    return np.asarray(
        cv2.resize(cv2.resize(pixels, (5, 5), interpolation=cv2.INTER_AREA), pixels.shape[:2]), np.uint8
    )
