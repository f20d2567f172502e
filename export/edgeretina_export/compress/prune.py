"""Structured pruning: whole channels go, so the graph gets smaller and faster on any hardware.

The channels that go are those that the others predict best, and their readers take that prediction in their
place (the idea of Optimal Brain Surgeon, Hassibi and Stork 1993).
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import torch
import torch_pruning
from numpy.typing import NDArray
from torch import Tensor, nn

CHANNEL_MULTIPLE = 8  # int8 kernels work on blocks of channels
PLACES_PER_VIEW = 1000
DAMPING = 0.01  # of each channel's own square, so that the prediction does not lean on chance
# A sum ties channels to other blocks'. So does a SegNet's unpooling, by places that carry no gradient.
_TYING = {"AddBackward0", "MaxPool2DWithIndicesBackward0", "ScatterBackward0"}

type Layer = nn.Conv2d | nn.Linear
type Readers = dict[Layer, list[int]]  # where a set of channels lies among each layer's inputs


def prune(network: nn.Module, ratio: float, views: Sequence[NDArray[Any]]) -> None:
    """Remove, in place, about `ratio` of the channels inside each block. `views` are typical inputs.

    Channels that are summed across blocks stay, since they are few and every later block reads them. So a
    transformer keeps its embedding and heads, and loses hidden units of its MLPs.
    """
    # The graph follows gradients to find which layers depend on each other.
    frozen = [name for name, weight in network.named_parameters() if not weight.requires_grad]
    network.eval().requires_grad_(True)
    graph = torch_pruning.DependencyGraph().build_dependency(network, torch.tensor(views[0]).float())
    inner = dict(_inner_channels(network, graph))
    with torch.no_grad():
        products = _input_products(network, [layer for each in inner.values() for layer in each], views)
        going = {writer: _fold_in(readers, products, ratio) for writer, readers in inner.items()}
    for writer, channels in going.items():
        if channels:
            graph.get_pruning_group(
                writer, graph.get_pruner_of_module(writer).prune_out_channels, channels
            ).prune()
    for name in frozen:
        network.get_parameter(name).requires_grad = False


def _inner_channels(network: nn.Module, graph: Any) -> Iterator[tuple[Layer, Readers]]:
    """For each set of channels that may be pruned, a layer that writes it, and the layers that read it."""
    attention = [layer for name, layer in network.named_modules() if name.endswith("qkv")]
    for group in graph.get_all_groups(attention):
        writer, count = group[0].dep.target.module, len(group[0].idxs)
        readers = {
            link.target.module: places
            for link, places in group
            if isinstance(link.target.module, nn.Conv2d | nn.Linear)
            and not graph.is_out_channel_pruning_fn(link.handler)
        }
        is_tied = any(type(link.target.grad_fn).__name__ in _TYING for link, _ in group)
        if readers and not is_tied and all(len(places) == count for places in readers.values()):
            yield writer, readers


def _input_products(
    network: nn.Module, layers: Sequence[Layer], views: Sequence[NDArray[Any]]
) -> dict[Layer, Tensor]:
    """For each layer, (C, C): the sums of its input channels' products."""
    products: dict[Layer, Tensor] = {}

    def add(layer: Any, inputs: tuple[Tensor, ...]) -> None:
        values = (inputs[0].movedim(1, -1) if isinstance(layer, nn.Conv2d) else inputs[0]).flatten(0, -2)
        values = values[:: len(values) // PLACES_PER_VIEW | 1].double()  # odd, so that it drifts along a row
        products[layer] = products.get(layer, 0) + values.T @ values

    with contextlib.ExitStack() as hooks:
        for layer in set(layers):
            hooks.enter_context(layer.register_forward_pre_hook(add))
        for view in views:
            network(torch.tensor(view).float())
    return products


def _fold_in(readers: Readers, products: dict[Layer, Tensor], ratio: float) -> list[int]:
    """Choose channels one at a time, move their weights onto the remaining ones, and return them."""
    weights, inverses = [], []
    for layer, places in readers.items():
        own, squares = products[layer][places][:, places], products[layer].diagonal()[places]
        own = own + torch.diag(DAMPING * (squares + DAMPING * squares.mean()) + 1e-12)
        weight = layer.weight[:, places].movedim(1, -1).flatten(0, -2).double()
        weights.append(weight)
        inverses.append(torch.linalg.inv(own) * ((weight @ own) * weight).sum().clamp(min=1e-12))

    count, going = weights[0].shape[1], list[int]()
    staying = max(round(count * (1 - ratio) / CHANNEL_MULTIPLE), 1) * CHANNEL_MULTIPLE
    pairs = list(zip(weights, inverses, strict=True))
    for _ in range(count - staying):
        # The share of each reader's output that would be lost with each channel.
        shares = [weight.square().sum(0) / inverse.diagonal() for weight, inverse in pairs]
        losses = torch.stack(shares).sum(0)
        losses[going] = torch.inf
        going.append(channel := int(losses.argmin()))
        for weight, inverse in pairs:
            passed_on = inverse[channel] / inverse[channel, channel]
            weight -= weight[:, channel, None] * passed_on
            inverse -= inverse[:, channel, None] * passed_on

    for (layer, places), weight in zip(readers.items(), weights, strict=True):
        shape = layer.weight[:, places].movedim(1, -1).shape
        layer.weight[:, places] = weight.view(shape).movedim(-1, 1).float()
    return going
