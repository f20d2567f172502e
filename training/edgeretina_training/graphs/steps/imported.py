"""The steps before and after a user's own network."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..pooling import against_the_others
from ..resample import as_bytes, enlarge, shrink


class View(NamedTuple):
    view: Tensor


def prepare(square: Tensor, *, size_px: int, mean: Sequence[float], std: Sequence[float]) -> View:
    """Resizes the field's square for the network, and normalises it as (pixel / 255 - mean) / std."""
    resize = shrink if size_px <= square.shape[2] else enlarge
    centre, spread = (255 * torch.tensor(each).view(1, 3, 1, 1) for each in (mean, std))
    return View((resize(square, size_px) - centre) / spread)


class Scores(NamedTuple):
    scores: Tensor  # (classes,)


def interpret_scores(logits: Tensor, *, single_label: bool) -> Scores:
    return Scores(logits.flatten().softmax(0) if single_label else logits.flatten().sigmoid())


class Pooled(NamedTuple):
    disease_logits: Tensor


def pool_diseases(logits: Tensor, *, single_label: bool) -> Pooled:
    rows = logits.reshape(1, -1)
    return Pooled((against_the_others(rows) if single_label else rows)[0])


class Segmented(NamedTuple):
    mask: Tensor  # uint8 (h, w): 0 for the background, then the classes
    map: Tensor  # uint8 (classes, h, w). Over 127 in plane 0: some class; in plane k: k beats those before it
    shares: Tensor  # (classes,) the share of the square that each class covers


def interpret_mask(logits: Tensor, *, has_background: bool) -> Segmented:
    """Labels each pixel of the logits (1, C, h, w) with its highest class, if that logit is over 0. With
    `has_background`, it must be over the first channel's logit instead."""
    logits = logits.reshape(1, -1, *logits.shape[-2:])  # one class may come with no axis of its own
    classes = logits[0, 1:] if has_background else logits[0]
    leads = [classes.amax(0) - (logits[0, 0] if has_background else 0)]
    leads += [classes[at] - classes[:at].amax(0) for at in range(1, len(classes))]
    planes = torch.stack(leads)
    numbers = torch.arange(1.0, len(classes) + 1).view(-1, 1, 1)
    mask = ((planes > 0) * numbers).amax(0) * (planes[0] > 0)
    return Segmented(mask.byte(), as_bytes(planes.sigmoid()), (mask == numbers).float().mean((1, 2)))
