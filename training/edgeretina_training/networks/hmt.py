"""HMT-Net: a branch for each sub-question and one more, fused by channel attention and two convolutions."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

ATTENTION_UNITS = 64

MakeBranch = Callable[[], Any]  # a timm feature extractor


class FNets(nn.Module):
    """Stage I. (B, 3, S, S) to a map for each sub-question (B, questions, h, w), whose mean is its logit."""

    def __init__(self, branch: MakeBranch, questions: int) -> None:
        super().__init__()
        self.questions = nn.ModuleList(branch() for _ in range(questions))
        self.answers = nn.ModuleList(nn.Conv2d(_channels(each), 1, 1) for each in self.questions)

    def forward(self, view: Tensor) -> Tensor:
        pairs = zip(self.questions, self.answers, strict=True)
        return torch.cat([answer(question(view)[-1]) for question, answer in pairs], 1)


class HMTNet(nn.Module):
    """Stage II. (B, 3, S, S) to the target's activation map (B, 1, h, w), whose mean is its logit.

    With no questions and no fusion, it is the paper's single-branch baseline.
    """

    def __init__(self, branch: MakeBranch, questions: int, fusion_widths: Sequence[int]) -> None:
        super().__init__()
        self.questions = nn.ModuleList(branch() for _ in range(questions)).requires_grad_(False)
        self.own = branch()
        widths = [_channels(self.own) * (questions + 1), *fusion_widths]
        layers: list[nn.Module] = [_ChannelAttention(widths[0])] if questions else []
        for a, b in zip(widths, fusion_widths, strict=False):
            layers += [nn.Conv2d(a, b, 3, padding=1, bias=False), nn.BatchNorm2d(b), nn.ReLU(inplace=True)]
        self.fusion = nn.Sequential(*layers)
        self.head = nn.Conv2d(widths[-1], 1, 1)

    def train(self, mode: bool = True) -> HMTNet:
        super().train(mode)
        self.questions.eval()  # otherwise their batch normalisation would keep updating
        return self

    def forward(self, view: Tensor) -> Tensor:
        return self.head(
            self.fusion(torch.cat([branch(view)[-1] for branch in (*self.questions, self.own)], 1))
        )


class _ChannelAttention(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.squeeze = nn.Conv2d(channels, ATTENTION_UNITS, 1)
        self.excite = nn.Conv2d(ATTENTION_UNITS, channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        return features * self.excite(self.squeeze(features.mean((2, 3), keepdim=True)).relu()).sigmoid()


def _channels(branch: Any) -> int:
    return int(branch.feature_info.channels()[-1])
