"""A picture whose header has been read, and whose pixels can be decoded at several sizes."""

from __future__ import annotations

import functools
import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..errors import PhotoError

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

Pixels: TypeAlias = NDArray[np.uint8]

MAX_PIXELS = 150_000_000
# A 45 degree field is about 13 mm across, so these would be photos of 26,000 and of 65 pixels.
MIN_MICRONS_PER_PX, MAX_MICRONS_PER_PX = 0.5, 200
MAX_SIDE_PX = 30_000
_TRANSPOSED = (5, 6, 7, 8)
# For each EXIF orientation, the flip that follows any transposition, in OpenCV's code.
_FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}


@dataclass(frozen=True)
class Raster:
    size: tuple[int, int]  # width and height, as stored
    read: Callable[[int], Pixels]  # new, contiguous RGB as stored, shrunk by 1, 2, 4 or 8
    orientation: object = None  # the EXIF tag, which in a damaged file can be of any type
    icc_profile: bytes | None = None
    eye: str | None = None
    microns_per_px: float | None = None
    patient: str | None = None

    @property
    def upright_size(self) -> tuple[int, int]:
        return self.size[::-1] if self.orientation in _TRANSPOSED else self.size

    def read_srgb(self, factor: int) -> Pixels:
        pixels, transform = self.read(factor), to_srgb(self.icc_profile, "RGB")
        return np.asarray(transform.apply(Image.fromarray(pixels))) if transform else pixels

    def upright(self, pixels: Pixels) -> Pixels:
        if self.orientation not in range(2, 9):
            return pixels
        import cv2  # three times as fast as NumPy here

        turned = cv2.transpose(pixels) if self.orientation in _TRANSPOSED else pixels
        flip = _FLIPS.get(self.orientation)  # type: ignore[call-overload]
        return np.asarray(turned if flip is None else cv2.flip(turned, flip), np.uint8)


@functools.lru_cache(maxsize=8)
def to_srgb(icc_profile: bytes | None, mode: str) -> ImageCmsTransform | None:
    """The transform from a colour profile to sRGB; None if it changes nothing or the profile is unusable."""
    if not icc_profile:
        return None
    from PIL import ImageCms

    try:
        transform = ImageCms.buildTransform(
            io.BytesIO(icc_profile), ImageCms.createProfile("sRGB"), mode, "RGB"
        )
    except ImageCms.PyCMSError:
        return None
    if mode != "RGB":
        return transform
    # Cameras embed sRGB under many names, and converting costs more than decoding.
    colours = np.mgrid[15:256:40, 15:256:40, 15:256:40].reshape(3, 1, -1).transpose(1, 2, 0)
    converted = np.asarray(transform.apply(Image.fromarray(colours.astype(np.uint8))))
    return transform if np.abs(converted - colours).max() > 2 else None


def check_size(width: int, height: int) -> None:
    if min(width, height) < 1:
        raise PhotoError(f"is {width} x {height} pixels, so it shows nothing. Give a whole photo.")
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE_PX:
        raise PhotoError(
            f"is {width} x {height} pixels, over the limit of {MAX_PIXELS // 10**6} megapixels and "
            f"{MAX_SIDE_PX} pixels a side. Give a smaller copy."
        )


def check_one_page(count: int, pages: str = "pages") -> None:
    if count > 1:
        raise PhotoError(
            f"holds {count} {pages}, so it looks like an OCT volume. Give one colour fundus photo."
        )
