"""The gates that need labels. Each gives a figure before and after, its loss, and a verdict."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeretina_runtime.datasets.labels import ODIR_LETTERS
from edgeretina_runtime.evaluation.diseases import quality_figures
from edgeretina_runtime.evaluation.scoring import auc, odir_score, share
from edgeretina_runtime.evaluation.subjects import Subjects

from .evaluation_run import EvaluationRun
from .samples import MIN_POSITIVES

Gates = dict[str, dict[str, Any]]  # by title
PASSED, FAILED = "passed", "failed"
CHANCE = 0.05
# With fewer, one photo moves the score by about its whole budget.
MIN_FOR_AUC, MIN_FOR_ODIR, MIN_FOR_DICE = 10, 50, 3


def label_gates(reference: Subjects, exported: Subjects, budget: Mapping[str, float]) -> Gates:
    """What converting lost: each class's sensitivity, and the diseased photos that only the export clears."""
    gates = {
        title: _net_loss(before, after, "sensitivity_drop", budget)
        for title, before, after in _flags_of_positives(reference, exported)
    }
    turned = (exported.cleared & ~reference.cleared)[reference.diseased]
    gates["diseased photos that turn into no_finding"] = {
        "exported": share(turned),
        **_judge("newly_cleared", float(np.sum(turned)) / max(len(turned), 1), len(turned), budget),
    }
    return gates


def outcome_gates(given: Subjects, exported: Subjects, budget: Mapping[str, float]) -> Gates:
    """What the export lost against the model that the user gave, each at its own thresholds.

    Two equally good models differ on close calls, so a loss fails only if a sign test rules out chance.
    """
    sick, well = given.diseased, given.healthy
    rows = [
        *((*each, "sensitivity_drop") for each in _flags_of_positives(given, exported)),
        ("diseased photos not cleared", ~given.cleared[sick], ~exported.cleared[sick], "newly_cleared"),
        ("healthy photos cleared", given.cleared[well], exported.cleared[well], "sensitivity_drop"),
    ]
    gates = {}
    for title, before, after, limit in rows:
        gates[title] = _net_loss(before, after, limit, budget)
        changed, gained = int((before != after).sum()), int((after & ~before).sum())
        by_chance = sum(math.comb(changed, count) for count in range(gained + 1)) / 2**changed
        if gates[title]["verdict"] == FAILED and by_chance > CHANCE:
            gates[title]["verdict"] = "over budget, but by too few photos to rule out chance"
    return gates


def score_gates(given: EvaluationRun, exported: EvaluationRun, budget: Mapping[str, float]) -> Gates:
    """Each score on the validation rows, against the given model's, with the `networks` that it judges.

    A score judges only the last network of its task. It can hide a large loss in one that merely informs it.
    """
    outputs = exported.screener.bundle.manifest.outputs
    before = {title: value for title, _, value, _, _ in _scores(given)}
    return {
        title: {
            "reference": before[title],
            "exported": value,
            "networks": max((each.networks for each in outputs if task in each.tasks), key=len)[-1:],
            **_judge("score_drop", before[title] - value, count, budget, least, "photos"),
        }
        for title, task, value, count, least in _scores(exported)
    }


def gate_problems(gates: Gates) -> list[str]:
    return [
        f"{title}: a loss of {gate['loss']:.3f} on {gate['positives']} photos, "
        f"against a budget of {gate['budget']}."
        for title, gate in gates.items()
        if gate["verdict"] == FAILED
    ]


def _scores(run: EvaluationRun) -> Iterator[tuple[str, str, float, int, int]]:
    """Each score's title, its task, its value, its count of photos, and the least count that judges."""
    photos = run.photos(only_validation=True)
    labels, found = photos.labels, photos.probabilities
    counts = np.minimum((labels == 0).sum(0), (labels == 1).sum(0))
    if len(scored := np.flatnonzero(counts >= MIN_FOR_AUC)):
        mean = float(np.mean([auc(labels[:, at], found[:, at]) for at in scored]))
        labelled = int((~np.isnan(labels[:, scored])).any(1).sum())
        yield f"mean AUC of {len(scored)} of {len(counts)} classes", "diseases", mean, labelled, MIN_FOR_AUC
    odirs = np.isin(photos.classes, list(ODIR_LETTERS))
    whole = ~np.isnan(labels[:, odirs]).any(1)
    if odirs.sum() == len(ODIR_LETTERS) and len(np.unique(labels[whole][:, odirs])) == 2:
        score = odir_score(labels[whole][:, odirs], found[whole][:, odirs])["score"]
        yield "ODIR score, by photo", "diseases", score, int(whole.sum()), MIN_FOR_ODIR
    quality = quality_figures(run.cases(only_validation=True))
    if not math.isnan(quality.get("reject_auc", math.nan)):
        rejects = quality["rejects_kept"]["total"]
        yield "AUC for the photos graded reject", "quality", quality["reject_auc"], rejects, MIN_FOR_AUC
    # A scorecard names its sections after the tasks.
    for data, figures in run.scores.items():
        for task in run.screener.bundle.manifest.tasks:
            for name, value in figures.get(task, {}).items():
                if name.endswith("_dice"):
                    title = f"{name.removesuffix('_dice')} Dice on {data}"
                    yield title, task, value, figures["photos"], MIN_FOR_DICE


def _flags_of_positives(
    reference: Subjects, exported: Subjects
) -> Iterator[tuple[str, NDArray[np.bool_], NDArray[np.bool_]]]:
    for at, name in enumerate(reference.classes):
        if name != "normal":
            before, after = (side.flags[side.labels[:, at] == 1, at] for side in (reference, exported))
            yield f"sensitivity for {name}", before, after


def _net_loss(
    before: NDArray[np.bool_], after: NDArray[np.bool_], limit: str, budget: Mapping[str, float]
) -> dict[str, Any]:
    loss = (int(before.sum()) - int(after.sum())) / max(len(before), 1)
    return {"reference": share(before), "exported": share(after), **_judge(limit, loss, len(before), budget)}


def _judge(
    limit: str,
    loss: float,
    count: int,
    budget: Mapping[str, float],
    least: int = MIN_POSITIVES,
    counted: str = "positives",
) -> dict[str, Any]:
    verdict = PASSED if loss <= budget[limit] else FAILED
    if count < least:
        verdict = f"too few {counted} to judge: it takes {least}"
    return {"positives": count, "loss": loss, "budget": f"{limit}={budget[limit]:g}", "verdict": verdict}
