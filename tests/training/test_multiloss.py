import numpy as np
import pytest
import torch
import torch.nn.functional as F

from edgeretina_training.tasks import multiloss

EVEN = torch.ones(3)


def two_arteries():
    """A 2 px and a 10 px artery of the same length, and logits that are right about every pixel."""
    label = torch.zeros(1, 3, 96, 96)
    label[0, 0, 20:22, 8:88] = label[0, 0, 60:70, 8:88] = 1
    logits = torch.stack([8 * label[:, 0] - 4, torch.full((1, 96, 96), -4.0)], 1)
    return label, logits


def loss_of(logits, label, segment_weight):
    ranges = torch.from_numpy(multiloss.search_ranges(label[0].sum(0).numpy() > 0, 48, 3))[None].long()
    losses = multiloss.cross_entropy(logits, label, EVEN)
    return multiloss.multiloss(losses, multiloss.mismatch(logits, label, ranges), segment_weight).item()


@pytest.mark.parametrize("channel", [0, 1], ids=["missed", "called a vein"])
def test_an_error_on_a_thin_vessel_outweighs_as_many_wrong_pixels_on_a_thick_one(channel):
    label, on_thin = two_arteries()
    on_thick = on_thin.clone()
    on_thin[0, channel, 20:22, 40:60] *= -1
    on_thick[0, channel, 60:62, 40:60] *= -1

    assert loss_of(on_thin, label, 0) == pytest.approx(loss_of(on_thick, label, 0))
    assert loss_of(on_thin, label, 1) > 1.2 * loss_of(on_thick, label, 1)


def test_a_right_prediction_has_no_segment_loss():
    label, logits = two_arteries()
    assert loss_of(logits, label, 1) == loss_of(logits, label, 0)


def test_a_long_vessel_is_cut_into_pieces_no_longer_than_the_maximum():
    vessel = np.zeros((200, 200), bool)
    vessel[99:102, 5:195] = True
    ranges = multiloss.search_ranges(vessel, 30, 3)
    lengths = np.bincount(ranges[100, 5:195])
    assert lengths[0] == 0 and lengths.max() <= 30


def test_a_search_range_reaches_as_far_as_its_radius():
    vessel = np.zeros((64, 64), bool)
    vessel[30:33, 5:60] = True
    assert np.flatnonzero(multiloss.search_ranges(vessel, 48, 4)[:, 32]).tolist() == list(range(26, 37))


def test_each_branch_of_a_junction_is_its_own_piece():
    vessel = np.zeros((64, 64), bool)
    vessel[30:33, 5:60] = vessel[5:32, 30:33] = True
    ranges = multiloss.search_ranges(vessel, 200, 2)
    assert len({ranges[31, 10], ranges[31, 55], ranges[10, 31]}) == 3


def test_the_factored_loss_is_three_class_cross_entropy():
    torch.manual_seed(0)
    logits, classes, weights = torch.randn(2, 2, 8, 8), torch.randint(3, (2, 8, 8)), torch.tensor([1.0, 2, 3])
    vessel, vein = logits.sigmoid().unbind(1)
    three = torch.stack([1 - vessel, vessel * (1 - vein), vessel * vein], 1).log()
    label = torch.stack([classes == 1, classes == 2, classes == 3], 1).float()
    expected = F.nll_loss(three, classes, weights, reduction="none")
    torch.testing.assert_close(multiloss.cross_entropy(logits, label, weights), expected)


def test_full_balancing_gives_each_class_the_same_total_weight():
    frequencies = torch.tensor([0.9, 0.04, 0.06])
    torch.testing.assert_close(multiloss.class_weights(frequencies, 1) * frequencies, torch.full((3,), 0.9))
