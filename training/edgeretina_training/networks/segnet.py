"""The multiloss paper's encoder-decoder: SegNet's blocks, which unpool to where each maximum was."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

type Place = Tensor | tuple[Tensor, Tensor]


class SegNet(nn.Module):
    """(B, 3, S, S) to logits (B, outputs, S, S), with an encoder and a decoder block for each of `widths`."""

    def __init__(self, widths: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(_block(a, b, b) for a, b in zip([3, *widths], widths, strict=False))
        self.decoders = nn.ModuleList(
            _block(b, b, a) for a, b in zip([widths[0], *widths], widths, strict=False)
        )
        self.head = nn.Conv2d(widths[0], outputs, 1)
        nn.init.constant_(self.head.bias[:1], -2.0)  # type: ignore[index]  # most pixels are no vessel
        for layer in [*self.encoders.modules(), *self.decoders.modules()]:
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")  # "MSRA", He et al. 2015

    def forward(self, view: Tensor) -> Tensor:
        features, places = view, []
        for encoder in self.encoders:
            features, place = pool(encoder(features))
            places.append(place)
        for decoder in reversed(self.decoders):
            features = decoder(unpool(features, places.pop()))
        return self.head(features)


def pool(features: Tensor) -> tuple[Tensor, Place]:
    """Each 2 x 2 window's maximum, and its place.

    TensorRT has neither MaxUnpool nor MaxPool's indices, so in a graph the place is two choices: the upper
    row or the lower, and the left pixel or the right. They leave one winner even in int8, where ties abound.
    """
    if not torch.onnx.is_in_onnx_export():
        return F.max_pool2d(features, 2, return_indices=True)
    left, right = features[..., ::2], features[..., 1::2]
    rows = torch.maximum(left, right)
    return F.max_pool2d(features, 2), (rows[:, :, ::2] >= rows[:, :, 1::2], left >= right)


def unpool(features: Tensor, place: Place) -> Tensor:
    if isinstance(place, tuple):
        for axis, is_first in enumerate(place, start=2):
            pair = [features * is_first.float(), features * (~is_first).float()]
            features = torch.stack(pair, axis + 1).flatten(axis, axis + 1)
        return features
    # As `max_unpool2d`, but it keeps the channels last and the 16-bit type that training uses.
    count, channels, height, width = features.shape
    values, places = (each.flatten(2).transpose(1, 2) for each in (features, place))
    spread = values.new_zeros(count, 4 * height * width, channels).scatter(1, places, values)
    return spread.view(count, 2 * height, 2 * width, channels).permute(0, 3, 1, 2)


def _block(inputs: int, middle: int, outputs: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for a, b in ((inputs, middle), (middle, outputs)):
        layers += [nn.Conv2d(a, b, 3, padding=1, bias=False), nn.BatchNorm2d(b), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)
