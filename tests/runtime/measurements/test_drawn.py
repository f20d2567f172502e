import functools

import numpy as np
import pytest
from drawn_vessels import CENTRE, SIDE, arc, blank, disc, draw, ray, spokes
from hypothesis import given
from hypothesis import strategies as st

from edgeretina import UsageError, measure
from edgeretina_runtime.measurements.catalogue import MEASUREMENTS, REASONS

ANGLES = st.floats(0, 360) | st.sampled_from([0, 45, 90, 135])
WIDTHS = st.floats(4, 15)


def values(measured):
    return {name: each.value for name, each in measured.items()}


@given(WIDTHS, ANGLES, st.floats(0, 1))
def test_a_straight_vessel_has_its_width_and_no_tortuosity(width, degrees, shift):
    path = ray(CENTRE + shift * (1 + 1j) - 200 * np.exp(1j * np.radians(degrees)), degrees, 400)
    measured = measure(draw(blank(), "artery", path, width))
    longest = measured.segments.length_px.argmax()
    assert measured.segments.width_px[longest] == pytest.approx(width, rel=0.05)
    assert measured.segments.length_px[longest] == pytest.approx(400, abs=width + 2)
    assert measured["artery_tortuosity"].value == pytest.approx(1, rel=0.01)


@given(WIDTHS, ANGLES, st.floats(30, 150))
def test_an_arc_has_its_width_and_its_arc_over_chord(width, degrees, span):
    measured = measure(draw(blank(), "vein", arc(CENTRE, 250, degrees, span), width), disc(50))
    half = np.radians(span) / 2
    assert measured["vein_tortuosity"].value == pytest.approx(half / np.sin(half), rel=0.01)
    assert measured["vein_calibre"].value == pytest.approx(width / 100, rel=0.05)
    assert measured["vein_curvature"].value == pytest.approx(100 / 250, rel=0.25)
    assert measured["artery_tortuosity"].reason == "too_few_arteries"


def test_tortuosity_density_sums_the_turns_of_a_wave_and_is_zero_for_one_bend():
    x = np.linspace(0, 600, 6000)
    wave = 80 + x + 1j * (200 + 15 * np.sin(2 * np.pi * x / 150))
    picture = draw(draw(blank(), "artery", wave, 6), "vein", arc(CENTRE, 250, 30, 120), 6)
    length = np.abs(np.diff(wave)).sum()
    found = values(measure(picture, disc(50)))
    assert found["artery_tortuosity"] == pytest.approx(length / 600, rel=0.01)
    assert found["artery_tortuosity_density"] == pytest.approx(7 * (length / 600 - 1) / length * 100, rel=0.2)
    assert found["vein_tortuosity_density"] == pytest.approx(0, abs=0.002)


def test_two_straight_vessels_that_touch_at_their_ends_are_not_tortuous():
    picture = draw(draw(blank(), "vein", ray(100 + 100j, 10, 300), 5), "vein", ray(100 + 100j, 65, 300), 5)
    assert measure(picture)["vein_tortuosity"].value == pytest.approx(1, rel=0.02)


def knudtson_of_six(width, coefficient):
    pair = coefficient * np.hypot(width, width)
    return coefficient * np.hypot(coefficient * np.hypot(pair, pair), pair)


