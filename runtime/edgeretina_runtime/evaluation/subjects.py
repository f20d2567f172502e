"""Labelled photos, and the patients that they make up."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..bundle.pipeline import Pipeline
from ..datasets.labels import eye_labels, patient_labels
from ..datasets.manifests import Row
from ..results.patient import judge_patient


@dataclass(frozen=True)
class Case:
    row: Row
    result: dict[str, Any]  # `Result.to_dict()`; empty for a photo that failed


@dataclass(frozen=True)
class Subjects:
    """The labels and results of several photos, or of patients' visits. Each array has a row for each."""

    classes: Sequence[str]
    labels: NDArray[np.float32]  # NaN where unknown
    probabilities: NDArray[np.float32]  # 0 where there is no result, so that a failure counts as a miss
    flags: NDArray[np.bool_]
    outcomes: NDArray[np.str_]
    rows: Sequence[Row] = ()  # a patient's is that of their first photo
    limited_to: Sequence[str] | None = None  # the diseases that refer, where not all do

    @classmethod
    def of(
        cls,
        classes: Sequence[str],
        labels: Sequence[NDArray],
        results: Sequence[dict[str, Any]],
        rows: Sequence[Row],
        limited_to: Sequence[str] | None = None,
    ) -> Subjects:
        def table(key: str) -> NDArray[np.float32]:
            found = [result.get("diseases") or {} for result in results]
            cells = [[each[name][key] if each else 0 for name in classes] for each in found]
            return np.array(cells, np.float32).reshape(-1, len(classes))

        outcomes = np.array([result.get("outcome") or "error" for result in results], str)
        known = np.array(labels, np.float32).reshape(-1, len(classes))
        return cls(classes, known, table("probability"), table("flagged") > 0, outcomes, rows, limited_to)

    def only(self, chosen: Sequence[int]) -> Subjects:
        at = list(chosen)
        arrays = {name: getattr(self, name)[at] for name in ("labels", "probabilities", "flags", "outcomes")}
        return replace(self, rows=(), **arrays)

    @property
    def cleared(self) -> NDArray[np.bool_]:
        return self.outcomes == "no_finding"

    @property
    def diseased(self) -> NDArray[np.bool_]:
        """Labelled with a disease that refers."""
        if self.limited_to is None:
            return self._is_abnormal
        return np.asarray((self.labels[:, np.isin(self.classes, self.limited_to)] == 1).any(1))

    @property
    def _is_abnormal(self) -> NDArray[np.bool_]:
        return (self.labels == np.not_equal(self.classes, "normal")).any(1)

    @property
    def healthy(self) -> NDArray[np.bool_]:
        """Labelled `normal`, or as having none of the diseases."""
        is_normal = np.equal(self.classes, "normal")
        stated = (self.labels[:, is_normal] == 1).any(1) | (self.labels[:, ~is_normal] == 0).all(1)
        return stated & ~self._is_abnormal


def _limited_to(cases: Sequence[Case]) -> list[str] | None:
    return next(filter(None, (case.result.get("limited_to") for case in cases)), None)


def photos_of(cases: Sequence[Case], classes: Sequence[str]) -> Subjects:
    return Subjects.of(
        classes,
        [eye_labels(case.row, classes) for case in cases],
        [case.result for case in cases],
        [case.row for case in cases],
        _limited_to(cases),
    )


def patients_of(cases: Sequence[Case], pipeline: Pipeline) -> Subjects:
    """Each patient's visit that has a photo of each eye, judged as `Screener.screen_patient` judges it."""
    classes = pipeline.manifest.labels["diseases"]
    by_patient = defaultdict(list)
    for case in cases:
        if case.row.patient:
            by_patient[case.row.manifest, case.row.patient, case.row.visit].append(case)
    labels, results, rows = [], [], []
    for photos in by_patient.values():
        sides = [case.row.eye for case in photos]
        if {"left", "right"} <= set(sides):
            judged = judge_patient(pipeline, [case.result for case in photos], sides)
            diseases = {name: disease.to_dict() for name, disease in judged.diseases.items()}
            results.append({"outcome": judged.outcome, "diseases": diseases})
            labels.append(patient_labels([case.row for case in photos], classes))
            rows.append(photos[0].row)
    return Subjects.of(classes, labels, results, rows, _limited_to(cases))
