import math

import pytest
import torch

from edgeretina_training.graphs import landmarks


def ellipse(centre, half_width, half_height):
    y, x = torch.meshgrid(torch.arange(160) + 0.5, torch.arange(160) + 0.5, indexing="ij")
    return 40 * (1 - torch.hypot((x - centre[0]) / half_width, (y - centre[1]) / half_height))


def test_a_peak_is_located_between_cells():
    distances = (landmarks.cell_centres(32) - torch.tensor([0.3, 0.71])).square().sum(1)
    place, belief = landmarks.locate((-distances * 32**2).view(32, 32))
    assert place.tolist() == pytest.approx([0.3, 0.71], abs=0.002) and belief > 0.99


@pytest.mark.parametrize("nudge", [-1e-3, 1e-3])
def test_a_lone_cell_that_ties_with_a_broad_peak_does_not_move_the_landmark(nudge):
    belief = torch.full((32, 32), 1e-9)
    belief[7:10, 7:10], belief[25, 25] = 0.1, 0.1 + nudge
    place, held = landmarks.locate(belief.log())
    assert place.tolist() == pytest.approx([8.5 / 32] * 2, abs=1e-4) and held == pytest.approx(0.9, abs=0.01)


def test_a_flat_heat_map_gives_no_belief():
    assert landmarks.locate(torch.zeros(32, 32))[1] < 0.03


@pytest.mark.parametrize(
    ("disc", "eye"), [((0.8, 0.45), "right"), ((0.2, 0.45), "left"), ((0.55, 0.1), None)]
)
def test_the_disc_lies_towards_the_nose(disc, eye):
    assert landmarks.EYES[landmarks.which_eye(torch.tensor([disc, (0.5, 0.5)]))[0]] == eye


def test_drawn_outlines_give_their_centre_diameter_and_vertical_ratio():
    outlines = landmarks.outline_disc(torch.stack([ellipse((70, 85), 36, 40), ellipse((72, 85), 25, 18)]))
    centre, diameter = landmarks.disc_extent(outlines[0])
    assert centre.tolist() == pytest.approx([70, 85], abs=0.1)
    assert diameter == pytest.approx(2 * math.sqrt(36 * 40), rel=0.01)
    assert landmarks.cup_to_disc_ratio(outlines) == pytest.approx(18 / 40, abs=0.01)


def test_a_stray_patch_far_from_the_disc_is_dropped():
    disc = torch.maximum(ellipse((60, 60), 30, 30), ellipse((145, 145), 5, 5))
    outlines = landmarks.outline_disc(torch.stack([disc, disc - 20]))
    assert outlines[:, 130:, 130:].max() == 0 and outlines[0, 60, 60] > 0.99
