"""A U-Net of plain convolutions that never works on less than a block of 4 x 4 pixels."""

import itertools
from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from .blocks import to_blocks
from .unet import Segmenter, conv

BLOCK_PX = 4


class BlockUNet(Segmenter):
    """`widths` has one entry for each level, from the deepest to the one at a quarter of the resolution.

    int8 is quick only on dense convolutions with many channels. So the pixels of each block become
    channels, which loses nothing, and no layer is depthwise.
    """

    def __init__(self, widths: Sequence[int], outputs: int, lesion_kinds: int = 0) -> None:
        super().__init__(widths, BLOCK_PX, outputs, lesion_kinds)
        steps = list(itertools.pairwise(reversed(widths)))
        self.down = nn.ModuleList([_fine_level(3 * BLOCK_PX**2, widths[-1])])
        self.down.extend(
            nn.Sequential(*_activated(above, width, 3, stride=2), *_activated(width, width, 3))
            for above, width in steps
        )
        self.narrow = nn.ModuleList(conv(below, width, 1) for width, below in reversed(steps))
        self.mix = nn.ModuleList(nn.Sequential(*_activated(width, width, 3)) for width in widths[1:-1])
        self.mix.append(_fine_level(widths[-1], widths[-1]))

    def decode(self, view: Tensor) -> list[Tensor]:
        merged, skips = to_blocks(view, BLOCK_PX), []
        for level in self.down:
            skips.append(merged := level(merged))
        levels = [skips.pop()]
        for narrow, mix in zip(self.narrow, self.mix, strict=True):
            merged = mix(F.relu(F.interpolate(narrow(merged), scale_factor=2) + skips.pop(), inplace=True))
            levels.append(merged)
        return levels


def _fine_level(inputs: int, width: int) -> nn.Sequential:
    """Two 2 x 2 convolutions see as far as one of 3 x 3, and cost less."""
    return nn.Sequential(*_activated(inputs, width, 2, padding=1), *_activated(width, width, 2, padding=0))


def _activated(inputs: int, outputs: int, size: int, **options: int) -> list[nn.Module]:
    return [*conv(inputs, outputs, size, **options), nn.ReLU(inplace=True)]
