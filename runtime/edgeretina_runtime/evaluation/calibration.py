"""Fitting a bundle's probabilities and thresholds to labelled photos."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from ..backends.interface import Tensors
from ..bundle.folder import SIGN_OFF, Bundle
from ..bundle.pipeline import Pipeline
from ..datasets.labels import check_diagnoses, eye_labels
from ..datasets.manifests import Row
from ..datasets.splits import data_name
from ..errors import PhotoError, UsageError
from ..parity.golden import with_settings
from ..screening.screener import Screener, refers_setting
from .few_photos import allowed_misses, limits
from .overlap import learned_from, once_each, photo_key, rows_to_fit, trained_on
from .rare_diseases import own_threshold
from .scoring import share, sigmoid
from .signs import GRAPH as SIGNS_GRAPH
from .signs import fit_sign_weights
from .stated import has_min_normal, with_stated
from .subjects import Case, Subjects, patients_of, photos_of

DEFAULT_SENSITIVITY = 0.86
MIN_DISEASED = 20  # with fewer, the sensitivity's 95% interval is wider than 30 points
MIN_OF_EACH_LABEL = 10
LOWEST_THRESHOLD, HIGHEST_THRESHOLD = 0.001, 0.5
MOST_MARGIN = 0.02
HEALTHY_GIVEN_UP = 0.05  # the share of unflagged healthy photos that `min_normal` refers
MIN_HEALTHY = 20
LOWEST_MIN_NORMAL = 0.3  # less is no evidence of health, however weak the network
DECIDED = ("refer", "no_finding")
_PRIOR_STRENGTH = 2.0


class TooFewLabels(UsageError):
    """There are too few diseased photos to fit a threshold."""


@dataclass(frozen=True)
class _Screened:
    case: Case
    inputs: Tensors  # the inputs of the deciding graphs, without the settings; empty for `not_fundus`


def calibration_rows(bundle: Bundle, manifests: Iterable[str | Path]) -> list[Row]:
    """The rows to calibrate on: never `test` rows, nor photos that trained the disease network."""
    learned = learned_from(bundle, ["diseases"])
    rows = [row for manifest in manifests for row in rows_to_fit(manifest, learned)]
    return list(itertools.compress(rows, ~trained_on(rows, learned)))


def count_diseased(rows: Sequence[Row], classes: Sequence[str]) -> int:
    """How many different patients have a disease. A photo with no patient counts as one."""
    is_disease = np.not_equal(classes, "normal")
    diseased = (row for row in rows if (eye_labels(row, classes)[is_disease] == 1).any())
    return len({(row.manifest, row.patient) if row.patient else photo_key(row.photo) for row in diseased})


def calibrate(
    screener: Screener,
    rows: Sequence[Row],
    sensitivity: float = DEFAULT_SENSITIVITY,
    refer: Iterable[str] | None = None,
    stated: Mapping[str, float] | None = None,
    held_out: Mapping[str, Sequence[float]] | None = None,
) -> Bundle:
    """The screener's bundle, unsaved, with probabilities and thresholds fitted to `rows`.

    All diseases share one threshold on their calibrated probability, since that catches the most
    diseased for a given number of referrals. It is about the highest at which each manifest with enough
    diseased reaches `sensitivity`. A rare disease may get a lower one. A disease with too few labels keeps
    its old calibration, and one with no positive label also keeps its old threshold. `min_normal` is fitted
    last, so it can only raise the sensitivity. A photo counts once, however often it is listed. `stated`
    thresholds, by class, then replace the fitted ones.

    `held_out` is for photos that trained the network: the logits, by `photo_key`, of networks that were
    trained alike without them. Only those photos are then used, with those logits. Since they are few,
    the threshold must show `sensitivity` beyond chance, and not only reach it.
    """
    if not 0 < sensitivity <= 1:
        raise UsageError(
            f"The sensitivity is {sensitivity}. Give a share above 0 and at most 1, such as 0.9."
        )
    manifest = screener.bundle.manifest
    classes = manifest.labels["diseases"]
    settings = manifest.settings | ({} if refer is None else {"refers": refers_setting(classes, refer)})
    check_diagnoses(rows, classes)
    rows = [row for row in rows if not held_out or photo_key(row.photo) in held_out]
    rows = once_each([row for row in rows if not np.isnan(eye_labels(row, classes)).all()], classes)
    labels = np.array([eye_labels(row, classes) for row in rows]).reshape(-1, len(classes))
    if _has_referring_disease(labels, settings).sum() < MIN_DISEASED:
        raise _too_few()
    screened = [
        _screen(screener, row, held_out[photo_key(row.photo)] if held_out else None)
        for row in tqdm(rows, "calibrate", unit="photo", mininterval=2, delay=2)
    ]

    is_fundus = [bool(each.inputs) for each in screened]
    if "sign_weights" in settings and any(is_fundus):
        settings["sign_weights"] = _refit_signs(screener.pipeline, screened, labels)
    logits = np.array([each.inputs["disease_logits"] for each in screened if each.inputs]).reshape(
        -1, len(classes)
    )
    old = zip(settings["calibration_scale"], settings["calibration_bias"], strict=True)
    # A new network has no calibration to keep, and a rare class without one would decide for all.
    least = 1 if held_out else MIN_OF_EACH_LABEL
    fitted = [fit_platt(*each, least) for each in zip(logits.T, labels[is_fundus].T, old, strict=True)]
    settings["calibration_scale"], settings["calibration_bias"] = map(list, zip(*fitted, strict=True))

    probabilities = sigmoid(logits * settings["calibration_scale"] + settings["calibration_bias"])
    own = [
        own_threshold(*each, sensitivity) for each in zip(probabilities.T, labels[is_fundus].T, strict=True)
    ]
    ceilings = np.maximum(np.round(own, 4), LOWEST_THRESHOLD)
    moves = (labels == 1).any(0) & np.not_equal(classes, "normal")
    unfitted = {"min_normal": 0.0} if has_min_normal(manifest) else {}

    def at(threshold: float) -> dict[str, Any]:
        thresholds = np.where(moves, np.minimum(threshold, ceilings), settings["thresholds"]).tolist()
        return settings | {"thresholds": thresholds} | unfitted

    def missed(threshold: float) -> list[tuple[int, int]]:
        """The diseased cleared, and decided, in each set that has enough of them, or in all together."""
        sets = _judge(screener.pipeline, screened, at(threshold)).values()
        found = [each.outcomes[_has_referring_disease(each.labels, settings)] for each in sets]
        judged = [each for each in found if len(each) >= MIN_DISEASED] or [np.concatenate(found)]
        if len(judged[0]) < MIN_DISEASED:
            raise _too_few()
        # A retake is not a catch: the next photo may be cleared.
        return [(int((each == "no_finding").sum()), int(np.isin(each, DECIDED).sum())) for each in judged]

    def is_sensitive(threshold: float) -> bool:
        if held_out:
            return all(
                count <= max(allowed_misses(total, sensitivity), 0) for count, total in missed(threshold)
            )
        return all(1 - count / max(total, 1) >= sensitivity for count, total in missed(threshold))

    if not is_sensitive(LOWEST_THRESHOLD):
        raise UsageError(
            f"No threshold catches {sensitivity:.0%} of these diseased. Give a lower sensitivity."
        )
    highest = _highest(is_sensitive, LOWEST_THRESHOLD, HIGHEST_THRESHOLD)
    # One patient lies just above that, and rounding would clear them. So go halfway to the next.
    counts, floor = missed(highest), max(LOWEST_THRESHOLD, highest - 2 * MOST_MARGIN)
    low = round((highest + _highest(lambda threshold: missed(threshold) != counts, floor, highest)) / 2, 4)

    fitted_settings = at(low)
    if has_min_normal(manifest):
        fitted_settings["min_normal"] = _fit_min_normal(screener.pipeline, screened, fitted_settings)
    fitted_settings = with_stated(fitted_settings, manifest, stated or {})
    sets = _judge(screener.pipeline, screened, fitted_settings)
    reached = {
        name: {
            "diseased_cleared": share(each.cleared[_has_referring_disease(each.labels, settings)]),
            "healthy_cleared": share(each.cleared[each.healthy]),
        }
        for name, each in sets.items()
    }
    referring = [name for name, refers in zip(classes, settings["refers"], strict=True) if refers]
    limit = {"limited_to": referring} if {*classes} - {*referring} - {"normal"} else {}
    record: dict[str, Any] = {"target_sensitivity": sensitivity, **limit, "threshold": low, "on": reached}
    if held_out:
        record["out_of_fold"] = True
        record["warnings"] = [sentence for each in sets.values() for sentence in limits(each)]
        if any(allowed_misses(total, sensitivity) < 0 for _, total in counts):
            record["warnings"].append(f"The diseased are too few to show a sensitivity of {sensitivity:.1%}.")
    scores = {"calibration": record} | ({"stated_thresholds": dict(stated)} if stated else {})
    return _refitted(screener.pipeline, fitted_settings, scores)


def state_thresholds(
    pipeline: Pipeline, stated: Mapping[str, float], refer: Iterable[str] | None = None
) -> Bundle:
    """The pipeline's bundle, unsaved, with these thresholds by class. Nothing is fitted."""
    manifest = pipeline.manifest
    settings = with_stated(manifest.settings, manifest, stated)
    if refer is not None:
        settings["refers"] = refers_setting(manifest.labels["diseases"], refer)
    every = manifest.scores.get("stated_thresholds", {}) | dict(stated)
    return _refitted(pipeline, settings, {"stated_thresholds": every})


