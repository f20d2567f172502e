"""Changes to a whole photo, for `survey.py`. They share no code with the faults that the survey trains on.

A name that ends in * is a form that training has too. Training has none of the others.
"""

import io
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from edgeretina_training.data.squares import Pixels

Picture = Image.Image


@dataclass(frozen=True)
class Eye:
    photo: Picture
    centre: NDArray  # of the field; this and the rest are in the photo's pixels
    width: float
    disc: NDArray
    fovea: NDArray
    random: np.random.Generator

    @property
    def pixels(self) -> Pixels:
        return np.asarray(self.photo)

    @property
    def field(self) -> NDArray[np.bool_]:
        return self.pixels.max(2) > 12

    def axes(self, origin: NDArray, angle: float | None = None) -> tuple[NDArray, NDArray]:
        """Each pixel's place along and across a direction, in field widths."""
        angle = self.random.uniform(0, 2 * np.pi) if angle is None else angle
        y, x = (np.mgrid[: self.photo.height, : self.photo.width] - origin[::-1, None, None]) / self.width
        return x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)

    def cover(self, where: NDArray[np.bool_], colour: tuple[int, int, int], softness: float) -> Picture:
        mask = Image.fromarray(where & self.field).convert("L")
        soft = mask.filter(ImageFilter.GaussianBlur(softness * self.width))
        return Image.composite(Image.new("RGB", self.photo.size, colour), self.photo, soft)

    def third(self, depth: NDArray) -> NDArray[np.bool_]:
        return depth > np.quantile(depth[self.field], 2 / 3)


def saved(picture: Picture, kind: str, quality: int) -> Picture:
    file = io.BytesIO()
    picture.save(file, kind, quality=quality)
    return Image.open(file).convert("RGB")


def gaussian(eye: Eye, share: float) -> Picture:
    return eye.photo.filter(ImageFilter.GaussianBlur(share * eye.width))


def resized(eye: Eye, width_px: int) -> Picture:
    return ImageOps.scale(eye.photo, width_px / eye.width, Image.Resampling.LANCZOS)


def ring_blur(eye: Eye) -> Picture:
    radius = 0.005 * eye.width * 2**0.5
    distance = np.hypot(*np.mgrid[-12:13, -12:13])
    kernel = (1 - abs(distance - radius)).clip(0)
    return Image.fromarray(cv2.filter2D(eye.pixels, -1, kernel / kernel.sum()))


def grainy_blur(eye: Eye) -> Picture:
    soft = np.asarray(gaussian(eye, 0.005))
    grainy = Image.fromarray((eye.random.poisson(soft * 4.0) / 4).clip(0, 255).astype(np.uint8))
    return saved(grainy.filter(ImageFilter.UnsharpMask(2, 100, 2)), "WEBP", 80)


def glow(eye: Eye) -> Picture:
    return Image.blend(gaussian(eye, 0.003), gaussian(eye, 0.04), 0.75)


def side(eye: Eye) -> Picture:
    return eye.cover(eye.third(eye.axes(eye.centre, eye.random.integers(4) * np.pi / 2)[0]), (0, 0, 0), 0.003)


def wedge(eye: Eye) -> Picture:
    along, across = eye.axes(eye.centre)
    return eye.cover(eye.third(along - 1.5 * abs(across)), (35, 20, 15), 0.015)


def scalloped(eye: Eye) -> Picture:
    along, across = eye.axes(eye.centre)
    return eye.cover(eye.third(along + 0.06 * np.sin(25 * across)), (195, 140, 115), 0.008)


def fading(eye: Eye) -> Picture:
    """The light falls off smoothly, to a fifth where the hidden third begins."""
    along = eye.axes(eye.centre)[0]
    gain = 1 / (1 + 4 * np.exp((along - np.quantile(along[eye.field], 2 / 3)) / 0.07))
    return Image.fromarray((eye.pixels * gain[..., None]).astype(np.uint8))


def boat(eye: Eye) -> Picture:
    """Blood in front of the retina settles with a level top."""
    x, y = eye.axes(eye.fovea, 0)
    return eye.cover((np.hypot(x, y + 0.06) < 0.17) & (y > -0.06), (120, 22, 18), 0.003)


def star(eye: Eye, centre: NDArray, radius: float, colour: tuple[int, int, int]) -> Picture:
    x, y = eye.axes(centre)
    return eye.cover(np.hypot(x, y) < radius * (1 + 0.3 * np.sin(7 * np.arctan2(y, x))), colour, 0.006)


