"""The segment-wise vote, on one drawn vessel."""

import pytest
import torch

from edgeretina_training.graphs.steps.vessels import interpret_vessels


def voted_with(vein_share, minority_logit=8.0):
    """A vessel whose left part is called a vein. The longer part's logits are 8 or -8."""
    vein, artery = (minority_logit, 8.0) if vein_share < 0.5 else (8.0, minority_logit)
    logits = torch.full((1, 2, 768, 768), -8.0)
    logits[0, 0, 300:306, 100:600] = 8
    logits[0, 1] = -artery
    logits[0, 1, :, 100 : 100 + round(500 * vein_share)] = vein
    return interpret_vessels(logits).vessel_mask[300:306, 110:590]


@pytest.mark.parametrize(
    ("vein_share", "minority_logit", "winner"), [(0.1, 8, 1), (0.3, 1.5, 1), (0.7, 1.5, 2), (0.9, 8, 2)]
)
def test_a_short_or_doubtful_stretch_takes_its_segments_class(vein_share, minority_logit, winner):
    assert (voted_with(vein_share, minority_logit) == winner).all()


def test_a_thin_vein_that_touches_an_artery_stays_a_vein():
    logits = torch.full((1, 2, 768, 768), -8.0)
    logits[0, 0, 300:310, 100:600] = logits[0, 1, 300:303] = 8
    mask = interpret_vessels(logits).vessel_mask[:, 110:590]
    assert (mask[300:303] == 2).all() and (mask[303:310] == 1).all()


def test_a_nearly_tied_segment_does_not_flip_as_a_whole():
    assert (voted_with(0.49) != voted_with(0.51)).float().mean() < 0.03
