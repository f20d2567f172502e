"""Whole batches: simulated cameras, poses, and the balance between sources."""

from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeretina_runtime.datasets.labels import eye_labels
from edgeretina_runtime.datasets.manifests import Row
from edgeretina_training.data.cameras import another_camera
from edgeretina_training.data.poses import posed, random_pose
from edgeretina_training.data.presumed_labels import has_lesions, presumed_labels
from edgeretina_training.data.sources import draw_chances, prevalence_offsets
from edgeretina_training.data.squares import to_tensor
from edgeretina_training.graphs.views import vessel_view
from edgeretina_training.networks.blocks import from_blocks


@given(st.integers(1, 3), st.integers(1, 3), st.integers(1, 5), st.integers(1, 5), st.sampled_from([2, 4]))
def test_blocks_are_torchs_pixel_shuffle(count, channels, rows, columns, side):
    image = torch.rand(count, channels, rows * side, columns * side)
    assert torch.equal(from_blocks(F.pixel_unshuffle(image, side), side), image)


@settings(max_examples=10)
@given(st.integers(0, 999))
def test_another_camera_changes_the_colours_and_keeps_the_vessels_and_the_surround(demo_pixels, seed):
    torch.manual_seed(seed)
    photo = F.interpolate(to_tensor([demo_pixels]), (256, 256), mode="area")
    photo = photo * (photo.amax(1, keepdim=True) > 20)
    changed = another_camera(photo, 1.0)
    assert 0 <= changed.min() <= changed.max() <= 255 and (changed - photo).abs().mean() > 1
    assert not changed[(photo == 0).all(1, keepdim=True).expand_as(photo)].any()
    greens = [vessel_view(each)[0, 1, 64:192, 64:192].flatten() for each in (photo, changed)]
    assert torch.stack(greens).corrcoef()[0, 1] > 0.7


@given(st.floats(0.8, 2), st.floats(-0.4, 0.4), st.floats(-0.4, 0.4))
def test_a_pose_puts_its_centre_in_the_middle_and_enlarges_by_its_zoom(zoom, x, y):
    places = torch.linspace(-1 + 1 / 128, 1 - 1 / 128, 128)
    spot = ((places - x).hypot(places[:, None] - y) < 0.25).float()[None, None]
    moved = posed(
        spot, random_pose(torch.full((1, 1, 1, 1), zoom), torch.tensor([x, y]).view(1, 2, 1, 1), 180, 128)
    )
    assert float(moved.sum() / spot.sum()) == pytest.approx(zoom**2, rel=0.03)
    assert (
        abs(float((moved * places).sum() / moved.sum()))
        < 0.02
        > abs(float((moved.mT * places).sum() / moved.sum()))
    )


def test_a_source_with_few_healthy_eyes_shows_them_more_and_has_its_prevalence_explained():
    sources = torch.tensor([0] * 400 + [1] * 400)
    healthy = torch.tensor([1.0] * 200 + [0] * 200 + [1] * 40 + [0] * 360)[:, None]
    chances = draw_chances(healthy, sources, healthy[:, 0], 0, 1)
    assert chances[400:440].sum() == pytest.approx(chances[440:].sum())
    assert prevalence_offsets(healthy, sources, chances).abs().max() < 0.01
    offsets = prevalence_offsets(healthy, sources, np.full(800, 1 / 800))
    assert float(offsets[0] - offsets[-1]) == pytest.approx(np.log(9), abs=0.3)


@pytest.mark.parametrize(
    ("cells", "stated", "presumed", "lesions"),
    [
        ({"dr_grade": "0"}, np.nan, 0.92, 0),
        ({"glaucoma": "0"}, np.nan, 0.92, 0),
        ({"dr_grade": "0", "quality": "reject"}, np.nan, 0, np.nan),
        ({"normal": "", "diabetic_retinopathy": "0"}, np.nan, np.nan, np.nan),
        ({"vascular_occlusion": "1", "glaucoma": "0"}, 0, 0, np.nan),
        ({"keywords": "drusen"}, 0, 0, 0),
        ({"dr_grade": "2"}, 0, 0, 1),
    ],
)
def test_only_training_presumes_that_a_control_is_healthy(cells, stated, presumed, lesions):
    row = Row(Path("manifest.csv"), 2, {"image": "a.png", **cells})
    found = [*eye_labels(row, ["normal"]), *presumed_labels(row, ["normal"]), has_lesions(row)]
    assert found == pytest.approx([stated, presumed, lesions], nan_ok=True)
