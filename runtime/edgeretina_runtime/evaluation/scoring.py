"""The figures that models are judged by, as plain functions of labels and predictions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..datasets.labels import ARTERY, UNSURE, VEIN

BOOTSTRAP_DRAWS = 400


def auc(labels: ArrayLike, scores: ArrayLike) -> float:
    """Area under the ROC curve over the labels that are not NaN; NaN unless both classes occur."""
    labels, scores = np.ravel(labels), np.ravel(scores)
    positives, negatives = scores[labels == 1], np.sort(scores[labels == 0])
    if not len(positives) or not len(negatives):
        return math.nan
    beaten = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(beaten.mean() / (2 * len(negatives)))


def odir_score(labels: NDArray[np.floating], probabilities: NDArray[np.floating]) -> dict[str, float]:
    """The ODIR-2019 challenge's score of a (patients, classes) table. Its "F1" is accuracy."""
    truth, called = labels.ravel() == 1, probabilities.ravel() > 0.5
    accuracy = float((truth == called).mean())
    by_chance = float(truth.mean() * called.mean() + (1 - truth.mean()) * (1 - called.mean()))
    parts = {
        "kappa": ratio(accuracy - by_chance, 1 - by_chance),
        "f1": accuracy,
        "auc": auc(labels, probabilities),
    }
    return {"score": sum(parts.values()) / 3, **parts}


def dice(first: NDArray[np.bool_], second: NDArray[np.bool_]) -> float:
    """Overlap of two masks. Two empty masks agree."""
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return float(2 * np.count_nonzero(first & second) / total) if total else 1.0


def av_confusion(label: NDArray[np.uint8], predicted: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Pixel counts, (label, prediction), over background, artery and vein. Add these up to pool a set."""
    return np.bincount((label * 3 + predicted).ravel(), minlength=12).reshape(4, 3)[:UNSURE]


def av_scores(confusion: NDArray[np.int64]) -> dict[str, float]:
    sizes = confusion.sum(0) + confusion.sum(1)
    return {
        "artery_dice": ratio(2 * confusion[ARTERY, ARTERY], sizes[ARTERY]),
        "vein_dice": ratio(2 * confusion[VEIN, VEIN], sizes[VEIN]),
        "av_accuracy": ratio(np.trace(confusion[1:, 1:]), int(confusion[1:, 1:].sum())),
    }


def sigmoid(logits: NDArray[Any]) -> NDArray[Any]:
    """By tanh, which cannot overflow."""
    return np.asarray((1 + np.tanh(logits / 2)) / 2)


def ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan


def share(hits: ArrayLike) -> dict[str, Any]:
    """How many of `hits` are true, with the 95% interval. Empty when there are none to count."""
    count, total = int(np.count_nonzero(hits)), int(np.size(hits))
    if not total:
        return {}
    return {"share": count / total, "count": count, "total": total, "interval": wilson_interval(count, total)}


def bootstrap(figures: Callable[[NDArray[np.intp]], dict[str, float]], count: int) -> dict[str, Any]:
    """Each figure with its 95% interval, from drawing the `count` patients or photos again, seeded."""
    draws = np.random.default_rng(0).integers(count, size=(BOOTSTRAP_DRAWS, count))
    again = [figures(draw) for draw in draws]
    found = {}
    for name, value in figures(np.arange(count)).items():
        if values := [each[name] for each in again if not math.isnan(each[name])]:
            found[name] = {"value": value, "interval": np.quantile(values, [0.025, 0.975]).tolist()}
    return found


def wilson_interval(count: int, total: int) -> tuple[float, float]:
    """The 95% interval of a proportion (Wilson 1927)."""
    z = 1.959964
    centre = count + z * z / 2
    spread = z * math.sqrt((count * (total - count) / total if total else 0) + z * z / 4)
    return max(0.0, (centre - spread) / (total + z * z)), min(1.0, (centre + spread) / (total + z * z))
