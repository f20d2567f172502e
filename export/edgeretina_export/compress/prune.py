"""Structured pruning: whole channels go, so the graph gets smaller and faster on any hardware."""

import torch
import torch_pruning
from torch import nn

CHANNEL_MULTIPLE = 8  # int8 kernels work on blocks of channels
_EXAMPLE_PX = 64


def prune(network: nn.Module, ratio: float, view_px: int | None = None) -> None:
    """Remove, in place, about `ratio` of each layer's channels: those with the smallest weights.

    A transformer keeps its embedding and heads, and loses hidden units of its MLPs.
    """
    layers = {
        name: layer for name, layer in network.named_modules() if isinstance(layer, nn.Conv2d | nn.Linear)
    }
    is_transformer = any(name.endswith("qkv") for name in layers)
    kept = [
        layer
        for name, layer in layers.items()
        if (not name.endswith("fc1") if is_transformer else name.endswith("head"))
    ]
    # The pruner follows gradients to find which layers depend on each other.
    frozen = [name for name, weight in network.named_parameters() if not weight.requires_grad]
    network.eval().requires_grad_(True)
    side = view_px or _EXAMPLE_PX
    torch_pruning.pruner.MetaPruner(
        network,
        torch.zeros(1, 3, side, side),
        torch_pruning.importance.GroupMagnitudeImportance(),
        pruning_ratio=ratio,
        ignored_layers=kept,
        round_to=CHANNEL_MULTIPLE,
    ).step()
    for name in frozen:
        network.get_parameter(name).requires_grad = False
