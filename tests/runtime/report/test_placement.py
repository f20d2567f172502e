import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeretina_runtime.drawing.placement import PlacedMap

SIDE = 16


def ramp_map(box, photo_size):
    """The first plane crosses one half at the box's middle column, and the second at its middle row."""
    across = np.tile(np.arange(SIDE, dtype=np.uint8) * 17, (SIDE, 1))
    return PlacedMap(np.stack([across, across.T]), box, photo_size)


@given(
    left=st.floats(-200, 350),
    top=st.floats(-200, 450),
    side=st.floats(4, 500),
    size=st.sampled_from([None, (150, 200), (451, 333)]),
)
def test_a_label_is_that_of_the_place_under_the_pixels_middle(left, top, side, size):
    labels = ramp_map((left, top, side), (300, 400)).labels(size)

    width, height = size or (300, 400)
    x = ((np.arange(width) + 0.5) * 300 / width - left) / side
    y = ((np.arange(height)[:, None] + 0.5) * 400 / height - top) / side
    expected = ((x > 0.5) & (x < 1) & (y > 0) & (y < 1)) * (1 + (y > 0.5))
    # OpenCV 4 places a sample to 1/32 of a map's pixel.
    tie_x, tie_y = (
        (abs(share - 0.5) < 1 / 32 / SIDE) | (abs(abs(share - 0.5) - 0.5) < 1e-9) for share in (x, y)
    )
    assert labels.dtype == np.uint8
    assert labels.shape == expected.shape
    assert ((labels == expected) | tie_x | tie_y).all()


@pytest.mark.parametrize(("left", "first_column"), [(10.0, 26), (10.4, 26), (10.6, 27), (11.4, 27)])
def test_a_fifth_of_a_pixel_decides_which_column_an_edge_takes(left, first_column):
    labels = ramp_map((left, 0, 32), (64, 32)).labels()
    assert np.flatnonzero(labels[0])[0] == first_column


def test_a_vein_stays_a_vein_up_to_the_edge_of_its_map():
    planes = np.stack([np.full((4, 4), 255, np.uint8), np.full((4, 4), 140, np.uint8)])
    assert (PlacedMap(planes, (0, 0, 64), (64, 64)).labels() == 2).all()


def test_a_plane_is_interpolated_in_its_box_and_zero_outside():
    plane = ramp_map((20, 10, 160), (200, 200)).plane(0)

    expected = np.zeros((200, 200))
    expected[10:170, 20:180] = ((np.arange(160) + 0.5) / 10 - 0.5).clip(0, SIDE - 1) * 17
    assert abs(plane - expected).max() <= 1


def test_a_large_mask_takes_little_more_memory_than_its_own():
    placed = ramp_map((0, -500, 4000), (4000, 3000))
    placed.labels((8, 6))  # imports OpenCV
    tracemalloc.start()
    labels = placed.labels()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * labels.nbytes
