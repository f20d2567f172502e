"""Answers to a run's own photos from networks that never saw them. `export` fits the thresholds to these.

A small data set has too few validation rows for that. So the recipe is also trained once for each fold, for
as many steps as the run itself, and each fold's network answers the photos that it left out.
"""

import json
import math
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from edgeretina_runtime.atomic_write import atomic_write
from edgeretina_runtime.datasets.splits import split_rows
from edgeretina_runtime.errors import RunError, UsageError
from edgeretina_runtime.evaluation.overlap import photo_key, photos_in

from ..data.folds import Fold
from ..data.photo_stack import training_device
from ..data.squares import SquareCache
from ..recipes.recipe import Recipe
from ..tasks import task_for
from . import distributed
from .forward import forward
from .run import RECORD, Run
from .stages import train_stages

HELD_OUT = "held-out.json"
FORMAT_VERSION = 1


def train_with_folds(
    recipe: Recipe,
    data: Sequence[Path],
    out: Path,
    minutes: float = math.inf,
    cache: Path | None = None,
    parent: Run | None = None,
    workers: int | None = None,
    teachers: Sequence[Run] = (),
) -> Run:
    """Train a run, and the folds that its thresholds need, if any. They share `minutes` evenly."""
    deadline, cache = time.monotonic() + 60 * minutes, cache or out / "cache"
    train = partial(
        train_stages, recipe, data, cache=cache, parent=parent, workers=workers, teachers=teachers
    )
    task: Any = task_for(recipe)
    if not getattr(task, "threshold_folds", 0):
        return train(out, minutes)
    splits = split_rows(data)
    rows = splits["train"] + splits["val"]
    # No fold can leave out a photo that its starting weights or its teacher learned from.
    earlier = [path for run in [*filter(None, [parent]), *teachers] for path in run.data]
    is_learned = photos_in(rows, earlier, lambda manifest: split_rows([manifest])["train"])
    unseen = [row for row, learned in zip(rows, is_learned, strict=True) if not learned]
    task.warn_of_unlearned(splits["train"])
    if not task.needs_folds(unseen, splits["val"]):
        return train(out, minutes)

    folds = [Fold(number + 1, task.threshold_folds, "patient") for number in range(task.threshold_folds)]
    folds[0].split(rows)  # fails now if there are too few patients
    if parent is None and not recipe.earlier_stages and (out / RECORD).exists() and Run.open(out).origin:
        raise UsageError(f"{out} began with --start-from, and its folds must too. Give that again.")
    with distributed.leader_first():  # prepares the photos, so that the first share is spent on training
        task.task_data(splits["train"], splits["val"], SquareCache(cache))
    run = train(out, max(0.0, deadline - time.monotonic()) / 60 / (len(folds) + 1))
    logits: dict[str, list[float]] = {}
    for fold in folds:
        trained = train(out / f"threshold-fold-{fold.number}", fold=fold, last_step=run.step)
        if distributed.rank() == 0:
            logits |= _answers(trained, SquareCache(cache))
    if distributed.rank() == 0:
        kept = {key: logits[key] for row in unseen if (key := photo_key(row.photo)) in logits}
        record = {"format_version": FORMAT_VERSION, "weights_sha256": run.weights_sha256(), "logits": kept}
        with atomic_write(out / HELD_OUT) as draft:
            draft.write_text(json.dumps(record) + "\n", encoding="utf-8")
    return run


def held_out_logits(run: Run) -> dict[str, list[float]]:
    """Each photo's logits from the fold that left it out, by `photo_key`. Empty for a run without folds."""
    file = run.folder / HELD_OUT
    if not file.exists():
        return {}
    try:
        record = json.loads(file.read_bytes())
        is_current = (record["format_version"], record["weights_sha256"]) == (
            FORMAT_VERSION,
            run.weights_sha256(),
        )
        logits = {key: [float(each) for each in row] for key, row in record["logits"].items()}
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise RunError(f"{file} cannot be read: {error}. Give the `train` command again.") from error
    if not is_current:
        raise RunError(
            f"{file} belongs to other weights. Give the `train` command again, to finish the folds."
        )
    return logits


def _answers(fold: Run, cache: SquareCache) -> dict[str, list[float]]:
    """Leaves out a photo of which the fold learned a copy, since that answer would be too good."""
    train, val = fold.rows()
    task_data: Any = fold.task.task_data(train, val, cache)
    if not task_data.val_rows:
        return {}
    network = fold.network().to(training_device())
    with torch.no_grad():
        logits = task_data.logits(
            lambda view: [output.cpu() for output in forward(network, view)], task_data.val_squares
        )
    reported = logits[:, : len(task_data.settings.classes)].tolist()
    learned = {photo_key(row.photo) for row in train}
    answers = zip(task_data.val_rows, reported, strict=True)
    return {key: each for row, each in answers if (key := photo_key(row.photo)) not in learned}
