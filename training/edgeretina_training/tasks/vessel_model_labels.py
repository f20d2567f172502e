"""Vessel and lesion labels that a network makes, for photos that lack them."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..data.photo_stack import PhotoStack
from ..data.segment_batches import view_of
from ..data.segment_examples import PLANES, VESSEL_PLANES, Example, as_planes
from . import Predict
from .lesion_loss import kind_shares

SHARPENING = 1.5  # without it, a student would learn its teacher's doubts
AT_ONCE = 8


@torch.no_grad()
def add_model_labels(
    examples: Sequence[Example], photos: PhotoStack, predict: Predict, class_weights: Tensor
) -> None:
    """Fills in each unknown plane, once, with the mean answer for the photo and its mirror image."""
    wanting = {id(each): each for each in examples if not each.is_model_labelled}
    for group in itertools.batched(wanting.values(), AT_ONCE, strict=False):
        view = view_of(photos([each.square for each in group]))
        answers = zip(predict(view), predict(view.mT), strict=True)
        vessels, *lesions = ((one + other.mT).to(view.device) / 2 for one, other in answers)
        # The class weights widened these vessels once, and would do so again.
        coverage = (SHARPENING * (vessels[:, :1] - class_weights[1:].mean().log())).sigmoid()
        vein = coverage * (SHARPENING * vessels[:, 1:]).sigmoid()
        shares = torch.zeros(len(group), PLANES, *view.shape[2:], device=view.device)
        shares[:, :2] = torch.cat([coverage - vein, vein], 1)
        if lesions:
            shares[:, VESSEL_PLANES:] = kind_shares(SHARPENING * lesions[0], SHARPENING * lesions[1])
        for example, planes in zip(group, as_planes(shares), strict=True):
            example.add(planes, np.arange(PLANES) < (PLANES if lesions else VESSEL_PLANES))
            example.is_model_labelled = True