def _refitted(pipeline: Pipeline, settings: dict[str, Any], scores: dict[str, Any]) -> Bundle:
    """Drops the old scores and sign-off, which were measured with the old thresholds."""
    refitted = with_settings(pipeline, settings)
    files = {name: content for name, content in refitted.files.items() if name != SIGN_OFF}
    return Bundle(replace(refitted.manifest, scores=scores), files)


def _refit_signs(
    pipeline: Pipeline, screened: Sequence[_Screened], labels: NDArray[Any]
) -> list[list[float]]:
    """Also gives each photo its `disease_logits` under the new weights."""
    manifest, photos = pipeline.manifest, [each for each in screened if each.inputs]
    sources, is_fundus = [each.case.row.manifest for each in photos], [bool(each.inputs) for each in screened]
    weights = fit_sign_weights(manifest, [each.inputs for each in photos], labels[is_fundus], sources)
    for each in photos:
        inputs = each.inputs | {"sign_weights": np.array(weights, np.float32)}
        each.inputs["disease_logits"] = pipeline.run([manifest.graph(SIGNS_GRAPH)], inputs)["disease_logits"]
    return weights


def _fit_min_normal(pipeline: Pipeline, screened: Sequence[_Screened], settings: dict[str, Any]) -> float:
    """The least `normal` probability that clears a photo. It catches diseases that no class names.

    It is set so that it refers HEALTHY_GIVEN_UP of the healthy photos that would otherwise be cleared.
    """
    classes = pipeline.manifest.labels["diseases"]
    old: float = pipeline.manifest.settings["min_normal"]
    if "normal" not in classes:
        return old
    decided = [_decide(pipeline, each, settings) for each in screened]
    photos = photos_of(decided, classes)
    normal = photos.probabilities[photos.healthy & photos.cleared, classes.index("normal")]
    if len(normal) < MIN_HEALTHY:
        return old
    return max(round(float(np.quantile(normal, HEALTHY_GIVEN_UP)), 4), LOWEST_MIN_NORMAL)


