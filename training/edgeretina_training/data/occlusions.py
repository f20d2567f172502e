"""Things that hide part of a retina: lids, shadows, glare, crops, blocks and pools of blood."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from .augment import log_uniform
from .faults import mix
from .framing import DISC_RADIUS, Frame, field_mask, keep_surround
from .non_fundus import everyday_picture
from .squares import Pixels

Map = NDArray[np.floating]  # one number for each place in the square

HIDDEN_SHARE, HARMLESS_SHARE = 0.22, 0.09  # of the field; between them a photo has no label
GRID = 64
_Y, _X = (np.mgrid[:GRID, :GRID].astype(np.float32) + 0.5) / GRID - 0.5
_RADIUS = np.hypot(_X, _Y)


def hide_part(random: Generator, frame: Frame, large: bool) -> tuple[Pixels, Map]:
    """Covers much of the field if `large`, else a sliver at its rim. Returns the picture and the opacity."""
    pixels = frame.pixels
    shapes = (_straight, _straight, _lid, _crescent, *((_two_lids, _block, _blobs, _band) if large else ()))
    # A straight black edge is the hardest to tell from a camera's own clipping, so it is drawn most.
    cropping = large and random.random() < 0.2
    depth = _straight(random) if cropping else shapes[random.integers(len(shapes))](random)
    share = log_uniform(random, 0.21, 0.5) if large else random.uniform(0.005, 0.07)
    depth = _covering(depth, pixels, share)
    softness = log_uniform(random, 0.003, 0.02 if cropping else 0.22 if large else 0.1)
    opacity = _opacity(depth + softness / 4, softness, len(pixels))

    kind = str(random.choice(["black", "shadow", "skin", "glare", "other"], p=[0.17, 0.25, 0.25, 0.13, 0.2]))
    kind = "black" if cropping else kind
    if kind == "shadow":
        cover = np.asarray(cv2.convertScaleAbs(pixels, alpha=random.uniform(0.02, 0.28)))
    elif kind == "skin":
        cover = _mottled(
            random, random.uniform(40, 250) * random.uniform([1, 0.5, 0.3], [1, 0.85, 0.75]), pixels
        )
    elif kind == "glare":
        cover, opacity = random.uniform([200, 190, 140], 255), opacity * random.uniform(0.8, 1)
    else:
        cover = np.zeros(3) if kind == "black" else _anything(random, pixels)
    covered = mix(pixels, cover, opacity)
    if large and random.random() < (0.6 if kind == "skin" else 0.12):
        covered = _add_lashes(random, covered, depth)
    return covered if large and random.random() < 0.3 else keep_surround(covered, pixels), opacity


def hide_landmark(random: Generator, frame: Frame, centre: NDArray) -> tuple[Pixels, Map]:
    """Puts blood or another opaque patch near `centre`. It is about as wide as the disc, or wider."""
    pixels = frame.pixels
    radius = DISC_RADIUS * frame.zoom * log_uniform(random, 0.85, 2.5)
    along, across = _axes(random, centre - 0.5 + random.normal(0, 0.2 * radius, 2))
    stretch, power = log_uniform(random, 1, 1.4), random.choice([2, 6], p=[0.8, 0.2])
    distance = (abs(along / stretch) ** power + abs(across * stretch) ** power) ** (1 / power)
    depth = radius * (1 + random.choice([0, 0.12, 0.25]) * _noise(random, 12)) - distance
    opacity = _opacity(depth, log_uniform(random, 0.003, 0.6 * radius), len(pixels))
    opacity *= min(1, random.uniform(0.8, 1.25))

    behind = np.array(cv2.mean(pixels, (opacity > 0.4).astype(np.uint8))[:3])
    chance = random.random()
    if chance < 0.4:
        cover: NDArray = random.uniform(45, 175) * random.uniform([1, 0.02, 0.02], [1, 0.25, 0.22])
    elif chance < 0.65:
        cover = behind * random.uniform([0.4, 0.1, 0.1], [0.9, 0.45, 0.7])
    else:
        cover = np.zeros(3) if chance < 0.72 else _anything(random, pixels)
    if cover.ndim == 1 and random.random() < 0.4:
        cover = _mottled(random, cover, pixels)
    return keep_surround(mix(pixels, cover, opacity), pixels), opacity


def shade_rim(random: Generator, pixels: Pixels) -> Pixels:
    """Uneven light or a pale arc, through which the retina still shows."""
    depth = [_straight(random), _crescent(random), _RADIUS][random.integers(3)]
    pale = random.random() < 0.3
    depth = _covering(depth, pixels, random.uniform(0.03, 0.15 if pale else 0.35))
    opacity = _opacity(depth, random.uniform(0.1, 0.4), len(pixels)) * random.uniform(0.2, 0.55)
    cover = random.uniform([200, 190, 140], 255) if pale else np.zeros(3)
    return keep_surround(mix(pixels, cover, opacity), pixels)


def rim_flare(random: Generator, pixels: Pixels) -> Pixels:
    """The bright arc, from white to orange, of a camera that is off the pupil's centre."""
    depth = _covering(_crescent(random), pixels, random.uniform(0.03, 0.2))
    opacity = _opacity(depth, log_uniform(random, 0.04, 0.25), len(pixels)) * random.uniform(0.6, 1)
    return keep_surround(mix(pixels, random.uniform([200, 130, 20], [255, 230, 200]), opacity), pixels)