@pytest.mark.parametrize("zoom", [0.75, 1, 2.5])
def test_spokes_give_knudtsons_figures_at_any_picture_size(zoom):
    measured = measure(*spokes(7, 10, zoom=zoom), microns_per_px=15 / zoom)
    crae, crve = knudtson_of_six(7, 0.88), knudtson_of_six(10, 0.95)
    expected = {
        "crae": crae / 120,
        "crve": crve / 120,
        "avr": crae / crve,
        "cup_to_disc_ratio": 0.4,
        "artery_calibre_zone_b": 7 / 120,
        "vein_calibre_zone_c": 10 / 120,
        "artery_count_zone_b": 6,
        "vein_count_zone_b": 6,
        "zone_b_coverage": 1,
        "vein_density_zone_c": 6 * 10 * 180 / (np.pi * 21 * 60**2),
        "artery_bifurcations": 0,
    }
    assert {name: measured[name].value for name in expected} == pytest.approx(expected, rel=0.03)
    assert measured["crae"].microns == pytest.approx(15 * crae, rel=0.03)
    assert measured["vein_calibre"].microns == pytest.approx(150, rel=0.03)
    assert measured["avr"].microns is None
    assert measured.segments.width_px.max() == pytest.approx(10 * zoom, rel=0.03)


@given(st.floats(40, 110), ANGLES)
def test_a_fork_is_one_bifurcation_with_its_angle(opening, degrees):
    picture = draw(blank(), "vein", ray(CENTRE, degrees + 180, 120), 9)
    for side in (-1, 1):
        draw(picture, "vein", ray(CENTRE, degrees + side * opening / 2, 120), 7)
    found = values(measure(picture))
    assert (found["vein_bifurcations"], found["artery_bifurcations"]) == (1, 0)
    assert found["vein_bifurcation_angle"] == pytest.approx(opening, abs=7)


@pytest.mark.parametrize("degrees", [10, 55])
def test_a_crossing_is_no_bifurcation_and_shows_a_nicked_vein(degrees):
    vein = ray(CENTRE - 150 * np.exp(1j * np.radians(degrees)), degrees, 300)
    artery = ray(CENTRE - 150 * np.exp(1j * np.radians(degrees + 80)), degrees + 80, 300)
    pinched = 10 * (1 - 0.5 * np.exp(-((np.abs(vein - CENTRE) / 16) ** 4)))
    even, nicked = (
        values(measure(draw(draw(blank(), "vein", vein, width), "artery", artery, 7)))
        for width in (10, pinched)
    )
    assert even["vein_bifurcations"] == even["artery_bifurcations"] == 0
    assert abs(even["nicking_index"]) < 0.05
    assert nicked["nicking_index"] > 0.2


def test_beading_follows_the_depth_of_the_ripple():
    path = ray(100 + 200j, 20, 500)
    ripple = np.sin(2 * np.pi * np.abs(path - path[0]) / 32)
    even, beaded = (
        measure(draw(blank(), "vein", path, 10 * (1 + depth * ripple)))["beading_index"].value
        for depth in (0, 0.25)
    )
    assert even < 0.03
    assert beaded == pytest.approx(0.25 / np.sqrt(2), rel=0.3)


def test_the_fractal_dimension_is_one_for_a_line_and_nears_two_for_a_filled_plane():
    picture = draw(blank(), "artery", ray(4 + 10j, 0, 760), 4)
    for y in range(70, SIDE, 8):
        draw(picture, "vein", ray(4 + 1j * (y + 0.5), 0, 760), 1.5)
    found = values(measure(picture))
    assert found["artery_fractal_dimension"] == pytest.approx(1, abs=0.03)
    assert 1.75 < found["vein_fractal_dimension"] <= 2


def dimension_of_curve(steps, levels):
    """Each step of the curve is replaced by all of `steps`, `levels` times over."""
    corners = np.append(0, functools.reduce(np.kron, [np.divide(steps, sum(steps))] * levels).cumsum())
    path = np.interp(np.arange(0, len(corners) - 1, 0.05), np.arange(len(corners)), corners)
    return measure(draw(blank(), "vein", 30 + 300j + (700 + 60j) * path, 2))["vein_fractal_dimension"].value


def test_kochs_curve_has_its_fractal_dimension():
    turn = np.exp(1j * np.pi / 3)
    assert dimension_of_curve([1, turn, 1 / turn, 1], 4) == pytest.approx(np.log(4) / np.log(3), abs=0.1)


