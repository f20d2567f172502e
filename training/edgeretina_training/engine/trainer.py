"""One training step: the forward and backward passes, the optimiser, and checkpoints of its state."""

import contextlib
import copy
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from edgeretina_runtime.errors import RunError

from ..data.photo_stack import training_device
from ..networks.depthwise import speed_up_depthwise
from ..recipes.recipe import Recipe
from ..tasks import TaskData
from . import distributed
from .batches import Part, share_done
from .forward import forward
from .qat import disagreement, rounding_noise, simulated_int8

WARM_UP_SHARE = 0.03
AVERAGED_SHARE = 0.08  # the saved weights are an average over about this share of the steps so far
MOMENTUM = 0.9


class Trainer:
    """A network, its optimiser, and the running average of its weights, which is what a run keeps."""

    def __init__(self, network: nn.Module, recipe: Recipe) -> None:
        self.recipe = recipe
        self.device = training_device()
        self.network = network.to(self.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        if recipe.quantization_aware:
            self.network.eval()  # both passes of a step must meet the same normalisation, and no dropout
        self.average = copy.deepcopy(self.network).eval().requires_grad_(False)
        if self.device.type == "cpu":
            speed_up_depthwise(self.network)
        self.trained = {
            name: weight for name, weight in self.network.named_parameters() if weight.requires_grad
        }
        alike: dict[tuple[float, float], list[Tensor]] = {}
        for name, weight in self.trained.items():
            prefix = max(filter(name.startswith, recipe.rate_factors), key=len, default="")
            key = (recipe.rate_factors.get(prefix, 1.0), recipe.weight_decay * (weight.ndim > 1))
            alike.setdefault(key, []).append(weight)
        groups: list[dict[str, Any]] = [
            {"params": weights, "rate_factor": factor, "weight_decay": decay}
            for (factor, decay), weights in alike.items()
        ]
        self.averaged = [
            [tensor for tensor in each.state_dict().values() if tensor.is_floating_point()]
            for each in (self.average, self.network)
        ]
        self.optimiser = (
            torch.optim.SGD(groups, momentum=MOMENTUM)
            if recipe.optimiser == "sgd"
            else torch.optim.AdamW(groups, betas=(0.9, 0.99), foreach=True)
        )
        self.parallel: Any = DistributedDataParallel(self.network) if distributed.size() > 1 else None

    def learn(self, task_data: TaskData, step: int, parts: Sequence[Part]) -> float:
        """Take one optimiser step on this process's `parts` of a batch, and return their mean loss."""
        done = share_done(step, self.recipe)
        cosine = min(done / WARM_UP_SHARE, 1) * (1 + math.cos(math.pi * done)) / 2
        rate = self.recipe.learning_rate * (cosine if self.recipe.schedule == "cosine" else 1)
        for group in self.optimiser.param_groups:
            group["lr"] = rate * group["rate_factor"]

        losses = []
        for part in parts:
            # Processes exchange their gradients only after the last part.
            with (
                self.parallel.no_sync()
                if self.parallel and part is not parts[-1]
                else contextlib.nullcontext()
            ):
                losses.append(self._loss(task_data, part) / len(parts))
                losses[-1].backward()
        nn.utils.clip_grad_norm_(self.trained.values(), 5.0, foreach=True)
        self.optimiser.step()
        self.optimiser.zero_grad()
        torch._foreach_lerp_(self.averaged[0], self.averaged[1], 1 / (1 + AVERAGED_SHARE * step))

        total = torch.stack(losses).sum().item()  # last, since it waits for a GPU to finish
        if not math.isfinite(total):
            raise RunError(f"The loss is {total} at step {step}. Lower the recipe's learning_rate.")
        return total

    def _loss(self, task_data: TaskData, part: Part) -> Tensor:
        torch.manual_seed(part.seed)
        view = part.view.to(self.device, non_blocking=True)
        targets = {name: target.to(self.device, non_blocking=True) for name, target in part.targets.items()}
        with rounding_noise(self.network, self.recipe.rounding_noise):
            outputs = forward(self.parallel or self.network, view)
        loss = task_data.loss(outputs, targets)
        if self.recipe.quantization_aware:
            with simulated_int8(self.network) as rounded:
                loss = loss + self.recipe.agreement_weight * disagreement(forward(rounded, view), outputs)
        return loss

    def predict(self, view: Tensor) -> list[Tensor]:
        """The outputs of the averaged weights, on the CPU."""
        return [output.cpu() for output in forward(self.average, view)]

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
        """Load a checkpoint, and return its step."""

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