def _highest(holds: Callable[[float], bool], low: float, high: float) -> float:
    """The highest value at which `holds` is true, by bisection. `low` if there is none."""
    while high - low > 0.001:
        middle = round((low + high) / 2, 4)
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low


def fit_platt(
    logits: NDArray[Any], labels: NDArray[Any], old: tuple[float, float], least: int = MIN_OF_EACH_LABEL
) -> tuple[float, float]:
    """Platt scaling's scale and bias, held towards `old` so that few labels move it little."""
    if min((labels == 0).sum(), (labels == 1).sum()) < least:
        return old
    known = ~np.isnan(labels)
    design = np.column_stack([logits[known], np.ones(known.sum())])
    # The curvature is at most a quarter, so unlike Newton's steps, these cannot overshoot.
    inverse = np.linalg.inv(design.T @ design / 4 + _PRIOR_STRENGTH * np.eye(2))
    fit = np.array(old, float)
    for _ in range(2000):
        residuals = labels[known] - sigmoid(design @ fit)
        fit += inverse @ (design.T @ residuals - _PRIOR_STRENGTH * (fit - old))
    return (round(fit[0].item(), 4), round(fit[1].item(), 4)) if fit[0] > 0 else old


def _screen(screener: Screener, row: Row, logits: Sequence[float] | None) -> _Screened:
    """`logits`, if given, stand for the disease network's own."""
    manifest = screener.bundle.manifest
    try:
        result, tensors = screener.trace(row.photo, ["diseases"])
    except PhotoError as error:
        raise row.error(str(error)) from error
    graphs = [graph for graph in manifest.graphs if graph.name in ("interpret_diseases", SIGNS_GRAPH)]
    read = {name for graph in graphs for name in (*graph.inputs, graph.only_if) if name}
    names = read - manifest.settings.keys()
    inputs = {name: tensors[name] for name in names if result.diseases}
    if inputs and logits is not None:
        inputs["network_logits" if "network_logits" in inputs else "disease_logits"] = np.array(
            logits, np.float32
        )
    return _Screened(Case(row, result.to_dict()), inputs)


