"""A slim encoder-decoder built from operators that run fast in int8."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from .encoder import make_encoder


class Decoder(nn.Module):
    """Merges feature maps from the deepest up, one level for each of `widths`."""

    def __init__(self, channels: Sequence[int], widths: Sequence[int]) -> None:
        super().__init__()
        deepest, *skips = reversed(channels)
        below = [deepest, *widths[:-1]]
        self.narrow = nn.ModuleList(_conv(a, b, 1) for a, b in zip(below, widths, strict=True))
        self.skip = nn.ModuleList(_conv(a, b, 1) for a, b in zip(skips, widths, strict=False))
        self.mix = nn.ModuleList(
            nn.Sequential(_conv(width, width, 3), nn.ReLU(inplace=True)) for width in widths
        )

    def forward(self, features: list[Tensor]) -> Tensor:
        merged, *skips = reversed(features)
        for narrow, skip, mix, feature in zip(self.narrow, self.skip, self.mix, skips, strict=False):
            merged = mix(F.relu(F.interpolate(narrow(merged), scale_factor=2) + skip(feature), inplace=True))
        return merged


class SlimUNet(nn.Module):
    """(B, 3, S, S) to logits (B, outputs, S, S).

    The decoder stops at half resolution, where convolutions cost a quarter, and a pixel shuffle
    does the last doubling.
    """

    def __init__(self, backbone: str, widths: Sequence[int], outputs: int, pretrained: bool) -> None:
        super().__init__()
        self.encoder = make_encoder(backbone, len(widths) + 1, pretrained)
        self.decoder = Decoder(self.encoder.feature_info.channels(), widths)
        self.head = nn.Conv2d(widths[-1], outputs * 4, 1)

    def forward(self, view: Tensor) -> Tensor:
        return _pixel_shuffle(self.head(self.decoder(self.encoder(view))))


def _pixel_shuffle(phases: Tensor) -> Tensor:
    """`F.pixel_shuffle` by 2, as two plain transposes, which ONNX Runtime runs three times as fast."""
    _, channels, height, width = map(int, phases.shape)
    rows = phases.reshape(-1, 2, height * width).transpose(1, 2).reshape(-1, 2, height, 2 * width)
    return rows.transpose(1, 2).reshape(-1, channels // 4, 2 * height, 2 * width)


def _conv(inputs: int, outputs: int, size: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False), nn.BatchNorm2d(outputs)
    )
