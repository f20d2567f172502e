"""A network while it learns."""

import contextlib
import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from edgeretina_runtime.errors import RunError

from ..networks.depthwise import speed_up_depthwise
from ..recipes.recipe import Recipe
from ..tasks import TaskData
from . import distributed
from .qat import disagreement, rounding_noise, simulated_int8

WARM_UP_SHARE = 0.03
AVERAGED_SHARE = 0.08  # the shipped weights average about this share of the steps so far
MOMENTUM = 0.9


class Trainer:
    """A network, its optimiser, and the running average of its weights, which is what a run keeps."""

    def __init__(self, network: nn.Module, recipe: Recipe) -> None:
        self.recipe = recipe
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.network = network.to(self.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        if recipe.quantization_aware:
            self.network.eval()  # both passes of a step must meet the same normalisation, and no dropout
        self.average = copy.deepcopy(self.network).eval().requires_grad_(False)
        if self.device.type == "cuda":
            self.mixed_precision = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            self.mixed_precision = torch.cpu._is_avx512_bf16_supported()
            speed_up_depthwise(self.network)
        self.trained = {
            name: weight for name, weight in self.network.named_parameters() if weight.requires_grad
        }
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in self.trained.values() if weight.ndim > 1]},
            {"params": [weight for weight in self.trained.values() if weight.ndim <= 1], "weight_decay": 0.0},
        ]
        self.optimiser = (
            torch.optim.SGD(groups, momentum=MOMENTUM, weight_decay=recipe.weight_decay)
            if recipe.optimiser == "sgd"
            else torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=recipe.weight_decay, foreach=True)
        )
        self.parts = math.lcm(recipe.parts, distributed.size())
        if recipe.batch_size % self.parts:
            raise RunError(
                f"A batch of {recipe.batch_size} cannot be shared among {self.parts} parts or processes. "
                f"Give --set batch_size=N, with a multiple of {self.parts}."
            )
        self.shared: Any = DistributedDataParallel(self.network) if distributed.size() > 1 else None

    def learn(self, task_data: TaskData, step: int) -> float:
        """One step. Its randomness comes from the seed and `step` alone, so resuming changes nothing."""
        done = (step + 1) / (self.recipe.steps + 1)
        cosine = min(done / WARM_UP_SHARE, 1) * (1 + math.cos(math.pi * done)) / 2
        for group in self.optimiser.param_groups:
            group["lr"] = self.recipe.learning_rate * (cosine if self.recipe.schedule == "cosine" else 1)

        ours, total = range(distributed.rank(), self.parts, distributed.size()), 0.0
        for part in ours:
            with self.shared.no_sync() if self.shared and part != ours[-1] else contextlib.nullcontext():
                loss = self._loss(task_data, np.random.default_rng([self.recipe.seed, step, part]), done)
                if not torch.isfinite(loss):
                    raise RunError(
                        f"The loss is {loss.item()} at step {step}. Lower the recipe's learning_rate."
                    )
                (loss / len(ours)).backward()
            total += loss.item() / len(ours)
        nn.utils.clip_grad_norm_(self.trained.values(), 5.0, foreach=True)
        self.optimiser.step()
        self.optimiser.zero_grad()

        share = 1 / (1 + AVERAGED_SHARE * step)
        for mean, now in zip(
            self.average.state_dict().values(), self.network.state_dict().values(), strict=True
        ):
            if mean.is_floating_point():
                mean.lerp_(now, share)
        return total

    def _loss(self, task_data: TaskData, random: np.random.Generator, done: float) -> Tensor:
        torch.manual_seed(int(random.integers(2**31)))
        view, targets = task_data.batch(random, self.recipe.batch_size // self.parts, self.predict, done)
        with rounding_noise(self.network, self.recipe.rounding_noise):
            outputs = self._forward(self.shared or self.network, view)
        loss = task_data.loss(outputs, {name: target.to(self.device) for name, target in targets.items()})
        if self.recipe.quantization_aware:
            with simulated_int8(self.network) as rounded:
                loss = loss + disagreement(self._forward(rounded, view), outputs)
        return loss

    def predict(self, view: Tensor) -> list[Tensor]:
        return [output.cpu() for output in self._forward(self.average, view)]

    def checkpoint(self, step: int) -> dict[str, Tensor]:
        tensors = {"step": torch.tensor(step)}
        for group, network in (("network", self.network), ("average", self.average)):
            tensors |= {f"{group}/{name}": tensor for name, tensor in network.state_dict().items()}
        for name, weight in self.trained.items():
            tensors |= {
                f"optimiser/{name}/{key}": tensor for key, tensor in self.optimiser.state[weight].items()
            }
        return tensors

    def restore(self, tensors: dict[str, Tensor]) -> int:
        """Take up a checkpoint, and return its step."""

        def under(prefix: str) -> dict[str, Tensor]:
            return {
                name.removeprefix(prefix): tensor
                for name, tensor in tensors.items()
                if name.startswith(prefix)
            }

        self.network.load_state_dict(under("network/"))
        self.average.load_state_dict(under("average/"))
        for name, weight in self.trained.items():
            self.optimiser.state[weight] = {
                key: tensor if key == "step" else torch.empty_like(weight).copy_(tensor)
                for key, tensor in under(f"optimiser/{name}/").items()
            }
        return int(tensors["step"])

    def _forward(self, network: Callable[[Tensor], Any], view: Tensor) -> list[Tensor]:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.mixed_precision):
            outputs = network(view.to(self.device, memory_format=torch.channels_last))
        return [output.float() for output in (outputs if isinstance(outputs, tuple) else [outputs])]
