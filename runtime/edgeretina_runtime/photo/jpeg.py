"""JPEG, through simplejpeg: Pillow and OpenCV are slower, and hide libjpeg's reports of damage."""

from __future__ import annotations

import re

import simplejpeg
from PIL import ImageFile

from .pillow import WholeFile, from_pillow, with_tags
from .raster import Pixels, Raster

# Harmless warnings that libjpeg gives for undamaged files from some phones, webcams and scanners.
_QUIRKS = re.compile(
    r"Invalid SOS parameters|unknown JFIF revision|Unknown Adobe color|subsampling"
    r"|extraneous bytes before marker 0x(?!d[0-9])|: [1-8] extraneous bytes"
)


def open_jpeg(image: ImageFile.ImageFile, data: bytes) -> Raster:
    """`image` is the header that Pillow read from `data`."""
    width, height = image.size

    def read(factor: int) -> Pixels:
        try:
            pixels = simplejpeg.decode_jpeg(
                data, min_width=-(-width // factor), min_height=-(-height // factor)
            )
            if image.mode != "CMYK":
                return pixels
        except ValueError as error:
            if not _QUIRKS.search(str(error)) and not _is_padding(str(error), data):
                raise
        forgiving = type(image)(WholeFile(data))
        forgiving.draft(None, (width // factor, height // factor))
        return from_pillow(forgiving).read(1)

    return with_tags(image, Raster(image.size, read))


def _is_padding(warning: str, data: bytes) -> bool:
    """Whether the warning is only about zeros after a whole picture. Zeros decoded as pixels are damage."""
    skipped = re.search(r"(\d+) extraneous bytes before marker 0xd9", warning)
    before_end = data[: data.rfind(b"\xff\xd9")]
    return skipped is not None and 0 <= len(before_end) - len(before_end.rstrip(b"\0")) - int(skipped[1]) <= 8
