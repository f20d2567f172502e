"""Fits how much each sign from another network, such as a lesion's area, adds to each disease's logit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..backends.interface import Tensors
from ..bundle.manifest import BundleManifest
from .scoring import sigmoid

GRAPH = "weigh_signs"
MIN_OF_EACH_LABEL = 20
_PRIOR_STRENGTH = 6.0  # holds the weights near the old ones
_SOURCE_PRIOR_STRENGTH = 0.3
_ROUNDS = 300


def fit_sign_weights(
    manifest: BundleManifest, photos: Sequence[Tensors], labels: NDArray[Any], sources: Sequence[Any]
) -> list[list[float]]:
    """(classes, signs), by logistic regression. A sign never counts against its disease.

    Each source has an intercept of its own, so a sign gains nothing by telling the cameras apart.
    """
    logit_name, _, *sign_names = manifest.graph(GRAPH).inputs
    logits = np.array([photo[logit_name] for photo in photos], float)
    signs = np.array([np.concatenate([photo[name] for name in sign_names]) for photo in photos], float)
    of_source = np.array([[source == each for each in dict.fromkeys(sources)] for source in sources], float)
    weights = np.array(manifest.settings["sign_weights"], float)
    for index, name in enumerate(manifest.labels["diseases"]):
        column, known = labels[:, index], ~np.isnan(labels[:, index])
        used = np.array([name in (*sign["diseases"], "normal") for sign in manifest.labels["signs"]])
        if used.any() and min((column == 0).sum(), (column == 1).sum()) >= MIN_OF_EACH_LABEL:
            direction = -1 if name == "normal" else 1
            inputs = logits[known, index], direction * signs[known][:, used], of_source[known], column[known]
            weights[index, used] = direction * _fit(*inputs, direction * weights[index, used])
    return list(weights.round(4).tolist())


def _fit(
    logits: NDArray[Any],
    signs: NDArray[Any],
    of_source: NDArray[Any],
    labels: NDArray[Any],
    old: NDArray[Any],
) -> NDArray[Any]:
    """The signs' weights, relative to the logit's, by one Newton step at a time on each in turn."""
    design = np.column_stack([logits, signs - signs.mean(0), of_source])
    start = np.concatenate([[1], old, np.zeros(of_source.shape[1])])
    is_slope = np.arange(len(start)) <= len(old)
    strength = np.where(is_slope, _PRIOR_STRENGTH, _SOURCE_PRIOR_STRENGTH)
    least = np.concatenate([[0.2], np.zeros(len(old)), np.full(of_source.shape[1], -np.inf)])
    fit = start.copy()
    for at in list(range(len(fit))) * _ROUNDS:
        probabilities = sigmoid(design @ fit)
        slope = design[:, at] @ (labels - probabilities) - strength[at] * (fit[at] - start[at])
        curvature = design[:, at] ** 2 @ (probabilities * (1 - probabilities)) + strength[at]
        fit[at] = max(fit[at] + np.clip(slope / curvature, -0.2, 0.2), least[at])
    return np.asarray(fit[1 : 1 + len(old)] / fit[0])


def carried_weights(old: BundleManifest, new: BundleManifest) -> list[list[float]]:
    """`old`'s weights for the signs that `new` has, when the disease network stays and another changes."""
    names = [sign["name"] for sign in old.labels["signs"]]
    rows = (dict(zip(names, row, strict=True)) for row in old.settings["sign_weights"])
    return [[row.get(sign["name"], 0.0) for sign in new.labels["signs"]] for row in rows]
