"""A whole recipe: its stages in turn, and its cross-validation."""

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
    """The recipe with the label columns that it leaves to the manifests, once its network proves to build."""
    task = task_for(recipe)
    if hasattr(task, "from_columns"):
        recipe = recipe.changed({"settings": task.from_columns(unheld_rows(data))})
    try:
        with torch.device("meta"):  # now, and not once every photo is prepared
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
) -> Run:
    """The last stage is the run `out`, and the others lie in it. A `parent` takes the others' place.

    The stages share `minutes` by their steps. A stage begins again if the one before it has trained on.
    """
    deadline = time.monotonic() + 60 * minutes
    is_staged = parent is None
    stages = recipe.stages() if is_staged else [recipe]
    folders = [*(out / f"stage-{number}" for number in range(1, len(stages))), out]
    if (out / RECORD).exists():
        Run.open(out).require(recipe, data, fold)
    for index, (stage, folder) in enumerate(zip(stages, folders, strict=True)):
        origin = f"started from weights {parent.weights_sha256()}" if parent else ""
        earlier = Run.open(folder) if (folder / RECORD).exists() else None
        if earlier and earlier.origin != origin and not is_staged:
            raise UsageError(f"{out} did not start from {parent and parent.folder}. Give a new --out folder.")
        # One that started from other weights than a stage's goes on as it is.
        if is_staged and earlier is None and folder != out and (out / RECORD).exists():
            return train(recipe, data, out, minutes, cache or out / "cache", fold=fold)
        is_outdated = earlier is not None and earlier.origin != origin and index > 0
        share = stage.steps / sum(each.steps for each in stages[index:])
        start = parent.start_for(stage) if parent and (is_outdated or not earlier) else None
        left = max(0.0, deadline - time.monotonic()) / 60
        parent = train(
            stage, data, folder, share * left, cache or out / "cache", start, origin, fold, is_outdated
        )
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
) -> dict[str, Any]:
    """Train a run for each fold, in `out`, and sum up their figures on the rows that each left out."""
    deadline = time.monotonic() + 60 * minutes
    rows = unheld_rows(data)
    first = Fold(1, count, by or usual_grouping(rows))
    first.split(rows)
    runs = []
    for number in range(1, count + 1):
        share = max(0.0, deadline - time.monotonic()) / 60 / (count + 1 - number)
        fold, folder = replace(first, number=number), out / f"fold-{number}"
        runs.append(train_stages(recipe, data, folder, share, cache or out / "cache", parent, fold))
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
