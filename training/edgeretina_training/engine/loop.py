"""The one training loop: seeded, resumable, and the same for every task."""

import math
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn
from tqdm import tqdm

from edgeretina_runtime.errors import RunError

from ..data.folds import Fold
from ..data.squares import SquareCache
from ..recipes.recipe import Recipe
from . import distributed
from .batches import load_batches
from .curves import draw_curves
from .run import RECORD, Run, save_tensors
from .teachers import introduce
from .trainer import Trainer

CHECKPOINT = "checkpoint.safetensors"
SAVE_EVERY_S = 60


def train(
    recipe: Recipe,
    data: Sequence[str | Path],
    out: str | Path,
    max_minutes: float | None = None,
    cache: str | Path | None = None,
    start_from: nn.Module | None = None,
    origin: str = "",
    fold: Fold | None = None,
    restart: bool = False,
    workers: int | None = None,
    teachers: Sequence[Run] = (),
    last_step: int | None = None,
) -> Run:
    """Train one stage into the folder `out`, resuming the run that is there unless `restart` is set.

    A run that stops at `max_minutes` or `last_step` is usable as it is. `start_from` replaces the recipe's
    starting weights. `workers` is the number of processes that make batches ahead.
    """
    deadline = time.monotonic() + 60 * (math.inf if max_minutes is None else max_minutes)
    last_step = last_step or recipe.steps
    run = Run(Path(out), recipe, [Path(path).resolve() for path in data], origin=origin, fold=fold)
    run.teachers = [each.weights_sha256() for each in teachers]
    if not restart and (run.folder / RECORD).exists():
        run = Run.open(run.folder)
        run.require(recipe, data, fold, teachers)
        if run.step >= last_step:
            return run
        if not (run.folder / CHECKPOINT).exists():
            raise RunError(f"{run.folder} has no {CHECKPOINT} to go on from. Give a new --out folder.")
    resuming, is_leader = run.step > 0, distributed.rank() == 0
    with distributed.leader_first():
        task_data = run.task.task_data(*run.rows(), SquareCache(Path(cache or run.folder / "cache")))
    introduce(teachers, task_data, run)

    torch.manual_seed(recipe.seed)
    trainer = Trainer(
        run.network() if resuming else start_from or run.task.network(recipe.pretrained), recipe
    )
    if resuming:
        run.step = trainer.restore(load_file(run.folder / CHECKPOINT))
        run.history = [entry for entry in run.history if entry["step"] <= run.step]
    run.device = trainer.device.type

    batches = load_batches(task_data, recipe, run.step, trainer.predict, workers)
    validate_every = math.ceil(recipe.steps / recipe.validations)
    losses: list[float] = []
    saved_at = time.monotonic()
    with tqdm(
        total=recipe.steps,
        initial=run.step,
        desc=recipe.task,
        unit="step",
        mininterval=2,
        disable=not is_leader,
    ) as progress:
        stopping = False
        while not stopping:
            losses.append(trainer.learn(task_data, run.step, next(batches)))
            run.step += 1
            progress.update()
            stopping = distributed.from_leader(run.step == last_step or time.monotonic() > deadline)
            validating = is_leader and (stopping or run.step % validate_every == 0)
            if validating:
                with torch.no_grad():
                    scores = task_data.validate(trainer.predict)
                measured = {"loss": float(np.mean(losses)), **scores}
                figures = {name: round(value, 4) for name, value in measured.items() if math.isfinite(value)}
                run.history.append({"step": run.step, **figures})
                progress.set_postfix(figures)
                losses.clear()
            if validating or (is_leader and time.monotonic() > saved_at + SAVE_EVERY_S):
                run.minutes = round(run.minutes + (time.monotonic() - saved_at) / 60, 2)
                run.folder.mkdir(parents=True, exist_ok=True)
                save_tensors(trainer.checkpoint(run.step), run.folder / CHECKPOINT)
                run.save(trainer.average)
                saved_at = time.monotonic()
            if validating:
                draw_curves(run.history, run.folder / "curves.png")
    return distributed.from_leader(run)
