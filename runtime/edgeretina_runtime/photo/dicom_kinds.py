"""Refuses a DICOM picture whose header shows the wrong kind of photo, or names the wrong colour space."""

from __future__ import annotations

import numpy as np
from pydicom import Dataset, uid
from pydicom.pixels import convert_color_space

from ..errors import PhotoError
from .raster import Pixels

# Bundles are for 30 to 55 degrees. Makers measure the angle differently, so only those far off are refused.
_FIELD_DEGREES = (20, 75)
_WIDE_FIELD_CLASSES = (
    uid.WideFieldOphthalmicPhotographyStereographicProjectionImageStorage,
    uid.WideFieldOphthalmicPhotography3DCoordinatesImageStorage,
)
# Values 3 and 4 of Image Type (DICOM PS3.3, C.8.17.2.1.4).
_IMAGE_TYPES = {
    "MONTAGE": "a montage",
    "REDFREE": "a red-free photo",
    "RED": "a photo in red light",
    "BLUE": "a photo in blue light",
    "FA": "an angiogram",
    "ICG": "an angiogram",
}
_SCANNING_LASER = ("392001008", "A-00E8A")  # in SNOMED CT, and in its older form (DICOM PS3.16, CID 4202)


def check_kind(dataset: Dataset) -> None:
    devices = [item.get("CodeValue") for item in dataset.get("AcquisitionDeviceTypeCodeSequence") or ()]
    degrees = dataset.get("HorizontalFieldOfView")
    kinds = [_IMAGE_TYPES[value] for value in dataset.get("ImageType") or () if value in _IMAGE_TYPES]
    if dataset.get("SOPClassUID") in _WIDE_FIELD_CLASSES:
        kinds.append("a widefield picture")
    if degrees and not _FIELD_DEGREES[0] <= degrees <= _FIELD_DEGREES[1]:
        kinds.append(f"a field of {degrees:.0f} degrees")
    if any(device in _SCANNING_LASER for device in devices):
        kinds.append("a laser scan")
    if kinds:
        raise PhotoError(f"is {kinds[0]}, by its DICOM header. Give a colour photo of 30 to 55 degrees.")


def check_colour_space(pixels: Pixels) -> Pixels:
    """Refuses pixels that have an eye's colours only when they are read in the other colour space."""
    samples = pixels[:: 1 + len(pixels) // 48, :: 1 + pixels.shape[1] // 48]
    if _share_like_an_eye(samples) < 0.3:
        for stated, actual in (("RGB", "YBR_FULL"), ("YBR_FULL", "RGB")):
            if _share_like_an_eye(convert_color_space(samples, actual, stated)) > 0.9:
                raise PhotoError(
                    f"is labelled as {stated[:3]} in its DICOM header, but its pixels are {actual[:3]}. "
                    "Export it again with the right Photometric Interpretation, or as a JPEG or PNG."
                )
    return pixels


def _share_like_an_eye(samples: Pixels) -> float:
    """The share of samples with about red >= green >= blue, as in a retina and its black surround."""
    red, green, blue = np.moveaxis(samples.astype(np.int16), -1, 0)
    return float(np.mean((red + 16 >= green) & (green + 16 >= blue)))
