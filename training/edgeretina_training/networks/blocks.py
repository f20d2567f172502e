"""Spreads channels over blocks of pixels, in a form that ONNX Runtime runs quickly on bytes.

Its int8 convolutions keep a pixel's channels side by side. This goes through that layout, so ONNX Runtime
drops the transposes around it. Each step moves one axis, since only that has a quick kernel.
"""

from torch import Tensor


def from_blocks(blocks: Tensor, side: int) -> Tensor:
    """`F.pixel_shuffle`: (B, C * side * side, H, W) to (B, C, H * side, W * side)."""
    channels, rows, columns = int(blocks.shape[1]) // side**2, int(blocks.shape[2]), int(blocks.shape[3])
    bands = blocks.permute(0, 2, 3, 1).reshape(-1, columns, channels * side, side).transpose(1, 2)
    image = bands.reshape(-1, rows, channels, side * side * columns).transpose(1, 2)
    return image.reshape(-1, channels, rows * side, columns * side)
