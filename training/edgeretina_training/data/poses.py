"""Turns, mirrors, zooms and frames each photo of a batch. Places run from -1 to 1 across the square."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from .draws import axis, chance, uniform

MOST_CLIPPED = 0.3  # of the field's radius, at the top and the bottom


def random_pose(zoom: Tensor, centre: Tensor, max_turn_deg: Tensor | float, side: int) -> Tensor:
    """(B, side, side, 2): where each new pixel lies. `zoom` is (B, 1, 1, 1), and `centre` (B, 2, 1, 1)."""
    angle = uniform(zoom, -1, 1) * max_turn_deg * (math.pi / 180)
    down = axis(zoom, side)[:, None] / zoom
    across = down.mT * (2 * chance(zoom, 0.5) - 1)
    xs = angle.cos() * across + (centre[:, :1] - angle.sin() * down)
    ys = angle.sin() * across + (centre[:, 1:] + angle.cos() * down)
    return torch.stack([xs[:, 0], ys[:, 0]], -1)


def posed(images: Tensor, pose: Tensor, method: str = "bilinear") -> Tensor:
    return F.grid_sample(images, pose, method, align_corners=False)


def posed_photos(pixels: Tensor, pose: Tensor) -> Tensor:
    """Bicubic, so that a turned photo is as sharp as one that the network will screen."""
    return posed(pixels, pose, "bicubic").clamp_(0, 255)


def random_field(batch: Tensor, strength: Tensor | float = 1.0) -> Tensor:
    """(B, 1, S, S): 1 inside a round field of view, which some cameras clip at the top and the bottom."""
    side = batch.shape[-1]
    places = axis(batch, side)
    clipped = uniform(batch, 0, MOST_CLIPPED) * chance(batch, 0.4 * strength)
    inside = torch.minimum(1 - places.hypot(places[:, None]), 1 - clipped - places.abs()[:, None])
    return (inside * (side / 2) + 1).clamp(0, 1)
