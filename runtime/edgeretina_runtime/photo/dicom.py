"""DICOM photographs. No value that names a patient leaves this module, in a result or in an error."""

from __future__ import annotations

import hashlib
import io
import math
import re
from dataclasses import replace

import pydicom
from pydicom import Dataset, uid
from pydicom.encaps import get_frame
from pydicom.errors import InvalidDicomError
from pydicom.pixels import apply_color_lut, get_decoder

from ..errors import PhotoError
from .arrays import open_array
from .dicom_kinds import check_colour_space, check_kind
from .jpeg import open_jpeg
from .pillow import identify
from .raster import MAX_MICRONS_PER_PX, MIN_MICRONS_PER_PX, Pixels, Raster, check_one_page, check_size

_EYES = {"L": "left", "R": "right"}
# The lengths that a fundus photo's longer side can cover. Any other spacing is a default or a screen's.
_PHOTO_SIDE_MM = (2, 60)
_NOBODY = re.compile(
    rb"[\W_0]*((anon(ymous|ymi[sz]ed|ym)?|unknown|none|null|n/?a|no|default|test|de-?identified|removed|patient|id)[\W_0]*)*",
    re.IGNORECASE,
)


def open_dicom(data: bytes) -> Raster | None:
    """Opens a DICOM photo, or returns None if `data` is not DICOM."""
    try:
        dataset = pydicom.dcmread(io.BytesIO(data))
        check_kind(dataset)
        raster = _open_pixels(dataset)
        return replace(
            raster,
            read=lambda factor: check_colour_space(raster.read(factor)),
            orientation=None,
            icc_profile=dataset.get("ICCProfile"),
            eye=_eye(dataset),
            microns_per_px=_microns_per_px(dataset),
            patient=_patient(dataset),
        )
    except InvalidDicomError:
        return None
    except PhotoError:
        raise
    except Exception:  # pydicom's messages quote the file's values, so they stay out
        raise PhotoError("is a cut-off or damaged DICOM file. Copy or export it again.") from None


def _open_pixels(dataset: Dataset) -> Raster:
    if "PixelData" not in dataset:
        raise PhotoError(
            "is a DICOM file with no picture: a report, an index or a cut-off copy. Give the photo."
        )
    check_one_page(int(_raw(dataset, "NumberOfFrames") or 1), "frames")
    check_size(dataset.Columns, dataset.Rows)
    syntax, colours = dataset.file_meta.TransferSyntaxUID, dataset.PhotometricInterpretation
    if syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit) and dataset.BitsStored == 8:
        frame = get_frame(dataset.PixelData, 0, number_of_frames=1)
        image = identify(frame)
        if image is None or image.size != (dataset.Columns, dataset.Rows):
            raise ValueError("the frame is not the picture that the header describes")
        jpeg = open_jpeg(image, frame)
        if colours != "RGB" or image.info.keys() & {"jfif", "adobe"}:
            return jpeg
        # Only DICOM's header says that this JPEG is not YCbCr, so pydicom decodes it after a damage check.
        jpeg.read(8)
    if not _can_decode(syntax):
        raise PhotoError(
            f"is compressed as {syntax.name if syntax.is_transfer_syntax else 'only its maker can read'}, "
            "which no installed decoder reads. Run `pip install python-gdcm`, or export it uncompressed."
        )
    samples: Pixels = dataset.pixel_array
    if colours == "PALETTE COLOR":
        return open_array(apply_color_lut(samples, dataset))
    return open_array(samples, dataset.BitsStored if dataset.BitsStored < 16 else None)


def _can_decode(syntax: uid.UID) -> bool:
    try:
        return get_decoder(syntax).is_available
    except NotImplementedError:
        return False


def _eye(dataset: Dataset) -> str | None:
    stated = {_raw(dataset, keyword).decode("latin-1") for keyword in ("ImageLaterality", "Laterality")} - {
        ""
    }
    return _EYES.get(stated.pop()) if len(stated) == 1 else None


def _microns_per_px(dataset: Dataset) -> float | None:
    """Pixel Spacing is in millimetres on the retina (DICOM PS3.3, C.8.17.2)."""
    try:
        down_mm, across_mm = map(float, _raw(dataset, "PixelSpacing").split(b"\\"))
    except ValueError:
        return None
    side_mm = across_mm * max(dataset.Columns, dataset.Rows)
    usable = (
        math.isclose(down_mm, across_mm, rel_tol=0.02) and _PHOTO_SIDE_MM[0] <= side_mm <= _PHOTO_SIDE_MM[1]
    )
    microns = 500 * (down_mm + across_mm)
    return microns if usable and MIN_MICRONS_PER_PX <= microns <= MAX_MICRONS_PER_PX else None


def _patient(dataset: Dataset) -> str | None:
    """Makes the key that pairs one visit's photos. The study's UID salts it against guesses at a name.

    Anonymisers and cameras can repeat a UID, an ID or a name between people, so all five values must agree,
    and a placeholder ID gives no key.
    """
    keywords = ("StudyInstanceUID", "PatientID", "PatientName", "PatientBirthDate", "StudyDate")
    study, patient_id, *others = (_raw(dataset, keyword) for keyword in keywords)
    if not study or (patient_id.isascii() and _NOBODY.fullmatch(patient_id)):
        return None
    return hashlib.sha256(repr([study, patient_id, *others]).encode()).hexdigest()[:16]


def _raw(dataset: Dataset, keyword: str) -> bytes:
    """Reads an element's bytes unparsed, because pydicom warns about a malformed value by printing it."""
    element = dataset.get_item(keyword, keep_deferred=True)
    return bytes(element.value or b"").strip(b" \0") if element is not None else b""
