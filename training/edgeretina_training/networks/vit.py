"""The Retinal ViT: a vision transformer whose class token feeds a two-layer head."""

import math
from typing import Any

import timm
import torch
from timm.layers import HybridEmbed, resample_abs_pos_embed
from torch import Tensor, nn

from edgeretina_runtime.errors import RunError

from .encoder import make_encoder

DROPOUT = 0.1  # the paper has it in each block, and gives no rate
PATCH_STAGES = 5  # of a CNN that embeds the patches, each of which is then 32 px


def is_vit(backbone: str) -> bool:
    return timm.models.is_model_in_modules(backbone, ["vision_transformer", "deit"])


class TokenViT(nn.Module):
    """(B, 3, S, S) to maps (B, classes, h, w) that pool to the head's logits, as `EvidenceNet`'s do.

    A cell holds the class's logit when the class token reads that patch alone in the last block, shifted so
    that the map pools to the true logit. The maps do not change the answer, so in training they are flat.

    With a `patch_backbone`, that CNN embeds the patches, as in Dosovitskiy et al.'s hybrid.
    """

    def __init__(
        self, backbone: str, classes: int, pretrained: bool, depth: int, patch_backbone: str, **options: Any
    ) -> None:
        super().__init__()
        options = {"proj_drop_rate": DROPOUT} | options
        # Pretrained weights fit only the whole depth, whose first blocks are then kept.
        whole = options if pretrained else options | {"depth": depth}
        encoder: Any = timm.create_model(backbone, pretrained, num_classes=0, **whole)
        if not 1 <= depth <= len(encoder.blocks):
            raise RunError(f"depth is {depth}. Give 1 or more, and at most the pretrained backbone's own.")
        del encoder.blocks[depth:]
        self.encoder, width = encoder, encoder.embed_dim
        if patch_backbone:
            # Hard-swish is slow and inexact in int8.
            _embed_with(make_encoder(patch_backbone, PATCH_STAGES, pretrained, act_layer="relu"), encoder)
        self.hidden = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Dropout(DROPOUT))
        self.head = nn.Linear(width, classes)

    def forward(self, view: Tensor) -> Tensor:
        vit, last = self.encoder, self.encoder.blocks[-1]
        tokens = vit.blocks[:-1](vit.norm_pre(vit._pos_embed(vit.patch_embed(view))))
        attention, values = _class_token_attention(last.attn, last.norm1(tokens))
        read = attention @ values
        if not self.training:
            first = vit.num_prefix_tokens
            read = torch.cat([read, _read_each_patch(attention[..., first:], values[:, :, first:])], 2)

        answers = tokens[:, :1] + last.ls1(
            last.attn.proj_drop(last.attn.proj(read.transpose(1, 2).flatten(2)))
        )
        answers = answers + last.ls2(last.mlp(last.norm2(answers)))
        logits = self.head(self.hidden(vit.norm(answers))).float().transpose(1, 2)
        rows, columns = vit.patch_embed.grid_size
        if self.training:
            return logits[..., None].repeat(1, 1, rows, columns)
        maps = logits[..., :1] + logits[..., 1:].log_softmax(2) + math.log(rows * columns)
        return maps.unflatten(2, (rows, columns))


def _embed_with(cnn: nn.Module, vit: Any) -> None:
    vit.patch_embed = HybridEmbed(cnn, vit.patch_embed.img_size, embed_dim=vit.embed_dim)
    grid, prefixes = vit.patch_embed.grid_size, 0 if vit.no_embed_class else vit.num_prefix_tokens
    vit.pos_embed = nn.Parameter(resample_abs_pos_embed(vit.pos_embed.detach(), grid, None, prefixes))


def _class_token_attention(layer: Any, tokens: Tensor) -> tuple[Tensor, Tensor]:
    """The class token's attention (B, heads, 1, N), and the values it reads (B, heads, N, head width)."""
    parts = layer.qkv(tokens).view(-1, int(tokens.shape[1]), 3, layer.num_heads, layer.head_dim)
    queries, keys, values = parts.permute(2, 0, 3, 1, 4).unbind()
    scores = layer.q_norm(queries[:, :, :1]) @ layer.k_norm(keys).transpose(2, 3) * layer.scale
    return scores.softmax(-1), values


def _read_each_patch(attention: Tensor, values: Tensor) -> Tensor:
    """(B, heads, N, head width): each patch's value where a head attends to it, and else the mean value."""
    attention, mean = attention.transpose(2, 3), values.mean(2, keepdim=True)
    return mean + attention / (attention + 1 / int(values.shape[2])) * (values - mean)
