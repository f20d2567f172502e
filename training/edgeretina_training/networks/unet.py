"""A slim encoder-decoder built from operators that run fast in int8."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from .blocks import from_blocks
from .encoder import make_encoder

BLOCK_PX = 2


class Decoder(nn.Module):
    """Merges feature maps from the deepest up, and gives one level for each of `widths`."""

    def __init__(self, channels: Sequence[int], widths: Sequence[int]) -> None:
        super().__init__()
        deepest, *skips = reversed(channels)
        below = [deepest, *widths[:-1]]
        self.narrow = nn.ModuleList(conv(a, b, 1) for a, b in zip(below, widths, strict=True))
        self.skip = nn.ModuleList(conv(a, b, 1) for a, b in zip(skips, widths, strict=False))
        self.mix = nn.ModuleList(
            nn.Sequential(conv(width, width, 3), nn.ReLU(inplace=True)) for width in widths
        )

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        merged, *skips = reversed(features)
        levels = []
        for narrow, skip, mix, feature in zip(self.narrow, self.skip, self.mix, skips, strict=False):
            merged = mix(F.relu(F.interpolate(narrow(merged), scale_factor=2) + skip(feature), inplace=True))
            levels.append(merged)
        return levels


class SlimUNet(nn.Module):
    """(B, 3, S, S) to logits (B, outputs, S, S). It stops at half resolution, where layers cost a quarter.

    With `lesion_kinds`, it also gives whether each pixel is a lesion (B, 1, S, S), and its kind. Kinds
    come from the level before the last, which knows more of the surroundings and is quicker.
    With `scores`, it also gives maps whose means are logits for the whole picture.
    """

    def __init__(
        self,
        backbone: str,
        widths: Sequence[int],
        outputs: int,
        pretrained: bool,
        lesion_kinds: int = 0,
        scores: int = 0,
    ) -> None:
        super().__init__()
        self.head = nn.Conv2d(widths[-1], outputs * BLOCK_PX**2, 1)
        self.lesion_head = nn.Conv2d(widths[-1], BLOCK_PX**2, 1) if lesion_kinds else None
        self.kind_head = nn.Conv2d(widths[-2], lesion_kinds, 1) if lesion_kinds else None
        self.encoder = make_encoder(backbone, len(widths) + 1, pretrained)
        channels = self.encoder.feature_info.channels()
        self.decoder = Decoder(channels, widths)
        self.score_head = nn.Conv2d(channels[-1], scores, 1) if scores else None

    def forward(self, view: Tensor) -> Tensor | tuple[Tensor, ...]:
        features = self.encoder(view)
        levels = self.decoder(features)
        outputs = [from_blocks(self.head(levels[-1]), BLOCK_PX)]
        if self.lesion_head and self.kind_head:
            outputs += [from_blocks(self.lesion_head(levels[-1]), BLOCK_PX), self.kind_head(levels[-2])]
        if self.score_head:
            outputs.append(self.score_head(features[-1]))
        return tuple(outputs) if len(outputs) > 1 else outputs[0]


def conv(inputs: int, outputs: int, size: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, 1, size // 2, bias=False), nn.BatchNorm2d(outputs))
