import numpy as np
import pytest

from edgeretina import measure
from edgeretina_runtime.measurements.catalogue import MEASUREMENTS


def test_a_results_own_masks_measure_as_the_result_does(demo_result):
    field = demo_result.pixels.max(2) > 20
    again = measure(demo_result.vessels.mask, demo_result.disc.mask, field_mask=field)
    for name in (
        "crae",
        "crve",
        "avr",
        "cup_to_disc_ratio",
        "vein_calibre_zone_b",
        "artery_density",
        "vein_tortuosity",
    ):
        assert again[name].value == pytest.approx(demo_result.measurements[name].value, rel=0.08), name


def test_lengths_alone_come_in_microns_and_only_with_a_scale(screener, demo_pixels, demo_result):
    scaled = screener.screen(demo_pixels, ["measurements"], microns_per_px=9)
    for name, each in scaled.measurements.items():
        is_length = each.value and each.unit == "disc diameters"
        assert each.microns == (
            pytest.approx(each.value * scaled.disc.diameter_px * 9) if is_length else None
        )
        assert demo_result.measurements[name].microns is None


def test_a_picture_of_no_retina_has_every_key_with_the_reason(screener):
    result = screener.screen(np.full((500, 500, 3), 255, np.uint8))
    assert {name: each.reason for name, each in result.measurements.items()} == dict.fromkeys(
        MEASUREMENTS, "not_fundus"
    )
    assert result.segments is None


def test_the_segments_lie_on_vessels_of_their_kind(demo_result):
    table = demo_result.segments
    x, y = table.points.round().astype(int).T
    labels = np.repeat(np.where(table.kind == "artery", 1, 2), table.point_counts)
    assert np.mean(demo_result.vessels.mask[y, x] == labels) > 0.9
