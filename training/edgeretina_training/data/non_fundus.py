"""Pictures that are not of a retina, drawn or cut from scikit-image's samples."""

import functools

import cv2
import numpy as np
import skimage.data
from numpy.random import Generator

from .augment import add_noise, blur, log_uniform, recolour
from .squares import Pixels

# The samples that scikit-image's wheel holds, so none is downloaded.
SAMPLES = (
    "astronaut",
    "brick",
    "camera",
    "chelsea",
    "coffee",
    "coins",
    "grass",
    "gravel",
    "hubble_deep_field",
)
SAMPLES += ("immunohistochemistry", "moon", "page", "rocket", "text")  # type: ignore[assignment]


def non_fundus_picture(random: Generator, size: int) -> Pixels:
    makers = [
        everyday_picture,
        everyday_picture,
        everyday_picture,
        shapes,
        noise,
        blank,
        outer_eye,
        outer_eye,
    ]
    if random.random() < 0.2:
        return plain_field(random, size)
    maker = makers[random.integers(len(makers))]
    pixels = maker(random, size)
    # A shaded orange circle is what a dense cataract looks like, so blanks get neither tint nor circle.
    if maker is not blank and random.random() < 0.3:
        pixels = (pixels * random.uniform([0.8, 0.35, 0.1], [1, 0.7, 0.45])).astype(np.uint8)
    if maker is not blank and random.random() < 0.3:
        return pixels * cv2.circle(np.zeros_like(pixels), (size // 2, size // 2), size // 2, (1, 1, 1), -1)
    bar = int(size * random.choice([0, 0.125, 0.17, 0.22, 0.35]))
    pixels[:bar] = pixels[size - bar :] = 0
    return np.ascontiguousarray(np.rot90(pixels, int(random.integers(4))))


def everyday_picture(random: Generator, size: int) -> Pixels:
    picture = _sample(str(random.choice(SAMPLES)))
    side = int(min(picture.shape[:2]) * random.uniform(0.3, 1))
    top, left = (random.integers(0, length - side + 1) for length in picture.shape[:2])
    crop = cv2.resize(
        picture[top : top + side, left : left + side], (size, size), interpolation=cv2.INTER_AREA
    )
    return recolour(
        random, np.ascontiguousarray(crop[..., random.permutation(3)] if random.random() < 0.3 else crop), 1.5
    )


def shapes(random: Generator, size: int) -> Pixels:
    pixels = blank(random, size)
    for _ in range(int(log_uniform(random, 4, 120))):
        colour = random.integers(0, 256, 3).tolist()
        corners = size * (random.random(2) + random.normal(0, log_uniform(random, 0.02, 0.3), (4, 2)))
        cv2.fillPoly(pixels, [corners.astype(np.int32)], colour, cv2.LINE_AA)
    return blur(pixels, random.uniform(0.3, 2))


def noise(random: Generator, size: int) -> Pixels:
    cells = int(log_uniform(random, 24, size))
    grains = random.normal(random.uniform(60, 190), log_uniform(random, 12, 90), (cells, cells, 3))
    return np.asarray(cv2.resize(grains.clip(0, 255).astype(np.uint8), (size, size)), np.uint8)


def blank(random: Generator, size: int) -> Pixels:
    colour = [random.uniform(0, 255, 3), np.full(3, random.choice([0, 128, 255]))][random.integers(2)]
    corners = colour + random.normal(0, random.choice([0, 25]), (2, 2, 1))
    pixels = np.asarray(cv2.resize(corners.clip(0, 255).astype(np.uint8), (size, size)), np.uint8)
    return add_noise(random, pixels, float(random.choice([0, 3])))


def plain_field(random: Generator, size: int) -> Pixels:
    """A retina's colour with no shading at all, which not even the densest cataract gives."""
    colour = random.uniform(90, 255) * random.uniform([0.9, 0.25, 0.05], [1, 0.7, 0.45])
    pixels = add_noise(
        random, np.full((size, size, 3), colour, np.uint8), float(random.choice([0, random.uniform(0, 8)]))
    )
    radius = int(size * random.choice([0.5, 0.5, 1]))
    pixels[cv2.circle(np.zeros_like(pixels), (size // 2, size // 2), radius, (1, 1, 1), -1) == 0] = 0
    bar = int(size * random.choice([0, 0, 0.125, 0.17]))
    pixels[:bar] = pixels[size - bar :] = 0
    return pixels


def outer_eye(random: Generator, size: int) -> Pixels:
    """Skin, lashes, the white of the eye with its vessels, an iris, and a pupil that may glow red."""
    skin = random.uniform(70, 240) * random.uniform([0.95, 0.65, 0.5], [1.05, 0.85, 0.75])
    texture = cv2.resize(everyday_picture(random, 24).mean(2).astype(np.float32), (size, size))[..., None]
    pixels = (skin * (0.8 + texture / 600)).clip(0, 255).astype(np.uint8)
    centre = size * random.uniform(0.4, 0.6, 2)
    width = size * random.uniform(0.3, 0.8)
    axes = np.array([width, width * random.uniform(0.35, 0.65)])

    eyeball = np.full_like(pixels, random.uniform(0.7, 1) * random.uniform([240, 205, 200], 255))
    for _ in range(random.integers(0, 25)):
        path = size * (random.random(2) + random.normal(0, 0.025, (8, 2)).cumsum(0))
        cv2.polylines(eyeball, [path.astype(np.int32)], False, (190, 70, 70), 1, cv2.LINE_AA)
    gaze, iris = (
        (centre + random.normal(0, [0.2, 0.05]) * width).astype(int),
        width * random.uniform(0.35, 0.5),
    )
    pupil = (int(random.integers(120, 230)), 60, 30) if random.random() < 0.25 else (10, 10, 10)
    for radius, colour in (
        (iris, random.integers(20, 130, 3).tolist()),
        (iris * random.uniform(0.25, 0.7), pupil),
    ):
        cv2.circle(eyeball, gaze.tolist(), int(radius), colour, -1, cv2.LINE_AA)
    cv2.circle(
        eyeball, (gaze + random.normal(0, iris / 4, 2)).astype(int).tolist(), int(iris / 9), (255,) * 3, -1
    )

    opening = cv2.ellipse(np.zeros_like(pixels), (centre.tolist(), (2 * axes).tolist(), 0), (1, 1, 1), -1)
    np.copyto(pixels, eyeball, where=opening > 0)
    for angle in random.uniform(0, 2 * np.pi, random.integers(0, 90)):
        root = axes * [np.cos(angle), np.sin(angle)]
        lash = np.add(centre, [root, root * random.uniform(1.1, 1.4, 2)])
        cv2.polylines(pixels, [lash.astype(np.int32)], False, (25, 20, 20), 1, cv2.LINE_AA)
    return blur(pixels, random.uniform(0.4, 2.5))


@functools.cache
def _sample(name: str) -> Pixels:
    picture = getattr(skimage.data, name)()
    return np.dstack([picture] * 3) if picture.ndim == 2 else picture