def test_sierpinskis_triangle_has_its_fractal_dimension():
    cells = np.arange(128)
    mask = np.kron((cells[:, None] & cells) == 0, np.pad(np.full((2, 2), 2), 2))
    assert measure(mask)["vein_fractal_dimension"].value == pytest.approx(np.log2(3), abs=0.01)


def test_a_curve_whose_detail_stops_above_the_smallest_box_reads_low():
    assert 1.3 < dimension_of_curve([1, 1j, 1, -1j, -1j, 1, 1j, 1], 3) < 1.5  # Minkowski's, which is 1.5


@pytest.mark.parametrize(("kind", "gap", "forks"), [("vein", 3, 1), ("vein", 12, 0), ("artery", 3, 0)])
def test_a_branch_that_stops_just_short_of_its_parent_is_a_bifurcation(kind, gap, forks):
    picture = draw(blank(), "vein", ray(200 + 300j, 0, 400), 8)
    found = values(measure(draw(picture, kind, ray(400 + (300 + 4 + gap + 1.5) * 1j, 80, 100), 3)))
    assert (found["vein_bifurcations"], found["artery_bifurcations"]) == (forks, 0)


def test_a_break_in_one_vessel_is_no_bifurcation():
    picture = draw(draw(blank(), "vein", ray(200 + 300j, 0, 100), 4), "vein", ray(307 + 300j, 0, 100), 4)
    assert measure(picture)["vein_bifurcations"].value == 0


@pytest.mark.parametrize(
    ("rows", "columns"), [([303, 301, 300], [340, 344, 344]), ([295, 302, 301], [346, 347, 353])]
)
def test_pinholes_in_a_wide_vessel_are_no_bifurcations(rows, columns):
    picture = draw(blank(), "vein", ray(200 + 300j, 0, 300), 18)
    picture[rows, columns] = 0
    assert measure(picture)["vein_bifurcations"].value == 0


def test_a_thread_that_joins_two_vessels_leaves_the_avr_as_it_was():
    picture, outline = spokes(7, 10)
    apart = measure(picture, outline)["avr"].value
    joined = measure(draw(picture, "vein", arc(CENTRE, 150, 9, 27), 1.5), outline)["avr"].value
    assert joined == pytest.approx(apart, abs=0.003)


@pytest.mark.parametrize("slant", [0, 40])
def test_the_equivalents_do_not_depend_on_the_slant_of_the_vessels(slant):
    picture = blank()
    for number in range(12):  # the first lies across the angle at which each ring starts
        kind, width = ("vein", 10) if number % 2 else ("artery", 7)
        middle, heading = CENTRE + 150 * np.exp(1j * np.radians(30 * number)), 30 * number + slant
        draw(picture, kind, ray(middle - 65 * np.exp(1j * np.radians(heading)), heading, 130), width)
    found = values(measure(picture, disc(60)))
    expected = knudtson_of_six(7, 0.88) / 120, knudtson_of_six(10, 0.95) / 120
    assert (found["crae"], found["crve"]) == pytest.approx(expected, rel=0.03)


def test_centre_lines_are_in_order_and_in_the_masks_own_pixels():
    picture = draw(blank(1536), "vein", arc(700 + 800j, 400, 0, 90), 16)[:1400]
    (line,) = measure(picture).segments.centre_lines()
    offsets = line[:, 0] + 0.5 + 1j * (line[:, 1] + 0.5) - (700 + 800j)
    assert np.abs(offsets)[10:-10] == pytest.approx(400, abs=2)
    assert abs(np.sign(np.diff(np.angle(offsets))).mean()) == 1


