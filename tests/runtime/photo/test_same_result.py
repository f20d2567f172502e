"""Lossless forms give the same pixels (test_forms.py), so only a few of them are screened here."""

import numpy as np
import pytest
from drawn_results import CLASS_COUNT
from photo_forms import LOSSLESS, LOSSY, bordered, dated, dicom, resized, saved

FORMS = {
    **LOSSY,
    **{name: LOSSLESS[name] for name in ("png, 12 bits in 16", "tiff", "bmp", "dicom", "array, float to 1")},
    "narrow borders": lambda p: bordered(p, 80, 80, 80, 80),
    "wide borders": lambda p: bordered(p, 900, 900, 900, 900),
    "wide borders, jpeg": lambda p: saved(bordered(p, 1400, 700, 1400, 700), "JPEG"),
    "white borders": lambda p: bordered(p, 300, 200, 300, 200, level=255),
    "off-centre field": lambda p: bordered(p, 700, 20, 0, 260),
    "burned-in date": dated,
    "date in the border": lambda p: dated(bordered(p, 400, 0, 400, 0)),
    "400 px": lambda p: resized(p, 400),
    "800 px": lambda p: resized(p, 800),
    "12 MP": lambda p: saved(resized(p, 3464), "JPEG"),
    "100 MP": lambda p: saved(resized(p, 10_000), "JPEG"),
}
PALETTE = "png, palette"


def probabilities(result):
    return {name: disease.probability for name, disease in result.diseases.items()}


def test_a_palette_picture_is_a_retake_since_it_has_lost_faint_detail(screener, demo_pixels):
    result = screener.screen(FORMS[PALETTE](demo_pixels))
    assert (result.outcome, result.quality.reasons) == ("retake", ["few_colours"])
    assert result.measurements["avr"].value


@pytest.mark.parametrize("form", [form for form in FORMS if form != PALETTE])
@pytest.mark.filterwarnings("error")
def test_every_form_gives_the_clean_photos_result(form, screener, demo_pixels, demo_result):
    result = screener.screen(FORMS[form](demo_pixels), ["diseases"])
    assert len(result.diseases) == CLASS_COUNT
    assert result.outcome == demo_result.outcome
    assert probabilities(result) == pytest.approx(probabilities(demo_result), abs=0.05)


@pytest.mark.parametrize("level", [0, 128, 255])
@pytest.mark.parametrize("format", ["JPEG", None])
def test_a_blank_frame_is_screened_and_not_cleared(level, format, screener):
    frame = dated(np.full((600, 800, 3), level, np.uint8))
    assert screener.screen(saved(frame, format) if format else frame).outcome in ("not_fundus", "retake")


@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 3, 3), (16, 16), (100, 120, 3), (1, 900, 3)])
def test_a_tiny_picture_is_screened_and_not_cleared(shape, screener):
    picture = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    outcome = screener.screen(saved(picture, "PNG")).outcome
    assert outcome in ("not_fundus", "retake")


def test_dicom_laterality_reaches_the_result(screener, demo_pixels):
    assert screener.screen(dicom(demo_pixels, ImageLaterality="R"), ["landmarks"]).eye == "right"
