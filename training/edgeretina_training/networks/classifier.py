"""A multi-label classifier whose output is a map of evidence for each class."""

from typing import Any

import timm
from timm.layers import LayerNorm2d
from torch import Tensor, nn


class EvidenceNet(nn.Module):
    """(B, 3, S, S) to logit maps (B, classes, h, w), which are also its activation maps.

    For distillation it gives a second output: a teacher its features, and a student its guess of them.
    """

    def __init__(
        self,
        backbone: str,
        classes: int,
        pretrained: bool,
        normalise: bool = False,
        mimic_width: int = 0,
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
        self.mimic_head = nn.Conv2d(width, mimic_width, 1) if mimic_width else None
        self.gives_features = False

    def forward(self, view: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        features = self.encoder(view)[-1]
        channels_last = getattr(self.encoder, "output_fmt", None) == "NHWC"  # as Swin has them
        features = self.norm(features.permute(0, 3, 1, 2) if channels_last else features)
        maps = self.head(self.dropout(features))
        if self.mimic_head and self.training:
            return maps, self.mimic_head(features)
        return (maps, features) if self.gives_features else maps