def hidden_label(frame: Frame, opacity: Map) -> float:
    """1 if a cover hides too much, 0 if it is harmless, and NaN between. Judged by where it lies."""
    coarse, field = cv2.resize(opacity, (GRID, GRID), interpolation=cv2.INTER_AREA), _field(frame.pixels)
    opaque, touched = coarse > 0.65, coarse > 0.3
    # In disc radii, from the disc and from the fovea. An unknown landmark is near nothing.
    disc, fovea = (np.hypot(_X + 0.5 - x, _Y + 0.5 - y) / (DISC_RADIUS * frame.zoom) for x, y in frame.points)
    limits = ((field, HIDDEN_SHARE), (disc < 1, 0.35), (fovea < 1, 0.4), (fovea < 2.3, 0.25))
    if any(opaque[zone].sum() > limit * zone.sum() for zone, limit in limits):
        return 1.0
    vital = (disc < 1.6) | (fovea < 3) | (_RADIUS < 0.3)
    return 0.0 if touched[field].mean() < HARMLESS_SHARE and not touched[vital].any() else np.nan


# Each shape below is a depth map, in field widths. A cover of any size is made by thresholding it.
def _straight(random: Generator) -> Map:
    return _axes(random)[0]


def _lid(random: Generator) -> Map:
    along, across = _axes(random)
    return along + random.uniform(-1, 1) * across**2 + random.uniform(0, 0.03) * _noise(random, 6)


def _two_lids(random: Generator) -> Map:
    """Two lids, off centre unlike a camera's own clipping; or two edges at a corner, as in a crop."""
    along, across = _axes(random)
    if random.random() < 0.5:
        return np.maximum(along, across + random.uniform(-0.15, 0.15))
    return abs(along + random.uniform(0.06, 0.2)) + random.uniform(0, 0.8) * across**2


def _crescent(random: Generator) -> Map:
    along, across = _axes(random)
    return np.hypot(along + random.uniform(0.25, 0.7), across)


def _block(random: Generator) -> Map:
    along, across = _axes(random, random.uniform(-0.45, 0.45, 2))
    return -np.maximum(abs(along), abs(across) * log_uniform(random, 0.5, 2))


def _blobs(random: Generator) -> Map:
    return 0.15 * _noise(random, int(random.integers(3, 7)))


def _band(random: Generator) -> Map:
    along, across = _axes(random, random.uniform(-0.3, 0.3, 2))
    return -abs(along + random.choice([0, random.uniform(0, 1.5)]) * across**2)


def _axes(random: Generator, origin: NDArray | tuple[float, float] = (0, 0)) -> tuple[Map, Map]:
    """Coordinates along and across a random direction, which is often upright or level."""
    angle = random.integers(4) * np.pi / 2 if random.random() < 0.45 else random.uniform(0, 2 * np.pi)
    x, y = _X - origin[0], _Y - origin[1]
    return x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)


def _noise(random: Generator, cells: int) -> Map:
    coarse = random.standard_normal((cells, cells))
    return np.asarray(cv2.resize(coarse, (GRID, GRID), interpolation=cv2.INTER_CUBIC), np.float32)


def _field(pixels: Pixels) -> NDArray[np.bool_]:
    """(GRID, GRID). Never empty, even for a black photo."""
    return (cv2.resize(field_mask(pixels), (GRID, GRID)) > 0) | (_RADIUS < 0.1)


def _covering(depth: Map, pixels: Pixels, share: float) -> Map:
    """`depth`, moved so that it is positive on `share` of the field."""
    return depth - np.quantile(depth[_field(pixels)], 1 - share)


def _opacity(depth: Map, softness: float, size: int) -> Map:
    return np.asarray(cv2.resize((depth / softness + 0.5).astype(np.float32), (size, size))).clip(0, 1)


def _anything(random: Generator, pixels: Pixels) -> NDArray:
    """A colour, a grey, a tone like the retina's own, or a picture."""
    chance = random.random()
    if chance < 0.15:
        return np.asarray(cv2.resize(everyday_picture(random, 96), pixels.shape[:2]))
    if chance < 0.4:
        return np.array(cv2.mean(pixels, field_mask(pixels))[:3]) * random.uniform(0.5, 1.5)
    return random.uniform(0, 255, 3) if chance < 0.75 else np.full(3, random.uniform(15, 255))


def _mottled(random: Generator, colour: NDArray, pixels: Pixels) -> Pixels:
    shade = 1 + random.uniform(0, 0.15) * _noise(random, 5) + random.uniform(0, 0.08) * _noise(random, 40)
    small = (shade[..., None] * colour).clip(0, 255).astype(np.uint8)
    return np.asarray(cv2.resize(small, pixels.shape[:2]), np.uint8)


def _add_lashes(random: Generator, pixels: Pixels, depth: Map) -> Pixels:
    """Hairs that grow outwards from the cover's edge."""
    edge, slopes = np.argwhere(abs(depth) < 0.02), np.gradient(depth)
    hairs = np.zeros(pixels.shape[:2], np.uint8)
    for row, column in random.permutation(edge)[: random.integers(8, 45)]:
        heading = np.arctan2(-slopes[0][row, column], -slopes[1][row, column]) + random.normal(0, 0.25)
        angles = heading + random.normal(0, 0.15) * np.arange(5)
        steps = random.uniform(0.01, 0.05) * np.column_stack([np.cos(angles), np.sin(angles)])
        path = (np.array([column, row]) / GRID + steps.cumsum(0) - steps[0]) * len(pixels)
        cv2.polylines(hairs, [path.astype(np.int32)], False, (255,), int(random.integers(1, 5)))
    opacity = cv2.blur(hairs, (int(random.integers(2, 9)),) * 2) / np.float32(255)
    return mix(pixels, np.full(3, random.choice([10, 200], p=[0.85, 0.15])), opacity)
