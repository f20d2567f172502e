import contextlib
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from photo_forms import LOSSLESS, LOSSY, resized, saved
from PIL import Image, ImageFile

from edgeretina import PhotoError
from edgeretina_runtime.photo import read_photo

END = b"\xff\xd9"
FORMS = LOSSLESS | LOSSY | {"gif": lambda p: saved(p, "GIF")}
FILES = ["jpeg", "jpeg, progressive", "jpeg, cmyk", "jpeg, turned", "jpeg, icc profile", "mpo", "png"]
FILES += [
    "png, 12 bits in 16",
    "png, palette",
    "tiff",
    "tiff, lzw",
    "tiff, 12 bits in 16",
    "bmp",
    "ppm",
    "gif",
]
FILES += ["webp", "heic", "dicom", "dicom, ybr jpeg", "dicom, jpeg 2000"]
JPEG_DAMAGE = {
    "cut, then closed": lambda file, at: file[:at] + END,
    "a sector of zeros": lambda file, at: file[:at] + bytes(4096) + file[at + 4096 :],
    "a sector lost": lambda file, at: file[:at] + file[at + 4096 :],
    "zeros to the end marker": lambda file, at: file[:at] + bytes(len(file) - at - 2) + END,
    "copy not finished": lambda file, at: file[:at] + bytes(len(file) - at),
}
JPEG_QUIRKS = {
    "a trailer": lambda file: file + b"camera's notes" * 20,
    "zeros before the end marker": lambda file: file[:-2] + bytes(500) + END,
    "bytes between headers": lambda file: file[:20] + bytes(3) + file[20:],
    "jfif 2": lambda file: file[:11] + b"\2" + file[12:],
    "samsung's scan header": lambda file: file.replace(b"\x03\x11\x00\x3f\x00", b"\x03\x11\x00\x00\x00", 1),
}


@pytest.fixture(params=[False, True], ids=["strict host", "forgiving host"])
def any_host(request, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", request.param)


@pytest.fixture(scope="module")
def tiny_files(small):
    return {form: FORMS[form](resized(small, 48, 40)) for form in FILES}


@pytest.mark.parametrize("form", FILES)
@pytest.mark.filterwarnings("ignore")
def test_a_cut_off_file_is_an_error(form, small, any_host):
    file = FORMS[form](small)
    for share in (0.001, 0.1, 0.5, 0.85):
        with pytest.raises(PhotoError):
            read_photo(file[: int(share * len(file))], 768)


@pytest.mark.parametrize("damage", JPEG_DAMAGE)
@pytest.mark.parametrize("form", ["jpeg", "jpeg, cmyk"])
def test_a_jpeg_damaged_in_the_middle_is_an_error(form, damage, small, any_host):
    file = FORMS[form](small)
    for share in (0.2, 0.4, 0.6):
        with pytest.raises(PhotoError, match="cut off or damaged"):
            read_photo(JPEG_DAMAGE[damage](file, int(share * len(file))), 768)


def test_one_wrong_byte_in_a_png_is_an_error(small, any_host):
    file = bytearray(saved(small, "PNG"))
    file[len(file) // 2] ^= 1
    with pytest.raises(PhotoError, match="cut off or damaged"):
        read_photo(file, 768)


@pytest.mark.parametrize("quirk", JPEG_QUIRKS)
def test_a_whole_jpeg_that_bends_the_standard_is_read_unless_it_is_cut(quirk, small, any_host, read_checked):
    clean = saved(small, "JPEG")
    file = JPEG_QUIRKS[quirk](clean)
    assert file != clean
    assert np.array_equal(read_photo(file, 768).pixels, np.asarray(Image.open(io.BytesIO(clean))))
    for cut in (file[: len(file) // 2], file[: len(file) // 2] + END):
        with pytest.raises(PhotoError, match=r"cut.off"):
            read_checked(cut)


def test_a_cut_off_jpeg_that_the_caller_opened_or_decoded_is_an_error(small, monkeypatch, read_checked):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    file = saved(small, "JPEG")
    opened, loaded = (Image.open(io.BytesIO(file[: len(file) // 2])) for _ in range(2))
    for source in (opened, loaded, np.asarray(loaded)):
        with pytest.raises(PhotoError, match=r"cut.off"):
            read_checked(source)


def assert_sound_or_refused(source):
    with contextlib.suppress(PhotoError):
        photo = read_photo(source, 768)
        assert photo.pixels.dtype == np.uint8
        assert photo.pixels.shape[2] == 3 and photo.pixels.size > 0
        assert 1 <= round(photo.width / photo.pixels.shape[1]) == round(photo.height / len(photo.pixels)) <= 8


@pytest.mark.parametrize("form", FILES)
@pytest.mark.filterwarnings("ignore")
@given(
    edits=st.lists(
        st.tuples(st.integers(0, 999), st.integers(0, 4), st.binary(max_size=4)), min_size=1, max_size=4
    )
)
def test_damaged_bytes_raise_only_photo_errors(form, tiny_files, edits):
    file = bytearray(tiny_files[form])
    for place, length, replacement in edits:
        start = place**3 * len(file) // 1000**3  # mostly in the header
        file[start : start + length] = replacement
    assert_sound_or_refused(bytes(file))


@given(
    arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5))
)
def test_any_array_raises_only_photo_errors(array):
    assert_sound_or_refused(array)
