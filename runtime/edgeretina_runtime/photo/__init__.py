"""Decoding: from a path, bytes, a PIL image or an array to upright sRGB pixels."""

from __future__ import annotations

import os
import stat
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..errors import PhotoError
from .arrays import open_array
from .field_size import field_size_px
from .files import open_file, open_image
from .raster import MAX_PIXELS, Pixels, Raster

PhotoSource: TypeAlias = "str | os.PathLike[str] | bytes | Image.Image | NDArray[np.generic] | Photo"
PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm"}
    | {".webp", ".avif", ".jp2", ".heic", ".heif", ".dcm", ".dicom"}
)
MAX_FILE_BYTES = 8 * MAX_PIXELS  # 16-bit RGBA, not compressed
MAX_DECODED_PIXELS = 40_000_000
# A camera's field is a little smaller than its frame, which is not worth a second decode.
LEAST_FIELD_SHARE = 0.85


@dataclass(frozen=True)
class Photo:
    """A decoded photo. `pixels` may be shrunk by 2, 4 or 8; `width` and `height` never are.

    `eye`, `microns_per_px` and `patient` come from DICOM. `patient` is an opaque key that the
    photos of one person's one visit share.
    """

    pixels: Pixels = field(repr=False)
    width: int
    height: int
    source: str
    eye: str | None = None
    microns_per_px: float | None = None
    patient: str | None = None

    def turned(self) -> Photo:
        """Returns the photo turned by 180 degrees."""
        import cv2

        return replace(self, pixels=np.asarray(cv2.flip(self.pixels, -1), np.uint8))


def read_photo(source: PhotoSource, working_size_px: int, name: str | None = None) -> Photo:
    """Decode `source`, shrinking it as long as its field of view keeps about `working_size_px` across.

    `name` stands for the source in `Photo.source` and in errors. Raises only `PhotoError`.
    """
    if isinstance(source, Photo):
        return source
    name = name or _name_of(source)
    try:
        raster = _open(source)
        pixels = _decode(raster, working_size_px)
    except PhotoError as error:
        # The other modules raise messages with no subject, such as "is empty", so the name is added here.
        raise PhotoError(f"{name} {error}") from None
    except Exception as error:  # damaged files make decoders raise nearly every class there is
        raise PhotoError(
            f"{name} is cut off or damaged ({str(error).strip() or type(error).__name__}). "
            "Copy or export it again."
        ) from error
    return Photo(pixels, *raster.upright_size, name, raster.eye, raster.microns_per_px, raster.patient)


def read_file(path: str | os.PathLike[str]) -> bytes:
    try:
        return _read_file(path)
    except PhotoError as error:
        raise PhotoError(f"{os.fsdecode(path)} {error}") from None


def _read_file(path: str | os.PathLike[str]) -> bytes:
    try:
        status = Path(path).stat()
        if stat.S_ISDIR(status.st_mode):
            raise PhotoError("is a folder. Give one photo in it, or run `edgeretina screen` on the folder.")
        if not stat.S_ISREG(status.st_mode):
            raise PhotoError("is a pipe or a device. Give a photo's file, or its bytes.")
        if status.st_size > MAX_FILE_BYTES:
            raise PhotoError(f"is over {MAX_FILE_BYTES / 1e9:g} GB, which no photo is. Give one photo.")
        return Path(path).read_bytes()
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise PhotoError("does not exist. Check the path.") from None
    except OSError as error:
        raise PhotoError(
            f"cannot be opened ({error.strerror}). Check the path and its permissions."
        ) from None


def _name_of(source: object) -> str:
    if isinstance(source, str | os.PathLike):
        return os.fsdecode(source)
    if isinstance(source, Image.Image):
        return "<image>"
    return "<array>" if isinstance(source, np.ndarray) else f"<{type(source).__name__}>"


def _open(source: object) -> Raster:
    if isinstance(source, str | os.PathLike):
        return open_file(_read_file(source))
    if isinstance(source, bytes | bytearray | memoryview):
        return open_file(bytes(source))
    if isinstance(source, np.ndarray):
        return open_array(source)
    if isinstance(source, Image.Image):
        return open_image(source)
    raise PhotoError("is not a photo. Give a path, a file's bytes, a PIL image or a NumPy RGB array.")


def _decode(raster: Raster, working_size_px: int) -> Pixels:
    factor = _largest_factor(min(raster.size), working_size_px)
    pixels = raster.read_srgb(factor)
    if factor > 1 and (field_px := field_size_px(pixels, raster.size)):
        # With wide borders the retina is far smaller than the frame, so it may need a larger decode.
        finer = _largest_factor(field_px, LEAST_FIELD_SHARE * working_size_px)
        while raster.size[0] * raster.size[1] > MAX_DECODED_PIXELS * finer**2:
            finer *= 2
        if finer < factor:
            pixels = raster.read_srgb(finer)
    return raster.upright(pixels)


def _largest_factor(side_px: float, least_px: float) -> int:
    return next((factor for factor in (8, 4, 2) if side_px / factor >= least_px), 1)
