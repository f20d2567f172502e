"""Finds where a network marks lesions in eyes that have none, so that training can return to those places."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from ..data.segment_batches import BADLY_LIT, FEW_COLOURS, OWN_CAMERA, SegmentBatches, view_of
from ..data.segment_examples import Example
from . import Predict

DOUBTFUL_LOGIT = -1.0
LEAST_PX = 30


@torch.no_grad()
def with_false_marks(healthy: Sequence[Example], batches: SegmentBatches, predict: Predict) -> list[Example]:
    """Those of the photos that the network marks. Bad light and few colours mislead it most."""
    marked = []
    for at, example in enumerate(healthy):
        camera = (OWN_CAMERA, BADLY_LIT, FEW_COLOURS)[at % 3]
        lesion_logits = predict(view_of(batches.through(example.square, camera)))[1]
        places = (lesion_logits.flatten() > DOUBTFUL_LOGIT).nonzero()[:, 0]
        if len(places) >= LEAST_PX:
            marked.append(replace(example, camera=camera, false_marks=places.int()))
    return marked
