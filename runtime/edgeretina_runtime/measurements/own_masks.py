"""`measure`: vessel measurements from a user's own masks, by the same graphs and code as a screening."""

from __future__ import annotations

import functools
import warnings
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from ..backends.onnx_cpu import OnnxRuntimeBackend
from ..bundle.folder import Bundle
from ..bundle.pipeline import Pipeline
from ..errors import UsageError
from ..photo.raster import MAX_PIXELS
from .catalogue import Measurement, scale_input
from .mask_colours import dim_colours, wrong_colours
from .segment_table import SegmentTable
from .table import name_measurements

_GRAPHS = ("interpret_masks", "interpret_vessels", "interpret_measurements")
_AV_FORMS = (
    "Give 0 for background, 1 for artery, 2 for vein and 3 for a crossing; "
    "or an RGB picture with pure red arteries and pure blue veins on black."
)


class Measurements(dict[str, Measurement]):
    """As `Result.measurements`, with the `segments` that they come from."""

    segments: SegmentTable

    def to_dict(self) -> dict[str, Any]:
        return {name: asdict(measured) for name, measured in self.items()}


def measure(
    av_mask: ArrayLike,
    disc_mask: ArrayLike | None = None,
    *,
    field_mask: ArrayLike | None = None,
    microns_per_px: float | None = None,
) -> Measurements:
    """Measure masks of one size. docs/measurements.md gives their forms.

    `av_mask` holds 1 for artery and 2 for vein; `disc_mask` 1 for rim and 2 for cup. `field_mask`
    marks the retina; without it, the whole mask counts as retina.
    """
    planes = _vessel_planes(_as_array(av_mask))
    shape = planes[0].shape
    disc = _flat(disc_mask, shape, "disc_mask", 0)
    field = _flat(field_mask, shape, "field_mask", 1)
    if not field.any():
        raise UsageError("field_mask is empty. Mark the retina with any value above 0, or leave it out.")
    outlines = _disc_and_cup(disc)
    planes += [each.view(np.uint8) * np.uint8(255) for each in (*outlines, field > 0)]

    pipeline = _pipeline()
    manifest = pipeline.manifest
    square, box = _to_square(planes, manifest.working_size_px)
    inputs = {"mask_planes": square, "field_box": box, "too_poor": np.zeros((), np.uint8)}
    inputs["microns_per_px"] = np.array(scale_input(microns_per_px), np.float32)
    tensors = pipeline.run(map(manifest.graph, _GRAPHS), inputs | {"is_fundus": 1})
    if not tensors["vessel_fraction"] and (square[0, 1:-1, 1:-1] > 127).any():
        raise UsageError(f"av_mask has more vessel than any retina. Is it inverted? {_AV_FORMS}")

    measured = Measurements(name_measurements(tensors, manifest))
    measured.segments = SegmentTable.from_tensors(tensors)
    if tensors["disc_found"] and not outlines[1].any():
        measured["cup_to_disc_ratio"] = Measurement(None, measured["cup_to_disc_ratio"].unit, "no_cup")
    _warn_if_swapped(measured.segments)
    return measured


@functools.cache
def _pipeline() -> Pipeline:
    bundle = Bundle.open()
    return Pipeline(bundle, OnnxRuntimeBackend(bundle, 1))


def _as_array(mask: ArrayLike) -> NDArray[Any]:
    """A palette picture is read by its colours if they are red and blue, and else by its indices."""
    if isinstance(mask, Image.Image) and mask.mode == "P":
        colours = np.asarray(mask.convert("RGB"))
        if colours.any() and not wrong_colours(colours):
            return colours
    return np.asarray(mask)


