"""Photo files and PIL images: which page is the photo, and which library decodes it."""

from __future__ import annotations

import importlib.util
import io
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageFile

from ..errors import PhotoError
from .arrays import open_array
from .jpeg import open_jpeg
from .pillow import WholeFile, from_pillow, identify
from .raster import Raster, check_one_page, check_size

_FORMATS = "JPEG, PNG, TIFF, BMP, WebP, PPM, GIF"
_EXTRAS = {"HEIC": "pillow_heif", "DICOM": "pydicom"}
_MOST_THUMBNAILS = 8


def open_file(data: bytes) -> Raster:
    if not data:
        raise PhotoError("is empty. Copy or export the photo again.")
    image = identify(data)
    if image is None:
        return _open_with_extras(data)
    if image.format == "TIFF":
        _seek_photo_page(image)
        _check_tiff_page(image)
    else:
        check_one_page(getattr(image, "n_frames", 1), "frames")
    check_size(*image.size)
    if image.format == "JPEG":
        return open_jpeg(image, data)
    if image.format == "PNG":
        type(image)(WholeFile(data)).verify()  # loading checks no checksum of the pixels
    is_deep = any(";16" in str(tile[3]) or tile[0] == "ppm" for tile in image.tile)
    image.load()
    raster = from_pillow(image)
    # Pillow keeps the top 8 of 16 bits of colour, which is too few when the top two or more are spare.
    if is_deep and image.mode in ("RGB", "RGBA") and np.max(image.getextrema()[:3]) < 64:
        deep = open_array(_read_all_bits(data, image.tell()))
        return replace(raster, size=deep.size, read=deep.read)
    return raster


def open_image(image: Image.Image) -> Raster:
    check_size(*image.size)
    if isinstance(image, ImageFile.ImageFile) and image.tile and not image.decoderconfig and not image.tell():
        # Its pixels are not loaded yet, so its file can be read with the same checks and speed as any other.
        if image.fp is None or image.fp.closed:
            raise PhotoError("was closed before its pixels were read. Give its path, or keep it open.")
        image.fp.seek(0)
        data = image.fp.read()
        if identify(data):
            return open_file(data)
    image.load()
    return from_pillow(image)


def _seek_photo_page(tiff: Any) -> None:
    """Moves to the largest page, and refuses the file unless the others are thumbnails."""
    if tiff.n_frames > 1 + _MOST_THUMBNAILS:
        check_one_page(tiff.n_frames)
    areas = []
    for page in range(tiff.n_frames):
        tiff.seek(page)
        areas.append(tiff.width * tiff.height)
    check_one_page(sum(2 * area > max(areas) for area in areas))
    tiff.seek(areas.index(max(areas)))


def _check_tiff_page(tiff: Any) -> None:
    tags = tiff.tag_v2
    if tags.get(ExifTags.Base.PlanarConfiguration) == 2 and 16 in tags.get(ExifTags.Base.BitsPerSample, ()):
        # OpenCV scrambles these silently, and so does Pillow unless they are compressed.
        raise PhotoError("stores 16-bit colour plane by plane. Export it interleaved, or with 8 bits.")
    if tags.get(ExifTags.Base.NewSubfileType, 0) & 1:
        raise PhotoError("shows only a preview, as a camera's raw file does. Export it as a JPEG or a TIFF.")


def _read_all_bits(data: bytes, page: int) -> np.ndarray[Any, Any]:
    import cv2

    # Like Pillow, OpenCV turns a TIFF upright itself and leaves a PNG as stored.
    _, pages = cv2.imdecodemulti(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    samples = pages[page]
    return samples[..., [2, 1, 0, 3][: samples.shape[2]]]


def _open_with_extras(data: bytes) -> Raster:
    missing = [extra for extra, module in _EXTRAS.items() if not importlib.util.find_spec(module)]
    if "HEIC" not in missing:
        import pillow_heif

        if pillow_heif.is_supported(data):
            # Not as a Pillow plugin: registering one would change `Image.open` for the host program.
            heif = pillow_heif.open_heif(io.BytesIO(data))
            check_size(*heif.size)
            return from_pillow(heif[heif.primary_index].to_pillow())
    if "DICOM" not in missing:
        from .dicom import open_dicom

        if raster := open_dicom(data):
            return raster
    formats = ", ".join([_FORMATS, *(extra for extra in _EXTRAS if extra not in missing)])
    installs = "".join(f" For {extra}, run `pip install 'edgeretina[{extra.lower()}]'`." for extra in missing)
    raise PhotoError(f"is not in a format that can be read. Give one of: {formats}.{installs}")
