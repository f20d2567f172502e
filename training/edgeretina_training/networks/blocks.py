"""Moves between pixels and blocks of pixels, in forms that ONNX Runtime runs quickly on bytes.

Its int8 convolutions keep a pixel's channels side by side. Each function here goes through that layout, so
ONNX Runtime drops the transposes around it. Each step moves one axis, since only that has a quick kernel.
"""

from torch import Tensor


def to_blocks(image: Tensor, side: int) -> Tensor:
    """`F.pixel_unshuffle`: (B, C, H, W) to (B, C * side * side, H / side, W / side)."""
    channels, rows, columns = int(image.shape[1]), int(image.shape[2]) // side, int(image.shape[3]) // side
    bands = image.reshape(-1, channels, rows, side * side * columns).transpose(1, 2)
    blocks = bands.reshape(-1, channels * side, columns, side).transpose(1, 2)
    return blocks.reshape(-1, rows, columns, channels * side * side).permute(0, 3, 1, 2)


def from_blocks(blocks: Tensor, side: int) -> Tensor:
    """`F.pixel_shuffle`, which undoes `to_blocks`."""
    channels, rows, columns = int(blocks.shape[1]) // side**2, int(blocks.shape[2]), int(blocks.shape[3])
    bands = blocks.permute(0, 2, 3, 1).reshape(-1, columns, channels * side, side).transpose(1, 2)
    image = bands.reshape(-1, rows, channels, side * side * columns).transpose(1, 2)
    return image.reshape(-1, channels, rows * side, columns * side)