def toned(eye: Eye) -> Picture:
    """Equalised green, mapped through three colours."""
    grey = Image.fromarray(cv2.createCLAHE(2).apply(eye.pixels[..., 1]))
    return ImageOps.colorize(grey, "black", "white", tuple(eye.random.integers(40, 200, 3).tolist()))


def laser(eye: Eye) -> Picture:
    red, green, _ = (ImageOps.autocontrast(band, 1) for band in eye.photo.split())
    return Image.merge("RGB", [red.point(lambda v: 0.6 * v), green, red.point(lambda v: 0)])


def inpainted_widefield(eye: Eye) -> Picture:
    small = np.asarray(resized(eye, 100))
    canvas = np.asarray(ImageOps.expand(Image.fromarray(small), 130))
    canvas = canvas[len(canvas) // 2 - 105 :, canvas.shape[1] // 2 - 135 :][:210, :270]
    empty = cv2.dilate((canvas.max(2) < 12).astype(np.uint8), np.ones((7, 7)))
    wide = Image.fromarray(cv2.inpaint(canvas, empty, 3, cv2.INPAINT_TELEA)).resize((810, 630))
    sharp = resized(eye, 300)
    inside = Image.fromarray(cv2.erode(np.asarray(sharp).max(2), np.ones((15, 15)), borderValue=(0,)) > 12)
    wide.paste(sharp, (405 - sharp.width // 2, 315 - sharp.height // 2), inside)
    oval = Image.new("L", wide.size)
    ImageDraw.Draw(oval).ellipse((0, 0, *wide.size), 255)
    return Image.composite(wide, Image.new("RGB", wide.size), oval)


def scattered(eye: Eye) -> Picture:
    """Four fields in a ring with none in the middle, each turned."""
    small, sheet = resized(eye, 400), Image.new("RGB", (1000, 900))
    for corner in ((0, 0), (270, 20), (20, 260), (280, 270)):
        turned = small.rotate(eye.random.uniform(0, 360), Image.Resampling.BICUBIC)
        sheet.paste(turned, corner, Image.fromarray(np.asarray(turned).max(2) > 12))
    return sheet


def pair(eye: Eye) -> Picture:
    return Image.fromarray(np.hstack([eye.pixels, eye.pixels[:, ::-1]]))


def narrow(eye: Eye) -> Picture:
    """Two thirds of the width, as 30 degrees are of 45, around the disc and the fovea."""
    outside = np.hypot(*eye.axes((eye.disc + eye.fovea) / 2 * 0.7 + eye.centre * 0.3)) > 1 / 3
    return Image.fromarray(eye.pixels * ~outside[..., None])


FORMS: dict[str, Callable[[Eye], Picture]] = {
    "good: as it is*": lambda eye: eye.photo,
    "good: 400 px copy": lambda eye: resized(eye, 400),
    "good: Gaussian 0.2%*": lambda eye: gaussian(eye, 0.002),
    "good: JPEG 30": lambda eye: saved(eye.photo, "JPEG", 30),
    "good: 0.7 times as bright*": lambda eye: ImageEnhance.Brightness(eye.photo).enhance(0.7),
    "good: clipped by 12% twice*": lambda eye: eye.cover(
        abs(eye.axes(eye.centre, 0)[1]) > 0.38, (0, 0, 0), 0
    ),
    "good: 30 degrees*": narrow,
    "blur: Gaussian 0.4%*": lambda eye: gaussian(eye, 0.004),
    "blur: Gaussian 0.5%*": lambda eye: gaussian(eye, 0.005),
    "blur: box 0.5%": lambda eye: eye.photo.filter(ImageFilter.BoxBlur(0.005 * eye.width * 3**0.5 - 0.5)),
    "blur: ring 0.5%": ring_blur,
    "blur: 0.5%, shot noise, unsharp, WebP": grainy_blur,
    "blur: glow": glow,
    "third: black side*": side,
    "third: dark wedge": wedge,
    "third: scalloped skin": scalloped,
    "third: fading light": fading,
    "blood: boat on the macula": boat,
    "blood: star on the macula, 2 discs": lambda eye: star(eye, eye.fovea, 0.14, (95, 10, 20)),
    "blood: star on the macula, 1 disc": lambda eye: star(eye, eye.fovea, 0.07, (125, 25, 15)),
    "blood: star on the disc": lambda eye: star(eye, eye.disc, 0.09, (125, 25, 15)),
    "kind: toned grey": toned,
    "kind: stretched two-colour": laser,
    "kind: inpainted widefield": inpainted_widefield,
    "kind: ring of four fields": scattered,
    "kind: side by side*": pair,
}
