"""One training example for the survey: a photo, varied and perhaps spoiled, with what is known of it."""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ..graphs.quality import CAUSES, OUT_OF_VIEW, RETINA_HIDDEN, VERDICTS
from .augment import recolour
from .faults import FAULTS, defocus, develop, dust, glare, haze, shadow
from .framing import CANVAS_PX, Frame, aim_again, as_shot, cut_out_field, widen
from .occlusions import hidden_label, hide_landmark, hide_part, shade_rim
from .squares import Pixels

# What is done to a photo, and how often.
CHANGES = {"none": 0.25, "mild": 0.13, "rim": 0.08, "severe": 0.21, "part": 0.18, "landmark": 0.15}
MAX_SHARP_ZOOM = 2.0  # enlarged further, a good photo looks blurred, so it has no quality label


@dataclass
class Example:
    pixels: Pixels
    verdicts: dict[str, float]  # one that is missing or NaN is unknown
    points: NDArray = field(default_factory=lambda: np.full((2, 2), np.nan))


def vary(random: Generator, pixels: Pixels, points: NDArray, ungradable: float) -> Example:
    """Makes one example. `points` are the disc and fovea, and `ungradable` is 0 to 1; NaN is unknown."""
    frame = _frame(random, pixels, points)
    # A crop may leave out what was wrong with the photo.
    if frame.zoom > (1.15 if ungradable > 0.1 else MAX_SHARP_ZOOM):
        known = {"not_fundus": 0.0}
    else:
        known = {"not_fundus": 0.0, "ungradable": ungradable}
        known |= dict.fromkeys(CAUSES if ungradable < 0.1 else (), 0.0)
    known |= dict(zip(VERDICTS[OUT_OF_VIEW], frame.out_of_view, strict=True))
    if frame.whole and ungradable < 0.2:
        known[RETINA_HIDDEN] = 0

    example = Example(frame.pixels, known, frame.points)
    change = str(random.choice(list(CHANGES), p=list(CHANGES.values())))
    if change in ("mild", "severe"):
        _spoil(random, example, change == "severe", frame.zoom)
    elif change == "rim" and random.random() < 0.6:
        example.pixels = shade_rim(random, frame.pixels)
    elif change != "none":
        _hide(random, example, frame, change)
    if random.random() < 0.1:
        example.pixels = dust(random, example.pixels)
    example.pixels = develop(random, example.pixels)
    return example


def _frame(random: Generator, pixels: Pixels, points: NDArray) -> Frame:
    narrow = not np.isnan(points).all() and random.random() < 0.27
    if not narrow and random.random() < 0.12:
        pixels, points = widen(pixels, points, random.uniform(0.5, 0.95))  # to about 58 degrees
    pixels = recolour(random, pixels, float(random.choice([0.3, 0.9], p=[0.3, 0.7])))
    if not narrow and random.random() < 0.4:
        return as_shot(random, pixels, points)
    return aim_again(random, pixels, points, narrow)


def _spoil(random: Generator, example: Example, severe: bool, zoom: float) -> None:
    cause, spoil, _ = FAULTS[random.choice(len(FAULTS), p=[chance for *_, chance in FAULTS])]
    if spoil is defocus and not severe and zoom > 1.15:
        return  # enlarging has blurred it already
    example.pixels = spoil(random, example.pixels, severe)
    if not severe:
        return
    if spoil is not defocus:
        example.points = np.full((2, 2), np.nan)
        _forget(example, *VERDICTS[OUT_OF_VIEW], *(() if spoil is haze else (RETINA_HIDDEN,)))
    example.verdicts |= {"ungradable": 1, cause: 1} | ({RETINA_HIDDEN: 1} if spoil in (shadow, glare) else {})


def _hide(random: Generator, example: Example, frame: Frame, change: str) -> None:
    centre = frame.points[int(random.random() < 0.7)]
    if change == "landmark" and not np.isnan(centre).any():
        pixels, opacity = hide_landmark(random, frame, centre)
    else:
        pixels, opacity = hide_part(random, frame, large=change != "rim")
    label = hidden_label(frame, opacity)
    if label != 0:
        _forget(example, "ungradable", "too_dark", "glare", "stray_light", *VERDICTS[OUT_OF_VIEW])
        example.verdicts[RETINA_HIDDEN] = label
    columns, rows = (np.nan_to_num(frame.points) * CANVAS_PX).astype(int).clip(0, CANVAS_PX - 1).T
    points = np.where(opacity[rows, columns, None] > 0.3, np.nan, frame.points)
    example.pixels, example.points = cut_out_field(pixels, points, CANVAS_PX)


def _forget(example: Example, *names: str) -> None:
    example.verdicts |= dict.fromkeys(names, np.nan)
