"""The columns of `results.csv` and `patients.csv`: where each comes from, and what it means."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..measurements.catalogue import LENGTH, MEASUREMENTS
from ..report.outputs import output_values
from .rows import Record


@dataclass(frozen=True)
class Column:
    name: str
    keys: tuple[str | int, ...]  # into a row
    meaning: str
    unit: str = ""

    def cell(self, row: Record) -> Any:
        value: Any = row
        try:
            for key in self.keys:
                value = value[key]
        except (KeyError, TypeError):
            return None
        return "; ".join(value) if isinstance(value, list) else value


def _plain(name: str, meaning: str, unit: str = "") -> Column:
    return Column(name, (name,), meaning, unit)


_NUMBER = _plain("number", "The row's number, from 1.")
_LIMITED_TO = _plain(
    "limited_to", "The only diseases that no_finding speaks of. Empty where it speaks of all."
)
_PATIENT = [
    _plain("patient", "The manifest's patient, or a key that the DICOM files of one study share."),
    _plain("visit", "The manifest's visit, or its date."),
    _plain("paired_by", "The manifest that names the patient, or DICOM."),
]
_FIRST = [
    _NUMBER,
    _plain("source", "The photo's path."),
    _plain("outcome", "refer, no_finding, retake or not_fundus. Empty after an error, or without diseases."),
    _plain("urgent", "1 if the referral should not wait."),
    _plain("dr_grade", "The retinopathy grade, 0 to 4. Empty if the photo was not judged."),
    _plain("explanation", "The rule that decided, with its figure and threshold."),
    _LIMITED_TO,
    _plain("error", "Why the photo has no result."),
    *_PATIENT,
    _plain("unlisted", "1 if the manifest no longer lists this photo. It can then refer, but not clear."),
    _plain("eye", "left or right: as stated, else as seen."),
    _plain("eye_stated", "The eye that the manifest, the command or the DICOM file gives."),
    _plain("eye_seen", "The eye that the photo shows. Empty unless disc and fovea are both in view."),
    Column("quality_score", ("quality", "score"), "From 0 to 1; higher is better."),
    Column("quality_reasons", ("quality", "reasons"), "Why the photo cannot be judged. Empty when it can."),
]
_LANDMARKS = [
    Column("disc_x", ("disc", "center", 0), "The disc's centre. Empty when it is out of view.", "pixels"),
    Column("disc_y", ("disc", "center", 1), "As disc_x, from the top.", "pixels"),
    Column("disc_diameter_px", ("disc", "diameter_px"), "Of the circle with the disc's area.", "pixels"),
    Column("fovea_x", ("fovea", 0), "The fovea. Empty when it is out of view.", "pixels"),
    Column("fovea_y", ("fovea", 1), "As fovea_x, from the top.", "pixels"),
]
_LAST = [
    _plain("width", "Of the upright photo.", "pixels"),
    _plain("height", "Of the upright photo.", "pixels"),
    Column("vessel_mask", ("files", "vessel_mask"), "A PNG: 0 background, 1 artery, 2 vein."),
    Column("disc_mask", ("files", "disc_mask"), "A PNG: 0 background, 1 rim, 2 cup."),
    Column("segments", ("files", "segments"), "A table of the vessel segments between junctions."),
    Column("overlay", ("files", "overlay"), "The photo with the findings drawn on."),
    Column("preview", ("files", "preview"), "The photo with nothing drawn on, at the overlay's size."),
    _plain("photo_sha256", "The hash of the photo's file."),
    _plain("bundle_sha256", "The hash of the bundle's manifest."),
    _plain("backend", "What ran the networks."),
    _plain("screened_at", "In UTC."),
]


def photo_columns(
    diseases: Iterable[str], measured: bool, listed: Iterable[str], outputs: Iterable[Column] = ()
) -> list[Column]:
    """`listed` are the manifests' own headers."""
    values, reasons = _measurement_columns() if measured else ([], [])
    later = [*_disease_columns(diseases), *_LANDMARKS, *values, *reasons, *_LAST]
    taken = {column.name for column in (*_FIRST, *later)}

    def unique(column: Column, prefix: str) -> Column:
        name = column.name
        while name.lower() in taken:
            name = f"{prefix}_{name}"
        taken.add(name.lower())
        return replace(column, name=name)

    declared = [unique(column, "output") for column in outputs]
    carried = [
        unique(Column(each, ("manifest", each), "As the manifest has it."), "manifest") for each in listed
    ]
    return [*_FIRST, *carried, *later, *declared]


def output_columns(row: Mapping[str, Any]) -> Iterator[Column]:
    """Makes columns, by type, for each declared output that the fixed lists above do not cover."""
    yield from (Column(each.name, each.keys, each.meaning, each.unit) for each in output_values(row))
    for key in row.get("files", ()):
        if key.endswith("_mask") and key not in ("vessel_mask", "disc_mask"):
            yield Column(key, ("files", key), "A PNG: 0 background, then each class.")


def patient_columns(diseases: Iterable[str]) -> list[Column]:
    per_eye = [
        Column(f"{eye}_{key}", (eye, key), f"The {key} of the photo that decided the {eye} eye.")
        for eye in ("left", "right")
        for key in ("outcome", "source")
    ]
    return [
        _NUMBER,
        *_PATIENT,
        _plain("outcome", "Any refer wins. no_finding takes a cleared photo of each eye."),
        _plain("urgent", "1 if the referral should not wait, by any of the patient's photos; else 0."),
        _plain("dr_grade", "The highest retinopathy grade of the patient's photos. Empty if none has one."),
        _plain("explanation", "Why the patient has this outcome."),
        _LIMITED_TO,
        _plain("photos", "How many photos count for the patient, errors included."),
        _plain("errors", "How many of them have no result."),
        *per_eye,
        *_disease_columns(diseases),
        _plain("manifest_location", "Where the manifest was, which tells two of one name apart."),
        _plain("sheet", "The patient's sheet in the report, at report.html#sheet=THIS. It never changes."),
    ]


def _disease_columns(diseases: Iterable[str]) -> list[Column]:
    return [
        Column(f"{name}_{key}", ("diseases", name, key), meaning)
        for name in diseases
        for key, meaning in (
            ("probability", "From 0 to 1. For a patient, the highest in any photo; the lowest for normal."),
            ("flagged", "1 when the probability reaches the screening threshold, else 0."),
        )
        if (name, key) != ("normal", "flagged")
    ]


def _measurement_columns() -> tuple[list[Column], list[Column]]:
    values, reasons = [], []
    for name, definition in MEASUREMENTS.items():
        keys = ("measurements", name)
        values.append(Column(name, (*keys, "value"), definition.description, definition.unit))
        if definition.unit == LENGTH:
            meaning = f"{name} again. Empty unless the photo's scale is known."
            values.append(Column(f"{name}_microns", (*keys, "microns"), meaning, "microns"))
        reasons.append(Column(f"{name}_reason", (*keys, "reason"), f"Why {name} is empty."))
    return values, reasons
