"""Backbones from timm."""

from typing import Any

import timm


def make_encoder(backbone: str, stages: int, pretrained: bool, **options: Any) -> Any:
    """A network that returns its feature maps at strides 2, 4, ... 2 ** stages, and holds nothing deeper."""
    encoder: Any = timm.create_model(
        backbone, pretrained=pretrained, features_only=True, out_indices=tuple(range(stages)), **options
    )
    if hasattr(encoder, "_stage_out_idx"):  # timm's MobileNets and EfficientNets keep their unused blocks
        del encoder.blocks[max(encoder._stage_out_idx) :]
    return encoder
