"""The photo with its findings drawn on."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray

from .colours import COLOURS
from .errors import UsageError
from .measurements.catalogue import ZONES
from .placement import Frame

if TYPE_CHECKING:
    from .result import Disc, Result

STYLES = ("photo", "multiloss")
MULTILOSS_COLOURS = np.array([(255, 255, 0), (255, 0, 0), (0, 0, 255)], np.uint8)
SUBPIXEL_BITS = 4
# Shares of the field's side, so that the marks look alike at any size.
LINE_WIDTH, FOVEA_ARM = 1 / 500, 1 / 40

_ANGLES = np.linspace(0, 2 * np.pi, 180, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_RING, _DASHED_RING = np.vstack([_CIRCLE, _CIRCLE[:1]])[None], _CIRCLE.reshape(-1, 2, 2)
# Open in the middle, so as not to hide the fovea.
_CROSS = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])[:, None] * np.array([[0.35], [1]])


def draw_overlay(result: Result, max_side_px: int | None = None, style: str = "photo") -> NDArray[np.uint8]:
    """The whole photo, at its full size or shrunk to fit `max_side_px`."""
    if max_side_px is not None and not max_side_px >= 1:
        raise UsageError(f"max_side_px is {max_side_px}. Give 1 or more, or None for the full size.")
    if style not in STYLES:
        raise UsageError(f"style is {style!r}. Give one of: {', '.join(STYLES)}.")
    zoom = min(1, (max_side_px or np.inf) / max(result.width, result.height))
    size = (max(1, round(result.width * zoom)), max(1, round(result.height * zoom)))
    if style == "multiloss":
        return MULTILOSS_COLOURS[
            result.vessels.map.labels(size) if result.vessels else np.zeros(size[::-1], int)
        ]
    return draw_in_frame(result, Frame((0, 0, result.width, result.height), size))


def draw_in_frame(result: Result, frame: Frame) -> NDArray[np.uint8]:
    picture = _photo(result, frame)
    field_px = result.field_box[2] * frame.zoom[0]
    width_px = max(1, round(field_px * LINE_WIDTH))
    if result.vessels:
        labels = result.vessels.map.labels_in(frame)
        for label, kind in enumerate(("artery", "vein"), 1):
            picture.reshape(-1, 3)[np.flatnonzero(labels == label)] = COLOURS[kind]
    if result.disc:
        _draw_zones(picture, result.disc, frame, max(1, width_px // 2))
        _draw_outlines(picture, result.disc, frame, width_px)
    if result.fovea:
        _draw_lines(picture, frame.point(result.fovea) + _CROSS * field_px * FOVEA_ARM, "fovea", width_px)
    return picture


def _photo(result: Result, frame: Frame) -> NDArray[np.uint8]:
    pixels = result.pixels
    # Bilinear sampling skips pixels when it shrinks this far. Averaging costs several times as much.
    if pixels.shape[1] / result.width / frame.zoom[0] > 2.5:
        size = np.ceil(frame.zoom * (result.width, result.height)).astype(int).tolist()
        pixels = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)
    return frame.show(pixels, (0, 0, result.width, result.height))


def _draw_zones(picture: NDArray[np.uint8], disc: Disc, frame: Frame, width_px: int) -> None:
    centre, radius = frame.point(disc.center), frame.zoom * disc.diameter_px / 2
    (inner, middle), (_, outer) = ZONES["zone_b"], ZONES["zone_c"]
    for ring, radii in ((_RING, inner), (_RING, middle), (_DASHED_RING, outer)):
        _draw_lines(picture, centre + ring * radii * radius, "zone", width_px)


def _draw_outlines(picture: NDArray[np.uint8], disc: Disc, frame: Frame, width_px: int) -> None:
    labels = disc.map.labels_in(frame)
    for label, part in enumerate(("disc", "cup"), 1):
        region = (labels >= label).view(np.uint8)
        outlines, _ = cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        cv2.polylines(picture, outlines, True, COLOURS[part], width_px, cv2.LINE_AA)


def _draw_lines(picture: NDArray[np.uint8], lines: NDArray[np.float64], mark: str, width_px: int) -> None:
    """`lines` is (lines, points, 2)."""
    points = np.rint(lines * 2**SUBPIXEL_BITS).astype(np.int32)
    cv2.polylines(picture, list(points), False, COLOURS[mark], width_px, cv2.LINE_AA, SUBPIXEL_BITS)
