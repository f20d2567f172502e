"""The Retinal ViT: a vision transformer whose class token feeds a two-layer head."""

import math
from typing import Any

import timm
from torch import Tensor, nn

from edgeretina_runtime.errors import RunError


def is_vit(backbone: str) -> bool:
    return timm.models.is_model_in_modules(backbone, ["vision_transformer", "deit"])


class TokenViT(nn.Module):
    """(B, 3, S, S) to maps (B, classes, h, w) that pool to the head's logits, as `EvidenceNet`'s do.

    A map is the class token's attention in the last block, so it has one shape for every class.
    """

    def __init__(self, backbone: str, classes: int, pretrained: bool, depth: int, **options: Any) -> None:
        super().__init__()
        # Pretrained weights fit only the whole depth, whose first blocks are then kept.
        whole = options if pretrained else options | {"depth": depth}
        encoder: Any = timm.create_model(backbone, pretrained, num_classes=0, **whole)
        if not 1 <= depth <= len(encoder.blocks):
            raise RunError(f"depth is {depth}. Give 1 or more, and at most the pretrained backbone's own.")
        del encoder.blocks[depth:]
        self.encoder, width = encoder, encoder.embed_dim
        self.hidden = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Dropout(0.1))
        self.head = nn.Linear(width, classes)

    def forward(self, view: Tensor) -> Tensor:
        vit = self.encoder
        tokens = vit.blocks[:-1](vit.norm_pre(vit._pos_embed(vit.patch_embed(view))))
        token, scores = _read_class_token(vit.blocks[-1], tokens)
        logits = self.head(self.hidden(vit.norm(token)))
        rows, columns = vit.patch_embed.grid_size
        attention = scores[:, vit.num_prefix_tokens :].log_softmax(1) + math.log(rows * columns)
        return logits[:, :, None, None] + attention.view(-1, 1, rows, columns)


def _read_class_token(block: Any, tokens: Tensor) -> tuple[Tensor, Tensor]:
    """A block's output for the class token alone (B, width), and its attention scores (B, tokens)."""
    attention, count = block.attn, int(tokens.shape[1])
    parts = attention.qkv(block.norm1(tokens)).view(-1, count, 3, attention.num_heads, attention.head_dim)
    queries, keys, values = parts.permute(2, 0, 3, 1, 4).unbind()
    scores = attention.q_norm(queries[:, :, :1]) @ attention.k_norm(keys).transpose(2, 3) * attention.scale
    token = tokens[:, 0] + block.ls1(attention.proj((scores.softmax(-1) @ values).flatten(1)))
    return token + block.ls2(block.mlp(block.norm2(token))), scores.mean((1, 2))
