"""Random numbers for each photo of a batch, drawn on the batch's own device from torch's generator."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def uniform(batch: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    """(B, channels, 1, 1)."""
    return batch.new_empty(len(batch), channels, 1, 1).uniform_(low, high)


def log_uniform(batch: Tensor, low: float, high: float) -> Tensor:
    return uniform(batch, math.log(low), math.log(high)).exp()


def chance(batch: Tensor, share: Tensor | float) -> Tensor:
    """1 for about this share of the photos, and 0 for the others."""
    return (uniform(batch, 0, 1) < share).float()


def smooth_noise(batch: Tensor, channels: int, cells: int, side: int) -> Tensor:
    """(B, channels, side, side), from about -1 to 1, with `cells` bumps across."""
    knots = batch.new_empty(len(batch), channels, cells, cells).uniform_(-1, 1)
    return F.interpolate(knots, (side, side), mode="bicubic", align_corners=True)


def axis(batch: Tensor, side: int) -> Tensor:
    """The pixels' centres along one side, from -1 to 1."""
    return torch.linspace(-1 + 1 / side, 1 - 1 / side, side, device=batch.device)
