"""Trains a recipe's stages in turn, either once or for each fold of a cross-validation."""

import json
import math
import statistics
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from edgeretina_runtime.errors import RunError, UsageError

from ..data.folds import Fold, usual_grouping
from ..recipes.recipe import Recipe
from ..tasks import task_for
from . import distributed
from .loop import train
from .run import RECORD, Run, unheld_rows

FOLDS = "folds.json"
FORMAT_VERSION = 1


def with_columns(recipe: Recipe, data: Sequence[Path]) -> Recipe:
    """Fill in the settings that come from the manifests' columns, and check that the network builds."""
    task = task_for(recipe)
    if hasattr(task, "from_columns"):
        recipe = recipe.changed({"settings": task.from_columns(unheld_rows(data))})
    try:
        with torch.device("meta"):  # fails now, before the slow preparing of photos
            task_for(recipe).network(pretrained=False)
    except (AssertionError, RuntimeError, TypeError, ValueError) as error:  # as timm raises them
        raise RunError(f"The recipe's network cannot be built: {error}. Check its settings.") from error
    return recipe


def train_stages(
    recipe: Recipe,
    data: Sequence[Path],
    out: Path,
    minutes: float = math.inf,
    cache: Path | None = None,
    parent: Run | None = None,
    fold: Fold | None = None,
    workers: int | None = None,
    teachers: Sequence[Run] = (),
    last_step: int | None = None,
) -> Run:
    """Train the last stage into `out`, and the earlier ones into its subfolders.

    With a `parent`, only the last stage is trained, from the parent's weights. The stages share `minutes`
    in proportion to their steps. A stage restarts if the weights that it started from have changed.
    """
    deadline, cache = time.monotonic() + 60 * minutes, cache or out / "cache"
    is_staged = parent is None
    stages = recipe.stages() if is_staged else [recipe]
    folders = [*(out / f"stage-{number}" for number in range(1, len(stages))), out]
    if (out / RECORD).exists():
        Run.open(out).require(recipe, data, fold, teachers)
    for index, (stage, folder) in enumerate(zip(stages, folders, strict=True)):
        origin = f"started from weights {parent.weights_sha256()}" if parent else ""
        earlier = Run.open(folder) if (folder / RECORD).exists() else None
        if earlier and earlier.origin != origin and not is_staged:
            raise UsageError(f"{out} did not start from {parent and parent.folder}. Give a new --out folder.")
        # A run with no earlier stages on disk, such as one begun with --start-from, is only resumed.
        if is_staged and earlier is None and folder != out and (out / RECORD).exists():
            return train(recipe, data, out, minutes, cache, fold=fold, workers=workers, teachers=teachers)
        is_outdated = earlier is not None and earlier.origin != origin and index > 0
        share = stage.steps / sum(each.steps for each in stages[index:])
        start = parent.start_for(stage) if parent and (is_outdated or not earlier) else None
        left = max(0.0, deadline - time.monotonic()) / 60
        rest = (fold, is_outdated, workers, teachers, last_step if folder == out else None)
        parent = train(stage, data, folder, share * left, cache, start, origin, *rest)
    assert parent
    return parent


def cross_validate(
    recipe: Recipe,
    data: Sequence[Path],
    out: Path,
    count: int,
    by: str | None = None,
    minutes: float = math.inf,
    cache: Path | None = None,
    parent: Run | None = None,
    workers: int | None = None,
    teachers: Sequence[Run] = (),
) -> dict[str, Any]:
    """Train a run for each fold, in `out`, and summarise their scores on the held-out rows."""
    deadline = time.monotonic() + 60 * minutes
    rows = unheld_rows(data)
    first = Fold(1, count, by or usual_grouping(rows))
    first.split(rows)
    runs = []
    for number in range(1, count + 1):
        share = max(0.0, deadline - time.monotonic()) / 60 / (count + 1 - number)
        fold, folder = replace(first, number=number), out / f"fold-{number}"
        runs.append(
            train_stages(recipe, data, folder, share, cache or out / "cache", parent, fold, workers, teachers)
        )
    folds = [run.history[-1] for run in runs]
    names = dict.fromkeys(name for fold in folds for name in fold if name not in ("step", "loss"))
    values = {name: [fold[name] for fold in folds if name in fold] for name in names}
    summary = {
        "format_version": FORMAT_VERSION,
        "by": first.by,
        "finished": all(run.step == recipe.steps for run in runs),
        "mean": {name: statistics.mean(each) for name, each in values.items()},
        "deviation": {name: statistics.pstdev(each) for name, each in values.items()},
        "folds": folds,
    }
    if distributed.rank() == 0:
        (out / FOLDS).write_text(json.dumps(summary, indent=1) + "\n", encoding="utf-8")
    return summary
