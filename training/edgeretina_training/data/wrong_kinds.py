"""Makes tinted grey, laser, widefield and montage pictures from ordinary colour fundus photos."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from .augment import apply_warp, log_uniform, random_warp, recolour
from .faults import develop, mix
from .framing import CANVAS_PX, Frame, aim_again, as_shot, cut_out_field, field_mask, keep_surround, widen
from .occlusions import hide_part
from .squares import Pixels

Draw = Callable[[], Pixels]  # gives another photo each time
_NO_POINTS = np.full((2, 2), np.nan)


def wrong_kind(random: Generator, draw: Draw) -> Pixels:
    def photo() -> Pixels:
        plain = random.random() < 0.5
        frame = as_shot(random, draw(), _NO_POINTS) if plain else aim_again(random, draw(), _NO_POINTS, False)
        return recolour(random, frame.pixels, 0.7)

    chance = random.random()
    if chance < 0.32:
        pixels = tinted_grey(random, photo())
    elif chance < 0.47:
        pixels = two_colour_laser(random, photo())
    elif chance < 0.75:
        pixels = widefield(random, recolour(random, draw(), 0.7), draw())
        pixels = two_colour_laser(random, pixels) if random.random() < 0.2 else pixels
    else:
        photos = [photo(), photo()]
        pixels = stitched(random, photos) if chance < 0.9 else grid(random, photos)
    return develop(random, pixels)


def tinted_grey(random: Generator, pixels: Pixels) -> Pixels:
    """One channel, as in a red-free or grey photo, shown in any colour."""
    weights = np.array([[0, 1, 0], [0, 1, 0], [0.3, 0.59, 0.11], random.dirichlet([1, 2, 1])])
    grey = cv2.transform(pixels, weights[random.integers(4)][None])
    level = cv2.mean(grey, field_mask(pixels))[0] + 1
    warm = random.uniform([1, 0.5, 0.2], [1, 0.95, 0.8])
    tint = np.array([np.ones(3), warm, warm, *random.uniform(0.1, 1, (2, 3))])[random.integers(5)]
    gamma = log_uniform(random, 0.8, 1.5) * np.exp(random.choice([0, 0.15]) * random.uniform(-1, 1, 3))
    curves = random.uniform(70, 200) * tint / tint.max() * (np.arange(256)[:, None] / level) ** gamma
    return np.asarray(cv2.LUT(cv2.merge([grey] * 3), curves.clip(0, 255).astype(np.uint8)[None]), np.uint8)


def two_colour_laser(random: Generator, pixels: Pixels) -> Pixels:
    """A red and a green channel of about equal strength, and next to no blue."""
    red, green = np.add(cv2.mean(pixels, field_mask(pixels))[:2], 1)
    level, balance = random.uniform(55, 160), log_uniform(random, 0.8, 1.6)
    gains = level / red / balance**0.5, level / green * balance**0.5
    blue = random.choice([0, random.uniform(0, 0.2)]) * gains[1]
    mixing = np.array([[gains[0], 0, 0], [0, gains[1], 0], [0, blue, 0]])
    return np.asarray(cv2.transform(pixels, mixing), np.uint8)


def widefield(random: Generator, pixels: Pixels, other: Pixels) -> Pixels:
    """The photo at under half its size, as in a field of 100 degrees or more, in a made-up periphery."""
    size, scale, chance = CANVAS_PX, random.uniform(0.22, 0.5), random.random()
    if chance < 0.25:
        wide = cv2.resize(widen(pixels, _NO_POINTS, 1.1 / scale)[0], (size, size))
    else:
        side = round(size * scale)
        small = np.asarray(cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA), np.uint8)
        warp = random_warp(random, side * random.uniform(0.4, 0.6, 2), 1, size, 15)
        inside = cv2.erode(field_mask(small), np.ones((5, 5)), borderValue=(0,))
        opacity = cv2.blur(apply_warp(inside, warp, size), (int(random.integers(3, 25)),) * 2) / 127.5 - 1
        if chance < 0.5:
            cut = int(side * random.uniform(0.14, 0.22))
            warp[:, 2] += warp[:, :2] @ [cut, cut]
            middle = small[cut:-cut, cut:-cut]
            wide = cv2.warpAffine(middle, warp, (size, size), borderMode=cv2.BORDER_REFLECT)
        else:
            periphery = _periphery(random, other if chance < 0.8 else pixels, cv2.mean(small, inside)[:3])
            wide = mix(periphery, apply_warp(small, warp, size), opacity.clip(0, 1))
    height = size * float(random.choice([1, random.uniform(0.6, 0.95)]))
    oval = cv2.ellipse(np.zeros_like(wide), ((size / 2, size / 2), (size, height), 0), (255,) * 3, -1)
    rim = (int(log_uniform(random, 1, 50)),) * 2
    wide = np.asarray(cv2.multiply(wide, cv2.blur(oval, rim), scale=1 / 255), np.uint8)
    if random.random() < 0.25:
        wide = keep_surround(
            hide_part(random, Frame(wide, _NO_POINTS, _NO_POINTS[0], 1, True), True)[0], wide
        )
    return cut_out_field(wide, _NO_POINTS, size)[0]


def stitched(random: Generator, photos: list[Pixels]) -> Pixels:
    """Two to seven overlapping fields, with hard or feathered seams."""
    count = int(random.choice([2, 2, 3, 3, 4, 5, 7]))
    side = CANVAS_PX * 2 // 3 if count < 4 else CANVAS_PX // 2
    fields = [
        np.asarray(cv2.resize(each, (side, side), interpolation=cv2.INTER_AREA), np.uint8)
        for each in photos[: random.integers(1, 3)]
    ]
    first = float(random.choice([0, random.uniform(0, 6.3)]))
    angles = first + np.arange(count - 1) * 2 * np.pi / (count - 1) + random.normal(0, 0.25, count - 1)
    offsets = random.uniform(0.35, 0.85) * side * np.column_stack([np.cos(angles), np.sin(angles)])
    corners = np.vstack([offsets, (0, 0)]).astype(int)
    corners -= corners.min(0)
    canvas = np.zeros((*(corners.max(0)[::-1] + side), 3), np.uint8)
    feather, brightest = int(log_uniform(random, 3, 50)), random.random() < 0.25
    for index, (x, y) in enumerate(corners):
        field, place = fields[index % len(fields)], canvas[y : y + side, x : x + side]
        inside = cv2.blur(field_mask(field), (feather, feather), borderType=cv2.BORDER_CONSTANT) / 127.5 - 1
        opacity = np.where(field_mask(place) > 0, inside.clip(0, 1), 1)
        place[:] = np.maximum(place, field) if brightest else mix(place, field, opacity)
    return cut_out_field(canvas, _NO_POINTS, CANVAS_PX)[0]


def grid(random: Generator, photos: list[Pixels]) -> Pixels:
    """Several photos side by side, or in rows and columns."""
    rows, columns = [(1, 2), (1, 2), (2, 1), (1, 3), (2, 2), (2, 2), (2, 3), (3, 3)][random.integers(8)]
    side = CANVAS_PX // max(rows, columns)
    gaps = (side * random.uniform(0, [0.1, 0.25])).astype(int).repeat(2).tolist()
    paper = (int(random.choice([0, 255], p=[0.8, 0.2])),) * 3
    tiles = [
        cv2.copyMakeBorder(
            cv2.resize(each, (side, side), interpolation=cv2.INTER_AREA),
            *(gaps[0], gaps[1], gaps[2], gaps[3], cv2.BORDER_CONSTANT),
            value=paper,
        )
        for each in photos
    ]
    sheet = np.vstack([np.hstack([tiles[i] for i in random.integers(2, size=columns)]) for _ in range(rows)])
    return cut_out_field(sheet, _NO_POINTS, CANVAS_PX)[0]


def _periphery(random: Generator, pixels: Pixels, colour: tuple[float, ...] | list[float]) -> Pixels:
    """Retina of the given mean colour: a strip above the disc and the macula, mirrored, or a smooth wash."""
    size = len(pixels)
    strip = pixels[int(0.15 * size) : int(0.38 * size), int(0.2 * size) : int(0.8 * size)]
    warp = random_warp(random, np.zeros(2), log_uniform(random, 0.4, 1.2) * CANVAS_PX / size, CANVAS_PX)
    texture = cv2.warpAffine(strip, warp, (CANVAS_PX, CANVAS_PX), borderMode=cv2.BORDER_REFLECT)
    if random.random() < 0.35:
        texture = cv2.blur(texture, (int(random.integers(10, 90)),) * 2)
    gains = random.uniform(0.7, 1.05) * np.divide(colour, np.add(cv2.mean(strip)[:3], 1))
    return np.asarray(cv2.transform(texture, np.diag(gains)), np.uint8)
