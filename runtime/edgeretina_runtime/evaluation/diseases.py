"""Probabilities and outcomes against disease and quality labels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..datasets.labels import ODIR_LETTERS, REFERABLE, age_years, dr_grade, quality_label, sex
from .scoring import auc, bootstrap, odir_score, ratio, share
from .subjects import Case, Subjects

_OUTCOMES = ("refer", "no_finding", "retake", "not_fundus", "error")
_AGES = ((50, "age under 50"), (65, "age 50 to 64"), (np.inf, "age 65 and over"))


def disease_figures(subjects: Subjects) -> dict[str, Any]:
    known = ~np.isnan(subjects.labels)
    if not known.any():
        return {}
    classes: dict[str, Any] = {}
    for index, name in enumerate(subjects.classes):
        labels, flags = subjects.labels[:, index], subjects.flags[:, index]
        if known[:, index].any():
            classes[name] = {"auc": auc(labels, subjects.probabilities[:, index])}
            if name != "normal":
                classes[name] |= {
                    "sensitivity": share(flags[labels == 1]),
                    "specificity": share(~flags[labels == 0]),
                    "cleared": share(subjects.cleared[labels == 1]),
                }
    groups = {
        "disease": subjects.diseased,
        "healthy": subjects.healthy,
        "other": ~subjects.diseased & ~subjects.healthy,
    }
    figures = {
        "classes": classes,
        "outcome_by_label": {
            label: {outcome: int((subjects.outcomes[members] == outcome).sum()) for outcome in _OUTCOMES}
            for label, members in groups.items()
            if members.any()
        },
        "diseased_cleared": share(subjects.cleared[subjects.diseased]),
        "healthy_cleared": share(subjects.cleared[subjects.healthy]),
    }
    has_odirs = ODIR_LETTERS.keys() <= set(subjects.classes)
    scored = np.array([name in ODIR_LETTERS if has_odirs else name != REFERABLE for name in subjects.classes])
    whole = known[:, scored].all(1)
    # Where each photo names one finding, only the healthy have every label, and would score perfectly.
    if scored.sum() > 1 and (whole & subjects.diseased).any():
        truth, found = (table[whole][:, scored] for table in (subjects.labels, subjects.probabilities))
        figures["odir"] = _overall(truth, found)
        figures["odir"]["intervals"] = bootstrap(lambda at: _overall(truth[at], found[at]), len(truth))
    return figures


def _overall(labels: NDArray[Any], probabilities: NDArray[Any]) -> dict[str, Any]:
    aucs = [auc(*columns) for columns in zip(labels.T, probabilities.T, strict=True)]
    return odir_score(labels, probabilities) | {"mean_class_auc": float(np.mean(aucs))}


def figures_by_group(subjects: Subjects) -> dict[str, Any]:
    """The main figures for each sex and each age band."""
    groups: dict[str, list[int]] = {}
    for index, row in enumerate(subjects.rows):
        age = age_years(row)
        band = "" if age is None else next(name for limit, name in _AGES if age < limit)
        for group in filter(None, [sex(row), band]):
            groups.setdefault(group, []).append(index)
    found = {group: disease_figures(subjects.only(groups[group])) for group in sorted(groups)}
    return {
        group: {"count": len(groups[group])}
        | {name: each[name] for name in ("diseased_cleared", "healthy_cleared")}
        | {"odir_score": each.get("odir", {}).get("intervals", {}).get("score", {})}
        for group, each in found.items()
        if each
    }


def retinopathy_figures(cases: Sequence[Case], photos: Subjects) -> dict[str, Any]:
    grades = np.array([dr_grade(case.row) for case in cases], np.float32)
    graded = ~np.isnan(grades)
    name = next((name for name in (REFERABLE, "diabetic_retinopathy") if name in photos.classes), None)
    if not graded.any() or name is None:
        return {}
    truth, found = grades[graded] >= 2, photos.probabilities[graded, photos.classes.index(name)]
    return {
        "referable_auc": auc(truth, found),
        "intervals": bootstrap(lambda at: {"referable_auc": auc(truth[at], found[at])}, len(truth)),
        "referable_cleared": share(photos.cleared[grades >= 2]),
        "cleared_by_grade": {str(grade): share(photos.cleared[grades == grade]) for grade in range(5)},
        **grade_figures([case.result.get("dr_grade") for case in cases], grades),
    }


def grade_figures(found: Sequence[int | None], grades: NDArray[Any]) -> dict[str, Any]:
    """Cohen's kappa with quadratic weights. A photo with no grade counts as 0."""
    if all(grade is None for grade in found):
        return {}
    ours, truth = np.array([grade or 0 for grade in found])[~np.isnan(grades)], grades[~np.isnan(grades)]

    def kappa(at: Any) -> dict[str, float]:
        by_chance = ours[at].var() + truth[at].var() + (ours[at].mean() - truth[at].mean()) ** 2
        return {"kappa": 1 - ratio(float(np.square(ours[at] - truth[at]).mean()), float(by_chance))}

    return {"grade": kappa(slice(None)) | {"intervals": bootstrap(kappa, len(truth))}}


def urgency_figures(cases: Sequence[Case], photos: Subjects) -> dict[str, Any]:
    """The share of the photos with each label that is marked urgent."""
    urgent = np.array([bool(case.result.get("urgent")) for case in cases])
    labelled = zip(photos.classes, photos.labels.T == 1, strict=True)
    return {name: share(urgent[members]) for name, members in labelled} if urgent.any() else {}


def quality_figures(cases: Sequence[Case]) -> dict[str, Any]:
    rated = [case for case in cases if quality_label(case.row)]
    if not rated:
        return {}
    labels = np.array([quality_label(case.row) for case in rated])
    qualities = [case.result.get("quality", {"score": 0.0, "reasons": ["error"]}) for case in rated]
    kept = np.array([not quality["reasons"] for quality in qualities])
    cleared = np.array([case.result.get("outcome") == "no_finding" for case in rated])
    return {
        "reject_auc": auc(labels == "reject", [-quality["score"] for quality in qualities]),
        "good_kept": share(kept[labels == "good"]),
        "rejects_kept": share(kept[labels == "reject"]),
        "rejects_cleared": share(cleared[labels == "reject"]),
    }