@pytest.mark.parametrize(
    ("arguments", "name", "reason"),
    [
        ((spokes(7, 10)[0], None), "crae", "no_disc"),
        ((spokes(7, 10)[0], None), "vein_curvature", "no_disc"),
        ((spokes(7, 10)[0], disc(60)), "cup_to_disc_ratio", "no_cup"),
        ((spokes(7, 10)[0], disc(60, centre=20 + 20j)), "vein_calibre_zone_b", "zone_outside_field"),
        (spokes(7, 10, count=2), "avr", "too_few_arteries"),
        (spokes(12, 7), "avr", "kinds_confused"),
        (spokes(12, 7), "crve", "kinds_confused"),
        (spokes(7, 10), "artery_bifurcation_angle", "no_bifurcations"),
        (spokes(7, 10), "nicking_index", "no_crossings"),
        ((blank(), disc(60)), "vein_fractal_dimension", "too_few_veins"),
    ],
)
def test_an_empty_value_names_its_reason(arguments, name, reason):
    assert (measure(*arguments)[name].value, measure(*arguments)[name].reason) == (None, reason)


@given(st.integers(0, 2**32), st.integers(1, 90), st.integers(1, 90), st.booleans())
def test_any_mask_gives_every_key_a_number_or_a_reason(seed, height, width, has_disc):
    random = np.random.default_rng(seed)
    mask = random.choice(4, (height, width), p=[0.85, 0.07, 0.07, 0.01])
    try:
        measured = measure(mask, (random.random(mask.shape) < 0.05) & has_disc)
    except UsageError as error:
        assert "inverted" in str(error) and mask.size < 50
        return
    assert list(measured) == list(MEASUREMENTS)
    for each in measured.values():
        assert each.unit and (each.reason in REASONS if each.value is None else np.isfinite(each.value))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((np.eye(50, dtype=np.uint8) * 255,), "holds the values"),
        ((np.eye(50, dtype=bool),), "holds the values"),
        ((np.eye(50) / 2,), "holds the values"),
        ((np.ones((50, 50), int),), "inverted"),
        ((np.zeros((3, 50, 50), np.uint8),), "shape"),
        ((np.dstack([np.eye(50, dtype=np.uint8)] * 3),), "grey"),
        ((blank(), disc(60)[:100]), "disc_mask has the shape"),
        ((blank(), disc(60, 30) * 100), "disc_mask holds"),
        ((blank(), disc(60) == 0), "inverted"),
    ],
)
def test_a_mask_of_unclear_meaning_is_refused(arguments, cause):
    with pytest.raises(UsageError, match=cause):
        measure(*arguments)


def recoloured(artery, vein, background=(0, 0, 0)):
    shares = spokes(7, 10)[0] / 255
    red, blue = shares[..., :1], shares[..., 2:]
    return (red * artery + blue * vein + (1 - red - blue) * background).round().astype(np.uint8)


@pytest.mark.parametrize(
    ("colours", "cause"),
    [
        (((255, 0, 0), (0, 255, 0)), "colours such as"),
        (((255, 255, 0), (0, 255, 255)), "colours such as"),
        (((128, 0, 0), (0, 0, 255)), "arteries in the colour"),
        (((255, 0, 0), (30, 100, 200)), "veins in the colour|colours such as"),
        (((255, 0, 0), (0, 0, 255), (255, 255, 255)), "background should be black"),
        (((255, 0, 0), (0, 0, 255), (30, 30, 30)), "has a background of"),
    ],
)
def test_a_mask_in_other_colours_is_refused(colours, cause):
    with pytest.raises(UsageError, match=cause):
        measure(recoloured(*colours), disc(60))


def test_a_mask_that_was_read_as_bgr_is_pointed_out():
    with pytest.warns(UserWarning, match="swapped"):
        measure(recoloured((0, 0, 255), (255, 0, 0)), disc(60))


def test_a_scale_in_millimetres_is_refused(screener, demo_pixels):
    with pytest.raises(UsageError, match="millimetres"):
        measure(*spokes(7, 10), microns_per_px=0.008)
    with pytest.raises(UsageError, match="millimetres"):
        screener.screen(demo_pixels, microns_per_px=0.008)
