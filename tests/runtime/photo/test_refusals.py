import importlib.util
import io
import os
import struct
import zlib

import numpy as np
import pytest
from photo_forms import LOSSLESS, LOSSY, bordered, dated, deepened, dicom, saved, tiff
from PIL import Image
from pydicom import Dataset

from edgeretina import PhotoError
from edgeretina_runtime.photo import read_photo


def with_nan(pixels):
    floats = pixels / 255
    floats[5, 5, 0] = np.nan
    return floats


def animated(pixels):
    return saved(pixels, "PNG", save_all=True, append_images=[Image.fromarray(pixels[::-1].copy())])


def planar_12_bits(pixels, **options):
    return tiff(np.moveaxis(deepened(pixels, 12), -1, 0), planarconfig="separate", **options)


def closed(pixels):
    with Image.open(io.BytesIO(saved(pixels, "PNG"))) as image:
        return image


def device(code):
    item = Dataset()
    item.CodeValue = code
    return item


REFUSED = {
    "grey jpeg": (lambda p: saved(p[..., 1], "JPEG"), "is grey"),
    "grey stored as rgb": (lambda p: saved(p[..., [1, 1, 1]], "JPEG"), "is grey"),
    "grey, cropped": (lambda p: p[50:230, 70:250, 1], "is grey"),
    "grey, white borders": (lambda p: dated(bordered(p[..., [1, 1, 1]], 90, 90, 90, 90, 255)), "is grey"),
    "grey, 12 bits": (lambda p: saved(deepened(p[..., 1], 12), "PNG"), "is grey"),
    "grey, float": (lambda p: saved(p[..., 1] / np.float32(255), "TIFF"), "is grey"),
    "grey dicom": (lambda p: dicom(p[..., 1].copy(), "MONOCHROME2"), "is grey"),
    "green only": (lambda p: saved(p * np.uint8([0, 1, 0]), "JPEG"), "red-free"),
    "bgr array": (lambda p: p[..., ::-1], "BGR"),
    "bgr file": (lambda p: saved(p[..., ::-1], "JPEG"), "BGR"),
    "cut off, then turned": (lambda p: np.rot90(np.vstack([p[:200], np.full_like(p[200:], 128)])), "cut-off"),
    "strip": (lambda p: np.resize(p[140], (1, 29_000, 3)), "8 times as long as it is wide"),
    "widefield dicom": (
        lambda p: dicom(p, HorizontalFieldOfView=200.0),
        "field of 200 degrees, by its DICOM",
    ),
    "widefield dicom class": (
        lambda p: dicom(p, SOPClassUID="1.2.840.10008.5.1.4.1.1.77.1.5.5"),
        "widefield",
    ),
    "dicom montage": (lambda p: dicom(p, ImageType=["DERIVED", "PRIMARY", "MONTAGE"]), "is a montage"),
    "tinted red-free dicom": (
        lambda p: dicom(p, ImageType=["ORIGINAL", "PRIMARY", "", "REDFREE"]),
        "red-free",
    ),
    "laser dicom": (
        lambda p: dicom(p, AcquisitionDeviceTypeCodeSequence=[device("392001008")]),
        "laser scan",
    ),
    "ybr labelled rgb": (lambda p: dicom(p, "YBR_FULL", PhotometricInterpretation="RGB"), "pixels are YBR"),
    "rgb labelled ybr": (lambda p: dicom(p, PhotometricInterpretation="YBR_FULL"), "pixels are RGB"),
    "tiff volume": (lambda p: tiff(*[p[..., 1]] * 24), "holds 24 pages, so it looks like an OCT volume"),
    "two-page tiff": (lambda p: tiff(p, p, p[::8, ::8]), "holds 2 pages"),
    "dicom volume": (lambda p: dicom(np.stack([p[..., 1]] * 5), "MONOCHROME2"), "holds 5 frames.*OCT"),
    "array volume": (lambda p: np.stack([p[..., 1]] * 24), "holds 24 slices.*OCT"),
    "batch": (lambda p: np.stack([p, p]), "holds 2 frames"),
    "animation": (animated, "holds 2 frames"),
    "raw file": (lambda p: tiff(p, subfiletype=1), "only a preview"),
    "16-bit planes": (planar_12_bits, "plane by plane"),
    "16-bit planes, deflated": (lambda p: planar_12_bits(p, compression="zlib"), "plane by plane"),
    "nan": (with_nan, "NaN"),
    "standardised": (lambda p: (p - p.mean()) / p.std(), "range is unclear"),
    "minus 1 to 1": (lambda p: p / 127.5 - 1, "range is unclear"),
    "float to 3": (lambda p: p / 85, "range is unclear"),
    "float to 4095": (lambda p: p * 16.0, "range is unclear"),
    "negative integers": (lambda p: p.astype(np.int8), "range is unclear"),
    "mask": (lambda p: p > 9, "holds bool"),
    "flat array": (lambda p: p.ravel(), "has the shape"),
    "empty array": (lambda p: p[:0], "has the shape"),
    "list": (lambda p: [[0, 0, 0]], "is not a photo"),
    "none": (lambda p: None, "is not a photo"),
    "no bytes": (lambda p: b"", "is empty"),
    "text": (lambda p: b"image,eye\n" * 50, "not in a format that can be read"),
    "postscript": (lambda p: saved(p, "EPS"), "not in a format that can be read"),
    "closed image": (closed, "was closed"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_cannot_be_screened_is_refused_with_its_cause(case, small, read_checked):
    make, cause = REFUSED[case]
    with pytest.raises(PhotoError, match=f"^scan .*{cause}"):
        read_checked(make(small))


COLOURFUL = {
    "dark": lambda p: p // 8,
    "very red": lambda p: (p * (1, 0.2, 0.05)).astype(np.uint8),
    "hazy": lambda p: (0.15 * p + 150 * (p[..., :1] > 16)).astype(np.uint8),
    "white borders": lambda p: bordered(p, 600, 600, 600, 600, 255),
    "blue sky": lambda p: 255 - p[60:220, 80:240].repeat(2, 0).repeat(2, 1),
}


@pytest.mark.parametrize("case", COLOURFUL)
def test_unusual_colour_pictures_are_left_to_the_networks(case, small, read_checked):
    pixels = COLOURFUL[case](small)
    assert np.array_equal(read_checked(pixels).pixels, pixels)


def test_a_path_that_is_no_photo_file_says_what_it_is(tmp_path):
    (tmp_path / "empty.jpg").touch()
    os.mkfifo(tmp_path / "pipe.jpg")
    causes = {
        "": "is a folder",
        "gone.jpg": "does not exist",
        "empty.jpg": "is empty",
        "pipe.jpg": "is a pipe",
    }
    for name, cause in (causes | {"a\0.jpg": "does not exist", "a" * 300: "cannot be opened"}).items():
        with pytest.raises(PhotoError) as refusal:
            read_photo(str(tmp_path / name), 768)
        assert str(refusal.value).startswith(f"{tmp_path / name} {cause}")


@pytest.mark.parametrize(("form", "extra"), [("heic", "heic"), ("dicom, ybr", "dicom")])
def test_without_an_extra_the_error_says_what_to_install(form, extra, small, monkeypatch):
    file = LOSSY[form](small)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(PhotoError, match=rf"pip install 'edgeretina\[{extra}\]'"):
        read_photo(file, 768)


def test_over_the_pixel_limit_the_header_alone_refuses(small):
    """None of these holds the pixels that it promises, so decoding would give another error."""
    png = LOSSLESS["png"](small)
    header = b"IHDR" + struct.pack(">II", 13_000, 12_000) + png[24:29]
    jpeg = LOSSY["jpeg"](small).replace(struct.pack(">HH", 280, 320), struct.pack(">HH", 12_000, 13_000), 1)
    for source in (
        png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:],
        jpeg,
        dicom(small, Rows=12_000, Columns=13_000),
        np.broadcast_to(np.float32("nan"), (12_000, 13_000, 3)),
    ):
        with pytest.raises(PhotoError, match="13000 x 12000 pixels, over the limit of 150 megapixels"):
            read_photo(source, 768)
