"""Trained runs that a task learns from."""

import functools
from collections.abc import Sequence

import torch

from edgeretina_runtime.errors import UsageError

from ..data.photo_stack import training_device
from ..tasks import TaskData, Teacher
from .forward import forward
from .run import Run


def can_teach(teacher: Run, student: Run) -> bool:
    return teacher.recipe.task in getattr(student.task, "learns_from", ())


def introduce(teachers: Sequence[Run], task_data: TaskData, student: Run) -> None:
    """Give the task its teachers. Each task says which kinds it can learn from."""
    for run in teachers:
        if not can_teach(run, student):
            raise UsageError(
                f"{run.folder} is a {run.recipe.task} run, which cannot teach the task {student.recipe.task}."
            )
        network = run.network().requires_grad_(False)
        network.to(training_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
        teacher = Teacher(run.recipe.task, run.task, network, functools.partial(forward, network))
        task_data.learn_from(teacher)  # type: ignore[attr-defined]
