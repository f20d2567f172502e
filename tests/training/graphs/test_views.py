"""Resizing and the views, against their plain formulas."""

import pytest
import torch
import torch.nn.functional as F

from edgeretina_training.graphs import views
from edgeretina_training.graphs.resample import enlarge, shrink


def noise(side):
    return torch.randint(60, 200, (2, 3, side, side), generator=torch.Generator().manual_seed(0)).byte()


@pytest.mark.parametrize(("side", "size"), [(32, 768), (64, 448), (32, 518), (64, 64)])
def test_enlarging_is_bilinear(side, size):
    image = noise(side).float()
    torch.testing.assert_close(
        enlarge(image, size), F.interpolate(image, size, mode="bilinear"), atol=0.01, rtol=0
    )


@pytest.mark.parametrize("size", [16, 64, 80, 96, 192])
def test_bytes_shrink_as_floats_do(size):
    torch.testing.assert_close(shrink(noise(192), size), shrink(noise(192).float(), size), atol=1e-3, rtol=0)


@pytest.mark.parametrize("view", [views.vessel_view, views.disease_view])
def test_a_photo_in_a_batch_gets_the_view_that_it_gets_alone(view):
    batch = noise(192).float() * torch.tensor([1, 0.4]).view(2, 1, 1, 1)
    torch.testing.assert_close(view(batch)[1:], view(batch[1:]), atol=0.04, rtol=0)
