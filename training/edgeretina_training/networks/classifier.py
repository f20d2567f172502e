"""A multi-label classifier whose output is a map of evidence for each class."""

from typing import Any

import timm
from timm.layers import LayerNorm2d
from torch import Tensor, nn


class EvidenceNet(nn.Module):
    """(B, 3, S, S) to logit maps (B, classes, h, w), which are also its activation maps."""

    def __init__(
        self,
        backbone: str,
        classes: int,
        pretrained: bool,
        normalise: bool = False,
        **options: Any,
    ) -> None:
        super().__init__()
        encoder: Any = timm.create_model(
            backbone, pretrained, features_only=True, out_indices=(-1,), **options
        )
        self.encoder, width = encoder, encoder.feature_info.channels()[-1]
        self.norm = LayerNorm2d(width) if normalise else nn.Identity()
        self.dropout = nn.Dropout2d(0.1)
        self.head = nn.Conv2d(width, classes, 1)
        nn.init.normal_(self.head.weight, std=0.005)
        nn.init.constant_(self.head.bias, -2.0)  # type: ignore[arg-type]

    def forward(self, view: Tensor) -> Tensor:
        features = self.encoder(view)[-1]
        channels_last = getattr(self.encoder, "output_fmt", None) == "NHWC"  # as Swin has them
        features = self.norm(features.permute(0, 3, 1, 2) if channels_last else features)
        return self.head(self.dropout(features))
