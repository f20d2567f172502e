"""A slim encoder-decoder built from operators that run fast in int8."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from .blocks import from_blocks
from .encoder import channels_of, make_encoder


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


class Segmenter(nn.Module):
    """(B, 3, S, S) to logits (B, outputs, S, S), from features that each stand for a block of pixels.

    With `lesion_kinds`, it also gives whether each pixel is a lesion (B, 1, S, S), and its kind. Kinds
    come from the level before the last, which knows more of the surroundings and is quicker.
    With a `score_head`, it also gives a map whose mean is a logit for the whole picture.
    """

    def __init__(self, widths: Sequence[int], block_px: int, outputs: int, lesion_kinds: int) -> None:
        super().__init__()
        self.block_px, width = block_px, widths[-1]
        self.head = nn.Conv2d(width, outputs * block_px**2, 1)
        self.lesion_head = nn.Conv2d(width, block_px**2, 1) if lesion_kinds else None
        self.kind_head = nn.Conv2d(widths[-2], lesion_kinds, 1) if lesion_kinds else None
        self.score_head: nn.Conv2d | None = None

    def decode(self, view: Tensor) -> list[Tensor]:
        """The features of each level, from the deepest to the blocks'."""
        raise NotImplementedError

    def forward(self, view: Tensor) -> Tensor | tuple[Tensor, ...]:
        levels = self.decode(view)
        merged = levels[-1]
        outputs = [from_blocks(self.head(merged), self.block_px)]
        if self.lesion_head and self.kind_head:
            outputs += [from_blocks(self.lesion_head(merged), self.block_px), self.kind_head(levels[-2])]
        if self.score_head:
            outputs.append(self.score_head(levels[0]))
        return tuple(outputs) if len(outputs) > 1 else outputs[0]


class SlimUNet(Segmenter):
    """A backbone and a decoder that stops at half resolution, where convolutions cost a quarter."""

    def __init__(
        self,
        backbone: str,
        widths: Sequence[int],
        outputs: int,
        pretrained: bool,
        lesion_kinds: int = 0,
        scores: int = 0,
    ) -> None:
        super().__init__(widths, 2, outputs, lesion_kinds)
        self.encoder = make_encoder(backbone, len(widths) + 1, pretrained)
        channels = channels_of(self.encoder)
        self.decoder = Decoder(channels, widths)
        self.score_head = nn.Conv2d(channels[-1], scores, 1) if scores else None

    def decode(self, view: Tensor) -> list[Tensor]:
        features = self.encoder(view)
        return [features[-1], *self.decoder(features)]


def conv(inputs: int, outputs: int, size: int, stride: int = 1, padding: int | None = None) -> nn.Sequential:
    padding = size // 2 if padding is None else padding
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding, bias=False), nn.BatchNorm2d(outputs)
    )
