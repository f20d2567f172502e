"""Backbones from timm."""

from typing import Any

import timm
import torch.nn.functional as F
from timm.layers import LayerNorm2d
from torch import Tensor, nn


def make_encoder(backbone: str, stages: int, pretrained: bool, **options: Any) -> Any:
    """A network that returns its feature maps at strides 2, 4, ... 2 ** stages, and holds nothing deeper.

    With "A+B", the deepest map comes from the vision transformer B.
    """
    if "+" in backbone:
        detail, _, context = backbone.partition("+")
        return HybridEncoder(detail, context, stages, pretrained)
    encoder: Any = timm.create_model(
        backbone, pretrained=pretrained, features_only=True, out_indices=tuple(range(stages)), **options
    )
    if hasattr(encoder, "_stage_out_idx"):  # timm's MobileNets and EfficientNets keep their unused blocks
        del encoder.blocks[max(encoder._stage_out_idx) :]
    return encoder


def channels_of(encoder: Any) -> list[int]:
    if isinstance(encoder, HybridEncoder):
        return channels_of(encoder.detail) + channels_of(encoder.context)
    return list(encoder.feature_info.channels())


class HybridEncoder(nn.Module):
    """For teachers: convolutions keep the fine detail, and a transformer sees the whole picture."""

    def __init__(self, detail: str, context: str, stages: int, pretrained: bool) -> None:
        super().__init__()
        self.detail = make_encoder(detail, stages - 1, pretrained)
        self.context: Any = timm.create_model(
            context, pretrained, features_only=True, out_indices=(-1,), dynamic_img_size=True
        )
        self.norm = LayerNorm2d(channels_of(self.context)[0])

    def forward(self, view: Tensor) -> list[Tensor]:
        features = self.detail(view)
        side = features[-1].shape[-1] // 2 * self.context.feature_info.reduction()[0]
        patches = F.interpolate(view, (side, side), mode="bilinear")
        return [*features, self.norm(self.context(patches)[0])]