def _warn_if_swapped(segments: SegmentTable) -> None:
    """No colour shows that red and blue are swapped, but a retina's main veins are its widest vessels."""
    kinds, widths, lengths = segments.kind, segments.width_px, segments.length_px
    if {"artery", "vein"} <= set(kinds):
        artery, vein = (
            np.average(widths[kinds == kind] ** 2, weights=lengths[kinds == kind] + 1e-6) ** 0.5
            for kind in ("artery", "vein")
        )
        if artery > 1.05 * vein:
            warnings.warn(
                "av_mask's arteries are wider than its veins, which is rare. Are they swapped? "
                "OpenCV reads a picture as BGR, so give picture[..., ::-1].",
                stacklevel=3,
            )


def _vessel_planes(mask: NDArray[Any]) -> list[NDArray[np.uint8]]:
    """How much of each pixel is vessel, artery and vein."""
    is_picture = mask.ndim == 3 and mask.shape[2] in (3, 4) and mask.dtype == np.uint8
    if not (mask.ndim == 2 or is_picture) or not 0 < mask.shape[0] * mask.shape[1] <= MAX_PIXELS:
        raise UsageError(f"av_mask is {mask.dtype} with the shape {mask.shape}. {_AV_FORMS}")
    if is_picture:
        if mask.shape[2] == 4 and 0 < mask[..., 3].max() != mask[..., 3].min():  # transparent is background
            mask = (mask[..., :3] * (mask[..., 3:] / np.float32(mask[..., 3].max()))).round().astype(np.uint8)
        red, green, blue = (np.ascontiguousarray(mask[..., channel]) for channel in range(3))
        if red.any() and np.array_equal(red, blue):
            raise UsageError(f"av_mask is grey, so it does not tell arteries from veins. {_AV_FORMS}")
        if problem := wrong_colours(mask[..., :3]) or dim_colours(mask[..., :3]):
            raise UsageError(f"av_mask {problem}. {_AV_FORMS}")
        return [np.maximum(np.maximum(red, green), blue), red, blue]
    with np.errstate(invalid="ignore"):
        labels = mask.astype(np.uint8)
    if mask.dtype == bool or np.max(labels) > 3 or not np.array_equal(labels, mask):
        raise UsageError(f"av_mask holds the values {np.unique(mask)[:6].tolist()}. {_AV_FORMS}")
    return [each.view(np.uint8) * np.uint8(255) for each in (labels > 0, labels == 1, labels == 2)]


def _flat(mask: ArrayLike | None, shape: tuple[int, ...], name: str, default: int) -> NDArray[Any]:
    flat = np.full(shape, default, np.uint8) if mask is None else np.asarray(mask)
    if flat.shape != shape:
        raise UsageError(f"{name} has the shape {flat.shape}. Give one plane of av_mask's size, {shape}.")
    return flat


def _disc_and_cup(mask: NDArray[Any]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    disc, top = mask != 0, mask.max()
    if not np.isin(mask[disc], (1, 2) if top == 2 else top).all():
        raise UsageError(
            f"disc_mask holds the values {np.unique(mask)[:6].tolist()}. "
            "Give 0 for background, 1 for rim and 2 for cup; or one value for the whole disc."
        )
    if disc.mean() > 0.5:
        raise UsageError("disc_mask marks most of the picture. Is it inverted? Give 0 for the background.")
    return disc, mask == 2


def _to_square(planes: list[NDArray[np.uint8]], size: int) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """Crops the planes to a square around the field (the last plane) and resizes it. Also gives its box."""
    import cv2

    left, top, width, height = cv2.boundingRect(planes[-1])
    side = max(width, height)
    before_x, before_y = (side - width) // 2, (side - height) // 2
    margins = (before_y, side - height - before_y, before_x, side - width - before_x)
    crops = (plane[top : top + height, left : left + width] for plane in planes)
    method = cv2.INTER_AREA if side > size else cv2.INTER_LINEAR
    resized = [
        cv2.resize(
            cv2.copyMakeBorder(crop, *margins, cv2.BORDER_CONSTANT), (size, size), interpolation=method
        )
        for crop in crops
    ]
    return np.array(resized, np.uint8), np.array([left - before_x, top - before_y, side], np.float32)
