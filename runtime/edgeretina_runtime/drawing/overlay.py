"""The photo with its outputs drawn on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..bundle.outputs import Output
from ..errors import UsageError
from ..measurements.catalogue import ZONES
from .colours import COLOURS
from .placement import Frame, PlacedMap

STYLES = ("photo", "multiloss")
MULTILOSS_COLOURS = np.array([(255, 255, 0), (255, 0, 0), (0, 0, 255)], np.uint8)
SUBPIXEL_BITS = 4
# Shares of the field's side, so that the marks look alike at any size.
LINE_WIDTH, CROSS_ARM = 1 / 500, 1 / 40

_ANGLES = np.linspace(0, 2 * np.pi, 180, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_RING, _DASHED_RING = np.vstack([_CIRCLE, _CIRCLE[:1]])[None], _CIRCLE.reshape(-1, 2, 2)
# Open in the middle, so as not to hide the point.
_CROSS = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])[:, None] * np.array([[0.35], [1]])


@dataclass(frozen=True)
class Scene:
    """A photo and what is to be drawn on it. Places are in the full-size photo's pixels."""

    pixels: NDArray[np.uint8]  # perhaps shrunk
    size: tuple[int, int]
    field_px: float
    masks: Sequence[tuple[Output, PlacedMap]] = ()
    points: Sequence[tuple[Output, tuple[float, float]]] = ()
    disc: tuple[tuple[float, float], float] | None = None  # its centre and diameter, which place the zones
    vessels: PlacedMap | None = None  # for the multiloss paper's style


def draw_overlay(scene: Scene, max_side_px: int | None = None, style: str = "photo") -> NDArray[np.uint8]:
    """The whole photo, at its full size or shrunk to fit `max_side_px`."""
    if max_side_px is not None and not max_side_px >= 1:
        raise UsageError(f"max_side_px is {max_side_px}. Give 1 or more, or None for the full size.")
    if style not in STYLES:
        raise UsageError(f"style is {style!r}. Give one of: {', '.join(STYLES)}.")
    zoom = min(1, (max_side_px or np.inf) / max(scene.size))
    width, height = (max(1, round(side * zoom)) for side in scene.size)
    if style == "multiloss":
        labels = scene.vessels.labels((width, height)) if scene.vessels else np.zeros((height, width), int)
        return MULTILOSS_COLOURS[labels]
    frame = Frame((0, 0, *scene.size), (width, height))
    return draw_marks(photo_in_frame(scene, frame), scene, frame)


def draw_marks(picture: NDArray[np.uint8], scene: Scene, frame: Frame) -> NDArray[np.uint8]:
    """Draws on `picture`, which is from `photo_in_frame`, and returns it."""
    field_px = scene.field_px * frame.zoom[0]
    width_px = max(1, round(field_px * LINE_WIDTH))
    for output, mask in scene.masks:
        if output.style != "outline":
            _paint(picture, mask.labels_in(frame), output)
    if scene.disc:
        _draw_zones(picture, *scene.disc, frame, max(1, width_px // 2))
    for output, mask in scene.masks:
        if output.style == "outline":
            _draw_outlines(picture, mask.labels_in(frame), output, width_px)
    for output, point in scene.points:
        for colour in output.colours:
            _draw_lines(picture, frame.point(point) + _CROSS * field_px * CROSS_ARM, colour, width_px)
    return picture


def photo_in_frame(scene: Scene, frame: Frame) -> NDArray[np.uint8]:
    pixels = scene.pixels
    # Bilinear sampling skips pixels when it shrinks this far. Averaging costs several times as much.
    if pixels.shape[1] / scene.size[0] / frame.zoom[0] > 2.5:
        size = np.ceil(frame.zoom * scene.size).astype(int).tolist()
        pixels = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)
    return frame.show(pixels, (0, 0, *scene.size))


def _paint(picture: NDArray[np.uint8], labels: NDArray[np.uint8], output: Output) -> None:
    pixels = picture.reshape(-1, 3)
    for label, colour in enumerate(np.array(output.colours, np.uint8), 1):
        where = np.flatnonzero(labels == label)
        pixels[where] = colour if output.style == "fill" else pixels[where] // 2 + colour // 2


def _draw_zones(
    picture: NDArray[np.uint8], centre: tuple[float, float], diameter_px: float, frame: Frame, width_px: int
) -> None:
    middle, radius = frame.point(centre), frame.zoom * diameter_px / 2
    (inner, between), (_, outer) = ZONES["zone_b"], ZONES["zone_c"]
    for ring, radii in ((_RING, inner), (_RING, between), (_DASHED_RING, outer)):
        _draw_lines(picture, middle + ring * radii * radius, COLOURS["zone"], width_px)


def _draw_outlines(
    picture: NDArray[np.uint8], labels: NDArray[np.uint8], output: Output, width_px: int
) -> None:
    for label, colour in enumerate(output.colours, 1):
        outlines, _ = cv2.findContours(
            (labels >= label).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        cv2.polylines(picture, outlines, True, colour, width_px, cv2.LINE_AA)


def _draw_lines(picture: NDArray[np.uint8], lines: NDArray[np.float64], colour: Any, width_px: int) -> None:
    """`lines` is (lines, points, 2)."""
    points = np.rint(lines * 2**SUBPIXEL_BITS).astype(np.int32)
    cv2.polylines(picture, list(points), False, colour, width_px, cv2.LINE_AA, SUBPIXEL_BITS)
