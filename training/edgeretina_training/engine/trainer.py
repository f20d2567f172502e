"""One training step: the forward and backward passes, the optimiser, and checkpoints of its state."""

import contextlib
import copy
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from edgeretina_runtime.errors import RunError

from ..networks.depthwise import speed_up_depthwise
from ..recipes.recipe import Recipe
from ..tasks import TaskData
from . import distributed
from .batches import Part, share_done
from .qat import disagreement, rounding_noise, simulated_int8

WARM_UP_SHARE = 0.03
AVERAGED_SHARE = 0.08  # the saved weights are an average over about this share of the steps so far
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
        self.parallel: Any = DistributedDataParallel(self.network) if distributed.size() > 1 else None

    def learn(self, task_data: TaskData, step: int, parts: Sequence[Part]) -> float:
        """Take one optimiser step on this process's `parts` of a batch, and return their mean loss."""
        done = share_done(step, self.recipe)
        cosine = min(done / WARM_UP_SHARE, 1) * (1 + math.cos(math.pi * done)) / 2
        for group in self.optimiser.param_groups:
            group["lr"] = self.recipe.learning_rate * (cosine if self.recipe.schedule == "cosine" else 1)

        total = 0.0
        for part in parts:
            # Processes exchange their gradients only after the last part.
            with (
                self.parallel.no_sync()
                if self.parallel and part is not parts[-1]
                else contextlib.nullcontext()
            ):
                loss = self._loss(task_data, part)
                if not torch.isfinite(loss):
                    raise RunError(
                        f"The loss is {loss.item()} at step {step}. Lower the recipe's learning_rate."
                    )
                (loss / len(parts)).backward()
            total += loss.item() / len(parts)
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

    def _loss(self, task_data: TaskData, part: Part) -> Tensor:
        torch.manual_seed(part.seed)
        view = part.view.to(self.device, non_blocking=True)
        targets = {name: target.to(self.device, non_blocking=True) for name, target in part.targets.items()}
        with rounding_noise(self.network, self.recipe.rounding_noise):
            outputs = self._forward(self.parallel or self.network, view)
        loss = task_data.loss(outputs, targets)
        if self.recipe.quantization_aware:
            with simulated_int8(self.network) as rounded:
                loss = loss + disagreement(self._forward(rounded, view), outputs)
        return loss

    def predict(self, view: Tensor) -> list[Tensor]:
        """The outputs of the averaged weights, on the CPU."""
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

    def _forward(self, network: Callable[[Tensor], Any], view: Tensor) -> list[Tensor]:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.mixed_precision):
            outputs = network(view.to(self.device, memory_format=torch.channels_last))
        return [output.float() for output in (outputs if isinstance(outputs, tuple) else [outputs])]
