"""Pillow's part: telling the format, reading the header, and turning any of its modes into RGB."""

from __future__ import annotations

import contextlib
import importlib
import io
import math
import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageFile

from ..errors import PhotoError
from .arrays import open_array
from .raster import Raster, check_size, to_srgb

# Pillow's plugins, the commonest first. Naming them keeps out those that run other programs, such as EPS.
_PLUGINS = ("Jpeg", "Png", "Tiff", "Bmp", "WebP", "Ppm", "Gif")


class WholeFile(io.BytesIO):
    """A file that raises when read past its end, so that LOAD_TRUNCATED_IMAGES cannot hide a cut-off."""

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        if not data and self.tell() >= len(self.getvalue()):
            raise OSError("the file ends too soon")
        return data


def identify(data: bytes) -> ImageFile.ImageFile | None:
    """Like `Image.open`, but without Pillow's pixel limit, which warns about photos that we accept."""
    for plugin in _PLUGINS:
        opener = getattr(importlib.import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")
        accepts = Image.OPEN[opener.format][1]
        if accepts and accepts(data[:16]) is True:
            # As a plain JPEG, an MPO file is its first picture, which is the photo.
            with _within_our_limit(data) if plugin == "Jpeg" else contextlib.nullcontext():
                return opener(WholeFile(data))
    return None


@contextlib.contextmanager
def _within_our_limit(jpeg: bytes) -> Iterator[None]:
    """Checks a JPEG's size and mutes Pillow's size warning, which its JPEG reader always gives."""
    height, width, *_ = simplejpeg.decode_jpeg_header(jpeg, strict=False)
    check_size(width, height)
    limit = Image.MAX_IMAGE_PIXELS or math.inf
    if width * height > 2 * limit:
        raise PhotoError(
            "is over this program's PIL.Image.MAX_IMAGE_PIXELS. Raise that, or shrink the photo."
        )
    with contextlib.ExitStack() as stack:
        if width * height > limit:  # only then, since the warning filters are shared between threads
            stack.enter_context(warnings.catch_warnings())
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        yield


def from_pillow(image: Image.Image) -> Raster:
    if image.mode[0] in "IF":
        return with_tags(image, open_array(np.asarray(image)))
    if image.has_transparency_data:
        rgb = Image.new("RGB", image.size)
        rgba = image if image.mode == "RGBA" else image.convert("RGBA")
        rgb.paste(rgba, mask=rgba)
    elif image.mode == "CMYK" and (transform := to_srgb(image.info.get("icc_profile"), "CMYK")):
        rgb = transform.apply(image)
    else:
        rgb = image if image.mode == "RGB" else image.convert("RGB")
    return with_tags(
        image, Raster(rgb.size, lambda factor: np.asarray(rgb.reduce(factor) if factor > 1 else rgb))
    )


def with_tags(image: Image.Image, raster: Raster) -> Raster:
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    return replace(raster, orientation=orientation, icc_profile=image.info.get("icc_profile"))
