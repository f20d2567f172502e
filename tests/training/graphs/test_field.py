"""The exported `prepare` graph, on drawn fields whose place is known."""

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edgeretina_training.graphs.field import prepare
from edgeretina_training.graphs.resample import resample_rows, shrink

ORANGE = (200, 90, 40)


def field_box(screener, pixels):
    return screener.screen(pixels, ["quality"]).field_box


def circle(width, height, centre, radius, colour=ORANGE, surround=0):
    return cv2.circle(np.full((height, width, 3), surround, np.uint8), centre, radius, colour, -1)


@given(
    radius=st.integers(150, 400),
    margins=st.lists(st.integers(0, 300), min_size=4, max_size=4),
    brightness=st.floats(0.15, 1),
)
def test_a_full_circle_is_found_anywhere_and_however_dark(screener, radius, margins, brightness):
    left, top, right, bottom = margins
    side = 2 * radius + 1
    colour = [brightness * level for level in ORANGE]
    pixels = circle(left + side + right, top + side + bottom, (left + radius, top + radius), radius, colour)
    assert field_box(screener, pixels) == pytest.approx((left, top, side), abs=0.012 * side)


def test_a_circle_clipped_top_and_bottom_keeps_its_full_diameter(screener):
    assert field_box(screener, circle(1200, 700, (600, 350), 450)) == pytest.approx((150, -100, 901), abs=4)


def test_an_octagon_is_found(screener):
    corners = np.array(
        [[250, 50], [650, 50], [850, 250], [850, 650], [650, 850], [250, 850], [50, 650], [50, 250]]
    )
    pixels = cv2.fillPoly(np.zeros((900, 1100, 3), np.uint8), [corners.astype(np.int32)], ORANGE)
    assert field_box(screener, pixels) == pytest.approx((50, 50, 801), abs=4)


def test_a_crop_with_no_border_is_all_field(screener, demo_pixels):
    assert field_box(screener, demo_pixels[300:1100, 300:1100]) == pytest.approx((0, 0, 800), abs=2)


def test_a_white_surround_and_a_burned_in_date_are_not_field(screener):
    assert field_box(screener, circle(900, 900, (450, 450), 350, surround=255)) == pytest.approx(
        (100, 100, 701), abs=4
    )
    dated = cv2.putText(circle(1300, 900, (750, 450), 400), "2021-03-04", (10, 40), 0, 1.2, (255,) * 3, 2)
    assert field_box(screener, dated) == pytest.approx((350, 50, 801), abs=4)


def test_the_field_of_each_cameras_own_file_spans_its_lit_pixels(screener, shared_data):
    files = sorted((shared_data / "cameras").iterdir())
    assert len(files) == 20
    for file in files:
        result = screener.screen(file, ["quality"])
        small = np.asarray(Image.open(file).reduce(4)).max(2)
        lit = cv2.morphologyEx((small > 11).astype(np.uint8), cv2.MORPH_OPEN, np.ones((15, 15)))
        left, top, width, height = 4 * np.array(cv2.boundingRect(lit))
        side = max(width, height)
        expected = (left + (width - side) / 2, top + (height - side) / 2, side)
        assert result.field_box == pytest.approx(expected, abs=0.03 * side), file.name
        assert result.outcome != "not_fundus", file.name


def test_training_sees_what_the_graph_gives(screener, demo_pixels):
    square, _ = prepare(torch.tensor(demo_pixels))
    np.testing.assert_allclose(screener.trace(demo_pixels, ["quality"])[1]["square"], square, atol=0.1)


@given(step=st.floats(0.4, 4), start=st.floats(2, 9))
def test_resampling_a_ramp_gives_the_ramp_at_the_new_centres(step, start):
    ramp = (torch.arange(100.0) + 0.5)[:, None]
    found = resample_rows(ramp, torch.tensor(start), torch.tensor(16 * step), 16)[:, 0]
    torch.testing.assert_close(found, start + step * (torch.arange(16) + 0.5), atol=0.13, rtol=0)


def test_shrinking_averages_by_area():
    image = np.random.default_rng(0).random((96, 96), np.float32)
    expected = cv2.resize(image, (56, 56), interpolation=cv2.INTER_AREA)
    np.testing.assert_allclose(shrink(torch.from_numpy(image)[None, None], 56)[0, 0], expected, atol=1e-5)
