"""Loads a task's batches through torch's DataLoader, in the same order whatever the number of workers."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from edgeretina_runtime.errors import RunError

from ..recipes.recipe import Recipe
from ..tasks import Predict, Targets, TaskData
from . import distributed

CUDA_WORKERS = 4


class Part(NamedTuple):
    """As much of a batch as goes through the network at once."""

    view: Tensor
    targets: Targets
    seed: int  # for the network's own randomness, such as dropout


def share_done(step: int, recipe: Recipe) -> float:
    """How far training has come at `step`: above 0 and below 1."""
    return (step + 1) / (recipe.steps + 1)


def _part_count(recipe: Recipe) -> int:
    """How many parts a batch is split into, over all processes."""
    count = math.lcm(recipe.parts, distributed.size())
    if recipe.batch_size % count:
        raise RunError(
            f"A batch of {recipe.batch_size} cannot be shared among {count} parts or processes. "
            f"Give --set batch_size=N, with a multiple of {count}."
        )
    return count


@dataclass
class Parts(Dataset[Part]):
    """Indexed by (step, part). The index and the recipe's seed fix all randomness."""

    task_data: TaskData
    recipe: Recipe
    size: int
    predict: Predict

    def __getitem__(self, index: tuple[int, int]) -> Part:
        random = np.random.default_rng([self.recipe.seed, *index])
        seed = int(random.integers(2**31))
        torch.manual_seed(seed)
        done = share_done(index[0], self.recipe)
        return Part(*self.task_data.batch(random, self.size, self.predict, done), seed)


def load_batches(
    task_data: TaskData, recipe: Recipe, first_step: int, predict: Predict, workers: int | None = None
) -> Iterator[tuple[Part, ...]]:
    """This process's parts of each step's batch, from `first_step` on.

    By default there are `workers` only with CUDA, since on a CPU they would take cores from the network.
    """
    if workers is None:
        workers = CUDA_WORKERS if torch.cuda.is_available() else 0
    can_prefetch = getattr(task_data, "can_prefetch", False)
    count = _part_count(recipe)
    own = range(distributed.rank(), count, distributed.size())
    loader = DataLoader(
        Parts(task_data, recipe, recipe.batch_size // count, _no_network if can_prefetch else predict),
        batch_size=None,
        sampler=itertools.product(range(first_step, recipe.steps), own),
        num_workers=workers if can_prefetch else 0,
        pin_memory=can_prefetch and torch.cuda.is_available(),
        worker_init_fn=_use_one_thread,
    )
    return itertools.batched(loader, len(own), strict=True)


def _no_network(view: Tensor) -> list[Tensor]:
    """Given with or without workers, so that a wrong `can_prefetch` fails on a CPU too."""
    raise RuntimeError("A task that sets can_prefetch cannot call predict while it makes a batch.")


def _use_one_thread(worker: int) -> None:
    cv2.setNumThreads(1)  # DataLoader does the same for torch
