"""int8's rounding, simulated: as noise during training, and exactly for quantization-aware tuning."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

ACTIVATION_STEPS, WEIGHT_STEPS = 127, 64  # on each side of zero, as export has them at their coarsest
_NOISE_SLACK = 65_536


@contextlib.contextmanager
def rounding_noise(network: nn.Module, strength: float) -> Iterator[None]:
    """Add `strength` times int8's rounding error to each convolution's input, for it to learn to bear.

    A frozen layer gets none, since it cannot learn to.
    """

    def add_noise(layer: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
        values = inputs[0]
        peaks = values.detach()[:2].abs().permute(0, 2, 3, 1).flatten(0, 2).amax(0)
        # Export evens out the channels in part, so a step lies between a channel's own and the tensor's.
        steps = (peaks * peaks.max()).sqrt() * (strength / ACTIVATION_STEPS)
        batch, channels, height, width = values.shape
        start = int(torch.randint(_NOISE_SLACK, ()))
        length = 1 << (values.numel() + _NOISE_SLACK).bit_length()
        noise = _noise(length, values.dtype, values.device)[start : start + values.numel()]
        noise = noise.view(batch, height, width, channels).permute(0, 3, 1, 2)
        return torch.addcmul(values, noise, steps.view(1, -1, 1, 1))

    with contextlib.ExitStack() as hooks:
        for layer in network.modules():
            if strength and isinstance(layer, nn.Conv2d) and layer.weight.requires_grad:
                hooks.enter_context(layer.register_forward_pre_hook(add_noise))
        yield


@functools.cache
def _noise(length: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """Drawn once and read from a random place, since drawing it anew would cost more than the network."""
    return (torch.rand(length, generator=torch.Generator().manual_seed(0)) - 0.5).to(device, dtype)


@contextlib.contextmanager
def simulated_int8(network: nn.Module) -> Iterator[Callable[[Tensor], Any]]:
    """The network with each layer's input and weights rounded. Its own weights stay exact."""
    layers = {
        name: layer for name, layer in network.named_modules() if isinstance(layer, nn.Conv2d | nn.Linear)
    }
    weights = {
        f"{name}.weight": _round(layer.weight, _peaks(layer.weight) / WEIGHT_STEPS)
        for name, layer in layers.items()
    }
    with contextlib.ExitStack() as hooks:
        for layer in layers.values():
            hooks.enter_context(layer.register_forward_pre_hook(_round_input))
        yield lambda view: torch.func.functional_call(network, weights, (view,))


def disagreement(rounded: Sequence[Tensor], exact: Sequence[Tensor]) -> Tensor:
    """The squared error that rounding adds to each output, relative to that output's variance."""
    errors = [
        (a - b).square().mean() / (b.detach().var() + 1e-6) for a, b in zip(rounded, exact, strict=True)
    ]
    return torch.stack(errors).sum()


def _round_input(layer: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
    limit = _peaks(inputs[0]).mean()  # calibration also takes the mean of each photo's peak
    return _round(inputs[0].clamp(-limit, limit), limit / ACTIVATION_STEPS)


def _peaks(values: Tensor) -> Tensor:
    return values.detach().abs().amax(tuple(range(1, values.ndim)), keepdim=True).clamp(min=1e-8)


def _round(values: Tensor, step: Tensor) -> Tensor:
    return values + ((values / step).round() * step - values).detach()
