import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from photo_forms import LOSSLESS, LOSSY, STORED, deep_png, deepened, profiled, saved, srgb_profile, turned
from PIL import Image, ImageFile

from edgeretina import PhotoError
from edgeretina_runtime.photo import PHOTO_SUFFIXES, read_photo

TAGGED_FORMATS = ["JPEG", "PNG", "TIFF", "WEBP", "HEIC"]


def difference(photo, pixels):
    assert photo.pixels.shape == pixels.shape
    assert (photo.height, photo.width) == pixels.shape[:2]
    assert photo.pixels.dtype == np.uint8 and photo.pixels.flags.c_contiguous
    return np.abs(photo.pixels.astype(int) - pixels).mean()


@pytest.mark.parametrize("form", LOSSLESS)
def test_a_lossless_form_gives_the_very_same_pixels(form, small):
    assert difference(read_photo(LOSSLESS[form](small), 768), small) == 0


@pytest.mark.parametrize("form", LOSSY)
def test_a_lossy_form_gives_nearly_the_same_pixels(form, small):
    file = LOSSY[form](small)
    # A palette's own loss is larger than any codec's, so that form is held against its palette's colours.
    stored = np.asarray(Image.open(io.BytesIO(file)).convert("RGB")) if form == "png, palette" else small
    assert difference(read_photo(file, 768), stored) < 2


@pytest.mark.parametrize("format", TAGGED_FORMATS)
@pytest.mark.parametrize("orientation", STORED)
def test_every_exif_orientation_comes_out_upright(format, orientation, small):
    assert difference(read_photo(turned(small, format, orientation), 768), small) < 2


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
def test_a_loaded_image_is_turned_upright_once(format, small):
    image = Image.open(io.BytesIO(turned(small, format, 6)))
    image.load()
    assert difference(read_photo(image, 768), small) < 2


@pytest.mark.parametrize("format", TAGGED_FORMATS)
def test_an_icc_profile_is_applied(format, small):
    assert difference(read_photo(profiled(small, format), 768), small) < 2.5


@pytest.mark.parametrize("profile", [srgb_profile(), b"not a profile"], ids=["srgb", "damaged"])
def test_an_srgb_or_damaged_profile_changes_nothing(profile, small):
    assert difference(read_photo(saved(small, "PNG", icc_profile=profile), 768), small) == 0


def test_a_dark_photo_widened_to_16_bits_stays_dark(small):
    dark = small // 5
    assert difference(read_photo(deep_png(deepened(dark, 16)), 768), dark) == 0


def test_half_transparent_pixels_fade_to_black():
    rgba = np.full((4, 5, 4), (200, 100, 50, 51), np.uint8)
    for source in (rgba, saved(rgba, "PNG"), Image.fromarray(rgba)):
        assert (read_photo(source, 768).pixels == (40, 20, 10)).all()


def test_a_transparent_palette_colour_is_black():
    image = Image.new("P", (4, 4))
    image.putpalette([255, 255, 255])
    assert not read_photo(saved(image, "PNG", transparency=0), 768).pixels.any()


@pytest.mark.parametrize("name", ["EYE.JPG", "is a jpeg.png", "a, b.jpeg", "眼底 عين глаз.jpg", "no_suffix"])
def test_the_name_does_not_decide_how_a_file_is_read(name, small, tmp_path):
    (tmp_path / name).write_bytes(saved(small, "JPEG"))
    photo = read_photo(tmp_path / name, 768)
    assert photo.source == str(tmp_path / name)
    assert difference(photo, small) < 2


def test_a_given_name_stands_for_the_source_and_a_photo_is_not_read_twice(small):
    photo = read_photo(saved(small, "PNG"), 768, name="day 1/a.png")
    assert photo.source == "day 1/a.png"
    assert read_photo(photo, 768) is photo


def test_suffixes_are_lower_case_and_include_the_extras():
    assert all(suffix == suffix.lower() and suffix.startswith(".") for suffix in PHOTO_SUFFIXES)
    assert {".jpg", ".heic", ".dcm"} <= PHOTO_SUFFIXES


@pytest.mark.parametrize("form", ["array", "array, a batch of one", "array, bgr reversed", "array, rgba"])
@pytest.mark.parametrize("working_size_px", [768, 100])
def test_pixels_never_share_the_callers_buffer(form, working_size_px, small):
    array = LOSSLESS[form](small)
    assert not np.shares_memory(read_photo(array, working_size_px).pixels, array)


def test_the_host_programs_pillow_is_not_changed(small, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    for format in ("PNG", "HEIC"):
        assert difference(read_photo(saved(small, format), 768), small) < 2
    with pytest.raises(PhotoError, match="MAX_IMAGE_PIXELS"):
        read_photo(saved(small, "JPEG"), 768)
    assert (Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES) == (10, False)
    assert "HEIF" not in Image.OPEN


def test_threads_each_get_their_own_photo(small):
    forms = [LOSSY["jpeg, icc profile"], LOSSLESS["png"], LOSSY["dicom, ybr jpeg"], LOSSY["jpeg, cmyk"]]
    pictures = [np.roll(small, 40 * index, axis=1) for index in range(8)]
    files = [forms[index % 4](picture) for index, picture in enumerate(pictures)]
    with ThreadPoolExecutor(4) as pool:
        photos = list(pool.map(lambda file: read_photo(file, 768), files * 4))
    assert all(difference(photo, picture) < 2.5 for photo, picture in zip(photos, pictures * 4, strict=True))


def test_other_programs_sample_files_are_read(shared_data):
    files = [file for file in (shared_data / "formats").iterdir() if file.suffix in PHOTO_SUFFIXES]
    sizes = {file.name: read_photo(file, 768).pixels.shape for file in files}
    assert len(sizes) == 9
    assert sizes["Landscape_6.jpg"] == (1200, 1800, 3)
