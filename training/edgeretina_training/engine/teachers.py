"""Trained runs that a task learns from."""

import functools
from collections.abc import Sequence

import torch

from edgeretina_runtime.errors import UsageError

from ..data.photo_stack import training_device
from ..tasks import TaskData, Teacher
from .forward import forward
from .run import Run


def introduce(teachers: Sequence[Run], task_data: TaskData, task: str) -> None:
    """Give the task its teachers. Each task says which kinds it can learn from."""
    for run in teachers:
        if run.recipe.task not in getattr(task_data, "learns_from", ()):
            raise UsageError(f"{run.folder} is a {run.recipe.task} run, which cannot teach the task {task}.")
        network = run.network().requires_grad_(False)
        network.to(training_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
        teacher = Teacher(run.recipe.task, run.task, network, functools.partial(forward, network))
        task_data.learn_from(teacher)  # type: ignore[attr-defined]
