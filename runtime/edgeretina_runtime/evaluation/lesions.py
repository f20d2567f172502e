"""Lesion masks against label pictures, and how often a healthy eye is marked."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..datasets.labels import dr_grade, eye_labels, read_lesion_masks
from ..datasets.manifests import Row
from ..measurements.catalogue import LESION_KINDS
from ..results.result import Result
from .scoring import bootstrap, ratio, share

MARKED_SHARE = 1e-4  # of the photo, under haemorrhages and exudates


class LesionTally:
    def __init__(self) -> None:
        self._pixels: list[Any] = []  # for each photo and kind: in both masks, and in each, added up
        self._marked: list[bool] = []

    def add(self, row: Row, result: Result | None) -> None:
        lesions = result.lesions if result else None
        if labels := read_lesion_masks(row):
            pixels = np.zeros((len(LESION_KINDS), 2), np.int64)
            for kind, label in labels.items():
                found = lesions.found.map.labels(label.shape[::-1]) == kind + 1 if lesions else label & False
                pixels[kind] = (found & label).sum(), found.sum() + label.sum()
            self._pixels.append(pixels)
        elif result and lesions and dr_grade(row) == 0 and eye_labels(row, ["normal"])[0] != 0:
            area_px = sum(lesions.found.shares[1:]) * result.field_box[2] ** 2
            self._marked.append(area_px > MARKED_SHARE * result.width * result.height)

    def figures(self) -> dict[str, Any]:
        figures: dict[str, Any] = {"healthy_marked": share(self._marked)}
        if not self._pixels:
            return figures
        pixels = np.array(self._pixels)
        intervals = bootstrap(lambda at: _dice(pixels[at]), len(pixels))
        return figures | _dice(pixels) | {"intervals": intervals}


def _dice(pixels: Any) -> dict[str, float]:
    pooled = zip(LESION_KINDS, pixels.sum(0), strict=True)
    return {f"{kind}_dice": ratio(2 * both, total) for kind, (both, total) in pooled}
