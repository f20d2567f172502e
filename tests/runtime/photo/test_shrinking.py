import numpy as np
import pytest
from photo_forms import LOSSLESS, LOSSY, bordered, dated, resized, turned

from edgeretina_runtime import photo as photo_module
from edgeretina_runtime.photo import read_photo

WORKING_PX = 100
FORMS = ["jpeg", "jpeg, cmyk", "png", "tiff, 12 bits in 16", "dicom", "dicom, ybr jpeg", "image", "array"]
FORMS += ["array, bgr reversed", "array, channels first", "array, fortran order"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("side", "factor"), [(199, 1), (200, 2), (399, 2), (403, 4), (800, 8)])
def test_a_photo_shrinks_by_2_4_or_8_and_never_below_the_working_size(form, side, factor, small):
    pixels = resized(small, side + 40, side)
    photo = read_photo((LOSSLESS | LOSSY)[form](pixels), WORKING_PX)
    height, width, _ = photo.pixels.shape
    assert (photo.width, photo.height) == (side + 40, side)
    assert abs(width - photo.width / factor) < 1 and abs(height - side / factor) < 1
    assert np.abs(photo.pixels - resized(pixels, width, height).astype(int)).mean() < 4


def test_a_shrunk_and_turned_photo_keeps_its_upright_size(small):
    photo = read_photo(turned(small, "JPEG", 8), WORKING_PX)
    assert (photo.width, photo.height, photo.pixels.shape) == (320, 280, (140, 160, 3))


@pytest.mark.parametrize("form", ["jpeg", "png", "array"])
@pytest.mark.parametrize("level", [0, 255])
def test_wide_borders_do_not_cost_the_field_its_pixels(form, level, small):
    pixels = dated(bordered(resized(small, 240), 100, 400, 620, 320, level))
    assert read_photo((LOSSLESS | LOSSY)[form](pixels), WORKING_PX).pixels.shape == (480, 480, 3)


def test_a_small_field_in_a_huge_frame_is_still_shrunk(small, monkeypatch):
    monkeypatch.setattr(photo_module, "MAX_DECODED_PIXELS", 500 * 500)
    pixels = bordered(resized(small, 160), 400, 400, 400, 400)
    assert read_photo(pixels, WORKING_PX).pixels.shape == (480, 480, 3)


def test_a_blank_frame_shrinks_by_its_size():
    assert read_photo(np.zeros((800, 1600, 3), np.uint8), WORKING_PX).pixels.shape == (100, 200, 3)
