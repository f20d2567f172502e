import traceback
import warnings

import numpy as np
import pytest
from photo_forms import dicom, saved, turned
from pydicom import uid

from edgeretina import PhotoError
from edgeretina_runtime.photo import read_photo


@pytest.fixture
def read(small):
    return lambda **tags: read_photo(dicom(small, **tags), 100)


@pytest.mark.parametrize(
    ("tags", "eye"),
    [
        ({"ImageLaterality": "L"}, "left"),
        ({"Laterality": "R"}, "right"),
        ({"ImageLaterality": "R", "Laterality": ""}, "right"),
        ({"ImageLaterality": "R", "Laterality": "L"}, None),
        ({"ImageLaterality": "B"}, None),
        ({}, None),
    ],
)
def test_the_eye_is_the_stated_laterality(tags, eye, read):
    assert read(**tags).eye == eye


@pytest.mark.parametrize(
    ("spacing_mm", "microns"),
    [([0.04, 0.04], 40), ([0.04, 0.08], None), ([1, 1], None), ([0, 0], None), ("", None), (None, None)],
)
def test_the_scale_is_a_believable_pixel_spacing_before_shrinking(spacing_mm, microns, read):
    assert read(PixelSpacing=spacing_mm).microns_per_px == pytest.approx(microns)


def test_both_eyes_of_a_visit_share_a_key(read):
    left = read(ImageLaterality="L", SOPInstanceUID="2.25.7", SeriesInstanceUID="2.25.8")
    assert left.patient is not None
    assert left.patient == read(ImageLaterality="R", syntax=uid.ImplicitVRLittleEndian).patient


@pytest.mark.parametrize(
    "other",
    [
        {"PatientID": "MRN4712"},
        {"PatientName": "Surname^Other"},
        {"PatientBirthDate": "19570413"},
        {"StudyInstanceUID": "2.25.999"},
        {"StudyDate": "20250318"},
    ],
)
def test_another_person_or_visit_has_another_key(other, read):
    assert read(**other).patient not in (None, read().patient)


@pytest.mark.parametrize(
    "placeholder", [None, "", "Anonymous", "ANON", "unknown", "0000", "-", "No ID", "N/A"]
)
def test_a_placeholder_id_pairs_nobody(placeholder, read):
    assert read(PatientID=placeholder).patient is None


def test_without_a_study_or_outside_dicom_there_is_no_key(read, small):
    assert read(StudyInstanceUID=None).patient is None
    assert read_photo(saved(small, "JPEG"), 768).patient is None


def test_no_name_or_birth_date_reaches_a_photo_an_error_or_a_warning(small):
    whole = dicom(small, PatientID="Surname Given", PixelSpacing=["0.040", "0.040"])
    files = [
        whole,
        whole[: len(whole) // 2],
        whole.replace(b"19570412", b"1957041?"),
        whole.replace(b"0.040\\0.040", b"Surname\\Giv"),
        dicom(small, NumberOfFrames="11111111").replace(b"11111111", b"Surname "),
        whole.replace(b"Surname^Given", b"Surname^Giv\xff\xfe"),
    ]
    said = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for file in files:
            try:
                said.append(repr(read_photo(file, 768)))
            except PhotoError as error:
                said += traceback.format_exception(error)
    text = " ".join(said + [str(warning.message) for warning in caught])
    assert "Photo(" in text and "damaged DICOM" in text
    assert "Surname" not in text and "1957041" not in text


def test_exif_inside_dicom_does_not_turn_the_picture(small):
    photo = read_photo(dicom(small, "YBR_FULL_422", turned(small, "JPEG", 3)), 768)
    assert np.abs(photo.pixels.astype(int) - np.rot90(small, 2)).mean() < 2


def test_a_cut_off_jpeg_inside_whole_dicom_is_an_error(small):
    jpeg = saved(small, "JPEG")
    with pytest.raises(PhotoError, match="cut off or damaged"):
        read_photo(dicom(small, "YBR_FULL_422", jpeg[: len(jpeg) // 2] + b"\xff\xd9"), 768)


def test_a_compression_with_no_decoder_is_named(small):
    with pytest.raises(PhotoError, match="compressed as MPEG2"):
        read_photo(dicom(small, "YBR_FULL_422", b"video", uid.MPEG2MPML), 768)