def _decide(pipeline: Pipeline, photo: _Screened, settings: dict[str, Any]) -> Case:
    """The photo's result under `settings`."""
    if not photo.inputs:
        return photo.case
    manifest = pipeline.manifest
    arrays = {name: np.asarray(value, np.float32) for name, value in settings.items()}
    tensors = pipeline.run([manifest.graph("interpret_diseases")], photo.inputs | arrays)
    columns = zip(manifest.labels["diseases"], tensors["probabilities"], tensors["flags"], strict=True)
    diseases = {name: {"probability": probability, "flagged": flag} for name, probability, flag in columns}
    outcome = manifest.labels["outcomes"][tensors["outcome"]]
    return Case(photo.case.row, photo.case.result | {"outcome": outcome, "diseases": diseases})


def _judge(
    pipeline: Pipeline, screened: Sequence[_Screened], settings: dict[str, Any]
) -> dict[str, Subjects]:
    """Each manifest's outcomes under `settings`: by patient and visit, or by photo if most are unpaired."""
    by_manifest: dict[Path, list[Case]] = {}
    for each in screened:
        by_manifest.setdefault(each.case.row.manifest, []).append(_decide(pipeline, each, settings))
    judged = {}
    for number, (manifest, cases) in enumerate(by_manifest.items(), start=1):
        patients = patients_of(cases, pipeline)
        is_paired = 4 * len(patients.labels) > len(cases)
        name = f"{number}. {data_name(manifest)}, {'patients' if is_paired else 'photos'}"
        judged[name] = patients if is_paired else photos_of(cases, pipeline.manifest.labels["diseases"])
    return judged


def _has_referring_disease(labels: NDArray[Any], settings: dict[str, Any]) -> NDArray[np.bool_]:
    return np.asarray((labels * settings["refers"] == 1).any(1))


def _too_few() -> TooFewLabels:
    return TooFewLabels(
        f"Fitting thresholds takes at least {MIN_DISEASED} patients or different photos with a disease "
        "that refers, outside the rows that train or test. "
        "Add labelled photos, or state the thresholds with --threshold."
    )
