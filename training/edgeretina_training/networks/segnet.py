"""The multiloss paper's encoder-decoder: SegNet's blocks, which unpool to where each maximum was."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_TIE_BREAK = 1e-6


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


def pool(features: Tensor) -> tuple[Tensor, Tensor]:
    """Each 2 x 2 window's maximum, and its place.

    TensorRT has neither MaxUnpool nor MaxPool's indices, so in a graph the place is a 0/1 mask.
    """
    if not torch.onnx.is_in_onnx_export():
        return F.max_pool2d(features, 2, return_indices=True)
    _, channels, height, width = map(int, features.shape)
    first_wins = _TIE_BREAK * torch.tensor([[[3.0, 2.0]], [[1.0, 0.0]]])
    windows = features.view(-1, height // 2, 2, width // 2, 2) + first_wins.view(2, 1, 2)
    place = (windows >= windows.amax((2, 4), keepdim=True)).float()
    return F.max_pool2d(features, 2), place.view(-1, channels, height, width)


def unpool(features: Tensor, place: Tensor) -> Tensor:
    if place.is_floating_point():
        return F.interpolate(features, scale_factor=2) * place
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
