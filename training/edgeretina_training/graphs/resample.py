"""Antialiased resampling as small matrix products, which every ONNX runtime does fast and alike."""

import math

import torch
from torch import Tensor

ROWS_PER_BLOCK = 16


def overlap_weights(centres: Tensor, width: Tensor | float, sources: Tensor) -> Tensor:
    """The share of a window of `width` at each centre that each source pixel covers.

    Pixel i spans i to i + 1. A window one pixel wide gives bilinear interpolation.
    """
    top = torch.minimum(centres + width / 2, sources + 1)
    bottom = torch.maximum(centres - width / 2, sources)
    return (top - bottom).clamp(min=0) / width


def resample_rows(rows: Tensor, start: Tensor, length: Tensor, count: int) -> Tensor:
    """(N, M) to (count, M): the span from `start` to `start + length`, with zeros past either end.

    Each block of output rows gathers only the few source rows that it covers, so the cost is one
    pass over the source whatever its size. Bytes stay bytes, which is three times as fast.
    """
    step = length / count
    width = step.clamp(min=1)
    centres = start + step * (torch.arange(count, dtype=torch.float32) + 0.5).view(-1, ROWS_PER_BLOCK, 1)
    reach = (step * (ROWS_PER_BLOCK - 1) + width).ceil().long().item() + 1
    sources = (centres[:, :1] - width / 2).floor() + torch.arange(reach).float()
    inside = sources.clamp(min=0).minimum(size_of(rows, 0) - 1)
    covered = torch.embedding(rows, inside[:, 0].long())
    # The share of each window that lies before a source row, and before the next one.
    before, through = (((edge - centres) / width + 0.5).clamp(0, 1) for edge in (sources, sources + 1))
    if rows.dtype != torch.uint8:
        return (((through - before) * (inside == sources)) @ covered).view(count, -1)
    # Rounded so that each window's weights add up to 255, and off the ties that whole-number scales give.
    weights = ((255 * through + 0.48).floor() - (255 * before + 0.48).floor()) * (inside == sources)
    return _byte_product(weights.byte(), covered).view(count, -1)


def _byte_product(weights: Tensor, values: Tensor) -> Tensor:
    """A product of uint8 matrices, over 255. It is exact, so every runtime gives the same bytes."""
    if not torch.onnx.is_in_onnx_export():
        return ((weights.float() / 255) @ values.float()).round_().byte()
    share, one, zero = torch.tensor(1 / 255), torch.tensor(1.0), torch.tensor(0, dtype=torch.uint8)
    return torch.onnx.ops.symbolic(
        "QLinearMatMul",
        (weights, share, zero, values, one, zero, one, zero),
        dtype=torch.uint8,
        shape=(*weights.shape[:-1], values.shape[-1]),
    )


def shrink(image: Tensor, size: int) -> Tensor:
    """Shrinks (B, C, S, S) to (B, C, size, size) by area."""
    channels, side = int(image.shape[1]), int(image.shape[2])
    blocks = math.gcd(side, size)
    weights = resize_matrix(side // blocks, size // blocks).to(image.device)
    if side == 2 * size and size % 16 == 0:  # products as small as (1, 2) are three times slower
        doubled_rows = image.reshape(-1, 2, side).sum(1).view(-1, 32)
        return (doubled_rows @ resize_matrix(32, 16).T.to(image.device).div(2)).view(-1, channels, size, size)
    fewer_rows = weights @ image.reshape(-1, side // blocks, side)
    return (fewer_rows.view(-1, side // blocks) @ weights.T).view(-1, channels, size, size)


def enlarge(image: Tensor, size: int) -> Tensor:
    """Enlarges (B, C, S, S) to (B, C, size, size), bilinearly."""
    matrix = resize_matrix(int(image.shape[2]), size).to(image.device)
    return matrix @ (image @ matrix.T)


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
