"""A multi-label classifier whose output is a map of evidence for each class."""

from collections.abc import Sequence
from typing import Any

import timm
import torch
from torch import Tensor, nn


class EvidenceNet(nn.Module):
    """(B, 3, S, S) to logit maps (B, classes, h, w), which are also its activation maps."""

    def __init__(self, backbone: str, classes: int, pretrained: bool, **options: Any) -> None:
        super().__init__()
        encoder: Any = timm.create_model(
            backbone, pretrained, features_only=True, out_indices=(-1,), **options
        )
        self.encoder = encoder
        self.dropout = nn.Dropout2d(0.1)
        self.head = nn.Conv2d(encoder.feature_info.channels()[-1], classes, 1)
        nn.init.normal_(self.head.weight, std=0.005)
        nn.init.constant_(self.head.bias, -2.0)  # type: ignore[arg-type]

    def forward(self, view: Tensor) -> Tensor:
        features = self.encoder(view)[-1]
        channels_last = getattr(self.encoder, "output_fmt", None) == "NHWC"  # as Swin has them
        return self.head(self.dropout(features.permute(0, 3, 1, 2) if channels_last else features))


def class_logits(maps: Tensor, classes: Sequence[str], single_label: bool = False) -> Tensor:
    """(B, len(classes)). The map for `normal` holds evidence against it, since only a finding has a place.

    With `single_label`, each logit is against the other classes', so that the sigmoids are a softmax.
    """
    signs = torch.tensor([-1.0 if name == "normal" else 1.0 for name in classes], device=maps.device)
    logits = pool_evidence(maps[:, : len(classes)]) * signs
    if not single_label:
        return logits
    return logits - (logits[:, None] - 1e4 * torch.eye(len(classes), device=maps.device)).logsumexp(2)


def pool_evidence(maps: Tensor) -> Tensor:
    """(B, C, h, w) to (B, C). Log-mean-exp lets one small lesion decide, which a mean would dilute."""
    cells = maps.flatten(2)
    peak = cells.detach().amax(2)
    return peak + torch.exp(cells - peak[..., None]).mean(2).log()
