"""What can be trained. A task is one module here, with a `Settings` class, and a recipe that names it."""

import importlib
import pkgutil
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import torch
from numpy.random import Generator
from torch import Tensor, nn

from edgeretina_runtime.datasets.manifests import Row
from edgeretina_runtime.errors import RunError

from ..data.squares import SquareCache
from ..recipes.recipe import Recipe

Predict = Callable[[Tensor], list[Tensor]]  # the network's outputs, with the averaged weights
Targets = dict[str, Tensor]
Weights = dict[str, Tensor]


class Teacher(NamedTuple):
    task: str
    settings: Any
    network: nn.Module
    predict: Predict  # whose outputs stay on the training device


class TaskData(Protocol):
    """A task's labelled photos, and how to learn from them.

    Set `can_prefetch = True` if `batch` never calls `predict`, keeps no state between calls, and the object
    can be pickled. Worker processes may then make batches ahead of the training loop.

    To take teachers, add `learn_from(teacher)`, and list their tasks in the settings' `learns_from`.
    """

    def batch(self, random: Generator, size: int, predict: Predict, done: float) -> tuple[Tensor, Targets]:
        """`size` augmented inputs and their targets. `done` is the share of the steps taken so far."""

    def loss(self, outputs: list[Tensor], targets: Targets) -> Tensor: ...

    def validate(self, predict: Predict) -> dict[str, float]: ...


class Task(Protocol):
    """A recipe's `settings`, which know how to make their network and their training data.

    A task may also have `from_columns(rows)`, which gives the settings that it takes from the manifests,
    and `inheriting(parent, weights, pretrained)`, which fits another run's weights to its network.
    One with `threshold_folds` also has `needs_folds` and `warn_of_unlearned`; see `engine/held_out.py`.
    """

    def network(self, pretrained: bool) -> nn.Module: ...

    def task_data(self, train: Sequence[Row], val: Sequence[Row], cache: SquareCache) -> TaskData: ...


def fitted_to(network: nn.Module, weights: Weights) -> Weights:
    """`weights` without the layers that `network` lacks, and with its own for those that they lack."""
    return {name: weights.get(name, own) for name, own in network.state_dict().items()}


def with_outputs(weights: Weights, layer: str, old: list[str], new: list[str], new_bias: float) -> Weights:
    """Change a layer's outputs from the names `old` to `new`. An added output has zero weights."""
    changed = dict(weights)
    for key, blank in ((f"{layer}.weight", 0), (f"{layer}.bias", new_bias)):
        rows, added = dict(zip(old, weights[key], strict=True)), torch.full_like(weights[key][0], blank)
        changed[key] = torch.stack([rows.get(name, added) for name in new])
    return changed


def task_for(recipe: Recipe) -> Task:
    if not (settings := _settings_of(recipe.task)):
        tasks = [module.name for module in pkgutil.iter_modules(__path__) if _settings_of(module.name)]
        raise RunError(f"There is no task {recipe.task!r}. Give one of: {', '.join(tasks)}.")
    try:
        return settings(**recipe.settings)
    except (TypeError, ValueError) as error:
        raise RunError(f"The recipe's settings do not fit the task {recipe.task}: {error}.") from error


def _settings_of(task: str) -> Callable[..., Task] | None:
    if task not in (module.name for module in pkgutil.iter_modules(__path__)):
        return None
    return getattr(importlib.import_module(f"{__name__}.{task}"), "Settings", None)
