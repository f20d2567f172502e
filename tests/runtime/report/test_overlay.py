import numpy as np
import pytest
from drawn_results import GREY, drawn_result

from edgeretina_runtime.drawing.colours import COLOURS
from edgeretina_runtime.errors import UsageError


def distances_from(point, marked):
    rows, columns = np.nonzero(marked)
    return np.hypot(columns - point[0], rows - point[1])


def test_the_overlay_is_full_size_with_arteries_red_and_veins_blue():
    overlay = drawn_result(disc=None, fovea=None).overlay()

    expected = np.full((800, 1000, 3), GREY, np.uint8)
    expected[40:60, 101:899], expected[740:760, 101:899] = (255, 0, 0), (0, 60, 255)
    assert overlay.dtype == np.uint8
    assert np.array_equal(np.delete(overlay, [100, 899], 1), np.delete(expected, [100, 899], 1))


@pytest.mark.parametrize(("part", "radius"), [("disc", 60), ("cup", 30)])
def test_outlines_follow_the_disc_and_the_cup(part, radius):
    distances = distances_from((399.5, 399.5), (drawn_result().overlay() == COLOURS[part]).all(2))
    assert len(distances) > 2 * np.pi * radius
    assert abs(distances - radius).max() < 2.5


@pytest.mark.parametrize("zoom", [1, 0.5])
def test_zone_rings_lie_at_two_three_and_five_disc_radii(zoom):
    overlay = drawn_result(vessels=None, fovea=None).overlay(round(1000 * zoom))

    radii = distances_from((400 * zoom - 0.5,) * 2, (overlay > 180).all(2)) / (60 * zoom)
    assert set(radii.round(1)) == {2, 3, 5}


def test_the_cross_surrounds_the_fovea_and_leaves_it_visible():
    overlay = drawn_result().overlay()

    rows, columns = np.nonzero((overlay == COLOURS["fovea"]).all(2))
    assert (columns.mean(), rows.mean()) == pytest.approx((800, 400), abs=0.5)
    assert (overlay[397:404, 797:804] == GREY).all()


def test_drawing_leaves_the_results_own_pixels_alone():
    result = drawn_result(pixels=np.full((800, 1000, 3), GREY, np.uint8))
    result.overlay()
    assert (result.pixels == GREY).all()


def test_a_small_overlay_averages_fine_detail():
    stripes = np.zeros((800, 1000, 3), np.uint8)
    stripes[:, ::5] = 250
    overlay = drawn_result(pixels=stripes, vessels=None, disc=None, fovea=None).overlay(200)
    assert overlay.shape == (160, 200, 3)
    assert (overlay == 50).all()


def test_a_side_under_one_pixel_is_refused():
    with pytest.raises(UsageError, match="max_side_px"):
        drawn_result().overlay(0)


def test_the_multiloss_style_is_red_and_blue_on_yellow(demo_result):
    picture, mask = demo_result.overlay(style="multiloss"), demo_result.vessels.mask
    for label, colour in enumerate([(255, 255, 0), (255, 0, 0), (0, 0, 255)]):
        assert (mask == label).any() and (picture[mask == label] == colour).all()
