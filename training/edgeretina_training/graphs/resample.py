"""Antialiased resampling as small matrix products, which every ONNX runtime does fast and alike."""

import functools
import math

import torch
from torch import Tensor

from . import fused

ROWS_PER_BLOCK = 8
STRIPS = 16


def overlap_weights(centres: Tensor, width: Tensor | float, sources: Tensor) -> Tensor:
    """The share of a window of `width` at each centre that each source pixel covers.

    Pixel i spans i to i + 1. A window one pixel wide gives bilinear interpolation.
    """
    top = torch.minimum(centres + width / 2, sources + 1)
    bottom = torch.maximum(centres - width / 2, sources)
    return (top - bottom).clamp(min=0) / width


def resample_rows(rows: Tensor, start: Tensor, length: Tensor, count: int) -> Tensor:
    """(..., N, M) to (..., count, M): the span from `start` to `start + length`, with zeros past either end.

    Each block of output rows gathers only the few source rows that it covers, so the cost is one pass over
    the source whatever its size. Bytes stay bytes, which is three times as fast.
    """
    step = length / count
    width = step.clamp(min=1)
    centres = start + step * (torch.arange(count, dtype=torch.float32) + 0.5).view(-1, ROWS_PER_BLOCK, 1)
    reach = (step * (ROWS_PER_BLOCK - 1) + width).ceil().long().item() + 1
    sources = (centres[:, :1] - width / 2).floor() + torch.arange(reach).float()
    inside = sources.clamp(min=0).minimum(size_of(rows, -2) - 1)
    covered = rows.index_select(-2, inside.flatten().long()).unflatten(-2, (len(sources), reach))
    # The share of each window that lies before a source row, and before the next one.
    before, through = (((edge - centres) / width + 0.5).clamp(0, 1) for edge in (sources, sources + 1))
    if rows.dtype != torch.uint8:
        return (((through - before) * (inside == sources)) @ covered).flatten(-3, -2)
    # Rounded so that each window's weights add up to 255, and off the ties that whole-number scales give.
    weights = ((255 * through + 0.48).floor() - (255 * before + 0.48).floor()) * (inside == sources)
    return fused.byte_product(weights.byte(), covered).flatten(-3, -2)


def shrink(image: Tensor, size: int) -> Tensor:
    """Shrinks float or uint8 (B, C, S, S) to float (B, C, size, size) by area."""
    channels, side = int(image.shape[1]), int(image.shape[2])
    blocks = math.gcd(side, size)
    # Each matrix shrinks several blocks, because products as small as (1, 2) are three times slower.
    down, across = (blocks // math.gcd(blocks, each if size == blocks else 1) for each in (4, 16))
    rows, columns = (resize_matrix(side // count, size // count).to(image.device) for count in (down, across))
    stacked = image.reshape(-1, side // down, side)
    if image.dtype == torch.uint8 and size == blocks:
        fewer_rows, columns = fused.integer_product((rows > 0).byte(), stacked), columns * (size / side)
    else:
        fewer_rows = rows @ stacked.to(rows.dtype)
    return (fewer_rows.view(-1, side // across) @ columns.T).view(-1, channels, size, size)


def enlarge(image: Tensor, size: int) -> Tensor:
    """Enlarges (B, C, S, S) to (B, C, size, size), bilinearly."""
    blend, rows = enlarging(image, size)
    return (blend @ rows).flatten(2, 3)


def enlarging(image: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """`enlarge` but for its last product: a matrix, and the few rows (B, C, strips, K, size) that it blends
    into each strip of the result."""
    side = int(image.shape[2])
    strips = math.gcd(side, size, STRIPS)
    reach = torch.arange(-1, side // strips + 1)
    sources = (side // strips * torch.arange(strips)[:, None] + reach).clamp(0, side - 1)
    centres = (torch.arange(size // strips)[:, None] + 0.5) * (side / size)
    wide = image.flatten(0, 2).float() @ resize_matrix(side, size).T.to(image.device)
    rows = wide.view(*image.shape[:3], size).index_select(2, sources.flatten().to(image.device))
    return overlap_weights(centres, 1.0, reach).to(image.device), rows.unflatten(2, (strips, -1))


def resize_matrix(source: int, target: int) -> Tensor:
    """The (target, source) matrix that resizes one axis: by area when shrinking, bilinear when enlarging."""
    step = source / target
    centres = (torch.arange(target, dtype=torch.float32)[:, None] + 0.5) * step
    weights = overlap_weights(centres, max(step, 1.0), torch.arange(source, dtype=torch.float32))
    return weights / weights.sum(1, keepdim=True)


def size_of(tensor: Tensor, axis: int) -> Tensor:
    """An axis's length as a float tensor, which stays a variable in an exported graph."""
    return torch.scalar_tensor(tensor.shape[axis], dtype=torch.float32)


def as_bytes(shares: Tensor) -> Tensor:
    """Shares from 0 to 1, as uint8."""
    return (shares * 255.99).byte()


def highest(values: Tensor, axis: int) -> Tensor:
    """`amax` over a short `axis`, which is kept. ONNX Runtime's ReduceMax is several times slower there."""
    return functools.reduce(torch.maximum, values.split(1, axis))
