"""The segment-wise vote, on one drawn vessel."""

import pytest
import torch

from edgeretina_training.graphs.steps.vessels import interpret_vessels


def voted_with(vein_share):
    logits = torch.full((1, 2, 768, 768), -8.0)
    logits[0, 0, 300:306, 100:600] = 8
    logits[0, 1, :, 100 : 100 + round(500 * vein_share)] = 8
    return interpret_vessels(logits).vessel_mask[300:306, 110:590]


@pytest.mark.parametrize(("vein_share", "winner"), [(0.1, 1), (0.3, 1), (0.7, 2), (0.9, 2)])
def test_a_segment_takes_the_class_of_its_clear_majority(vein_share, winner):
    assert (voted_with(vein_share) == winner).all()


def test_a_nearly_tied_segment_does_not_flip_as_a_whole():
    assert (voted_with(0.49) != voted_with(0.51)).float().mean() < 0.03
