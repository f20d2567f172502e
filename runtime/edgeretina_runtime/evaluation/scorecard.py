"""Collects one data set's results, photo by photo. It keeps pixel counts, not masks, to save memory."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from ..backends.interface import Tensors
from ..bundle.manifest import BundleManifest
from ..bundle.pipeline import Pipeline
from ..datasets.labels import expert_cup_to_disc_ratio, point, read_av_mask, read_region_mask
from ..datasets.manifests import Row
from ..drawing.placement import PlacedMap
from ..errors import PhotoError
from ..results.result import Result
from .diseases import disease_figures, figures_by_group, quality_figures, retinopathy_figures, urgency_figures
from .lesions import LesionTally
from .scoring import av_confusion, av_scores, bootstrap, dice, share
from .subjects import Case, patients_of, photos_of


def tasks_for(row: Row, manifest: BundleManifest) -> list[str]:
    wanted = ["diseases", "landmarks", "lesions", *(["vessels"] if row.text("av") else [])]
    return [task for task in wanted if task in manifest.tasks]


class Scorecard:
    """A photo with no result, or with nothing found, counts as a miss and is never left out."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.cases: list[Case] = []
        self.errors: list[str] = []
        self._confusions: dict[str, list[Any]] = defaultdict(list)
        self._means: dict[str, list[float]] = defaultdict(list)
        self._lesions = LesionTally()
        self._shares: dict[str, list[bool]] = defaultdict(list)

    def add(self, row: Row, result: Result, tensors: Tensors) -> None:
        self.cases.append(Case(row, result.to_dict()))
        self._score_vessels(row, result, tensors)
        self._score_landmarks(row, result)
        self._score_lesions(row, result)

    def add_failure(self, row: Row, error: PhotoError) -> None:
        self.cases.append(Case(row, {}))
        self.errors.append(str(error))
        self._score_vessels(row, None, {})
        self._score_landmarks(row, None)
        self._score_lesions(row, None)

    def figures(self) -> dict[str, Any]:
        photos = photos_of(self.cases, self.pipeline.manifest.labels["diseases"])
        patients = patients_of(self.cases, self.pipeline)
        landmarks: dict[str, Any] = {name: float(np.mean(values)) for name, values in self._means.items()}
        figures = {
            "photos": len(self.cases),
            "limited_to": list(photos.limited_to or ()),
            "errors": self.errors,
            **{name: _vessel_figures(np.array(each)) for name, each in self._confusions.items()},
            "lesions": self._lesions.figures(),
            "landmarks": landmarks | {name: share(hits) for name, hits in self._shares.items()},
            "quality": quality_figures(self.cases),
            "by_photo": disease_figures(photos),
            "urgent": urgency_figures(self.cases, photos),
            "retinopathy": retinopathy_figures(self.cases, photos),
            "by_patient": disease_figures(patients),
            "by_group": figures_by_group(patients if patients.rows else photos),
        }
        return _without_gaps(figures)

    def _score_vessels(self, row: Row, result: Result | None, tensors: Tensors) -> None:
        if not (file := row.file("av")):
            return
        label = read_av_mask(file)
        voted = unvoted = None
        if result and result.vessels:
            voted = result.vessels.found.map
            is_vein = (127.9 + 127 * np.tanh(tensors["vessel_logits"][0, 1] / 2)).astype(np.uint8)
            unvoted = replace(voted, planes=np.stack([voted.planes[0], is_vein]))
        self._confusions["vessels"].append(av_confusion(label, _labels(voted, label.shape)))
        self._confusions["vessels_before_vote"].append(av_confusion(label, _labels(unvoted, label.shape)))

    def _score_lesions(self, row: Row, result: Result | None) -> None:
        if any(output.keys == ["lesions"] for output in self.pipeline.manifest.outputs):
            self._lesions.add(row, result)

    def _score_landmarks(self, row: Row, result: Result | None) -> None:
        disc, heights = result.disc if result else None, {}
        for name, least in (("disc", 1), ("cup", 2)):
            if file := row.file(name):
                label = read_region_mask(file)
                found = _labels(disc.found.map if disc else None, label.shape) >= least
                self._means[f"{name}_dice"].append(dice(label, found))
                heights[name] = label.any(1).mean()
        ratio = expert_cup_to_disc_ratio(row)
        if ratio is None and "cup" in heights and heights.get("disc"):
            ratio = heights["cup"] / heights["disc"]
        if ratio is not None:
            self._means["cup_to_disc_error"].append(abs(ratio - (disc.cup_to_disc_ratio if disc else 0)))
        for name, place in (("disc", disc and disc.center), ("fovea", result and result.fovea)):
            if not np.isnan(label_place := point(row, name)).any():
                hit = disc and place and math.dist(place, label_place) <= disc.diameter_px / 2
                self._shares[f"{name}_within_a_disc_radius"].append(bool(hit))
        if row.eye and "landmarks" in self.pipeline.manifest.tasks:
            self._shares["eye_seen_rightly"].append(bool(result and result.eye_seen == row.eye))


def _vessel_figures(confusions: Any) -> dict[str, Any]:
    intervals = bootstrap(lambda at: av_scores(confusions[at].sum(0)), len(confusions))
    return {**av_scores(confusions.sum(0)), "intervals": intervals}


def _labels(placed: PlacedMap | None, shape: tuple[int, ...]) -> Any:
    return placed.labels((shape[1], shape[0])) if placed else np.zeros(shape, np.uint8)


def _without_gaps(figures: dict[str, Any]) -> dict[str, Any]:
    """Drops the figures that are empty or NaN for lack of labels. JSON has no NaN."""
    inner = {
        name: _without_gaps(value) if isinstance(value, dict) else value for name, value in figures.items()
    }
    return {
        name: value
        for name, value in inner.items()
        if value not in ({}, []) and not (isinstance(value, float) and math.isnan(value))
    }
