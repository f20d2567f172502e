"""From a disease network's maps of evidence to one logit for each class."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .resample import as_bytes


def class_logits(maps: Tensor, classes: Sequence[str], single_label: bool = False) -> Tensor:
    """Pools maps to (B, classes). `normal`'s map holds evidence against it, as health has no location."""
    signs = torch.tensor([-1.0 if name == "normal" else 1.0 for name in classes], device=maps.device)
    logits = pool_evidence(maps[:, : len(classes)]) * signs
    return against_the_others(logits) if single_label else logits


def against_the_others(logits: Tensor) -> Tensor:
    """(B, C): each logit against all the other classes', so that their sigmoids are a softmax."""
    return logits - (logits[:, None] - 1e4 * torch.eye(logits.shape[1], device=logits.device)).logsumexp(2)


def pool_evidence(maps: Tensor) -> Tensor:
    """(B, C, h, w) to (B, C). Log-mean-exp lets one small lesion decide, which a mean would dilute."""
    cells = maps.flatten(2)
    peak = cells.detach().amax(2)
    return peak + torch.exp(cells - peak[..., None]).mean(2).log()


def evidence_of(maps: Tensor) -> Tensor:
    return as_bytes(torch.exp((maps - maps.amax((1, 2), keepdim=True)) / 2))
