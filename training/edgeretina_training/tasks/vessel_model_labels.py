"""Artery/vein labels that a network makes, for photos that have none."""

import numpy as np
import torch
from torch import Tensor

from ..data.squares import Pixels, to_pixels, to_tensor
from ..graphs.steps.vessels import interpret_vessels
from ..graphs.views import vessel_view
from . import Predict

SURE_VOTE = 0.4  # of 1; a segment with a weaker vote is a vessel of unknown class
SHARPENING = 3.0  # without it, a student would learn its teacher's doubts


@torch.no_grad()
def label_vessels(pixels: Pixels, predict: Predict) -> Pixels:
    """Artery, vein and unsure coverage: the mean answer over four mirrorings, after the vote."""
    view = vessel_view(to_tensor([pixels]))
    answers: list[Tensor] = [predict(view.flip(axes))[0].flip(axes) for axes in ([], [2], [2, 3])]
    logits = torch.stack([*answers, predict(view.mT)[0].mT]).mean(0).contiguous()
    votes = interpret_vessels(logits).vessel_map[1].float() / 127.5 - 1
    classes = torch.stack([votes < -SURE_VOTE, votes > SURE_VOTE, votes.abs() <= SURE_VOTE])
    return np.asarray(to_pixels(255 * classes[None] * (SHARPENING * logits[:, :1]).sigmoid()))
