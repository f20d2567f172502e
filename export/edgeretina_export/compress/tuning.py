"""Fine-tunes a trained run into a new one, after pruning or for int8. Each resumes if interrupted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from torch import nn

from edgeretina_training.engine.loop import train
from edgeretina_training.engine.run import Run
from edgeretina_training.engine.teachers import can_teach
from edgeretina_training.recipes.recipe import Recipe

from .prune import prune


@dataclass(frozen=True)
class Tuner:
    folder: Path  # where the new runs go
    data: Sequence[Path] | None = None  # by default, each run's own
    steps: int | None = None  # by default, a share of each run's

    def pruned(self, run: Run, ratio: float, views: Sequence[NDArray[Any]]) -> Run:
        network = run.network()
        prune(network, ratio, views)
        recipe = _shortened(run, self.steps, step_share=0.15, rate_share=0.4)
        return self._tune(run, network, f"pruned-{ratio:g}", recipe)

    def quantization_aware(self, run: Run) -> Run:
        return self._tune(run, run.network(), "tuned", qat_recipe(run, self.steps))

    def _tune(self, run: Run, network: nn.Module, change: str, recipe: Recipe) -> Run:
        parent = run.weights_sha256()
        origin = ", then ".join(filter(None, [run.origin, f"{change} from weights {parent}"]))
        teachers = [run] if can_teach(run, run) else []  # so that its answers move as little as they can
        kinship = "taught-by" if teachers else "from"  # a run resumes only with the same teachers
        out = self.folder / f"{run.recipe.task}-{change}-{recipe.steps}-{kinship}-{parent[:8]}"
        data, cache = self.data or run.data, self.folder / "cache"
        return train(recipe, data, out, None, cache, network, origin, teachers=teachers)


def qat_recipe(run: Run, steps: int | None) -> Recipe:
    return replace(_shortened(run, steps, step_share=0.03, rate_share=0.02), quantization_aware=True)


def _shortened(run: Run, steps: int | None, step_share: float, rate_share: float) -> Recipe:
    steps, rate = steps or math.ceil(step_share * run.step), rate_share * run.recipe.learning_rate
    return replace(run.recipe, steps=steps, learning_rate=rate, validations=1)
