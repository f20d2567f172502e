"""What identifies a photo, a patient and a visit in a result folder.

- A **photo** is a file's bytes. Other bytes under the same name are another photo. The same bytes are the
  same photo if the file is where it was, has moved with the result folder, or has left its old place.
  A copy whose original is still there is a photo of its own.
- A **manifest** is one that the folder knows if it lists one of the same photos for the same patient, or
  failing that if it is in the same place.
- A **patient** is an ID within one manifest, or the key of a DICOM study.
- A **visit** is a patient and the manifest's visit. Eyes are paired only within one.

`matching.py` finds a photo's rows by these rules, and `replacement.py` says what a run may do to them.
"""

from __future__ import annotations

import hashlib
import json
import os
import sys
from collections.abc import Container, Hashable, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

DICOM = "DICOM"


@dataclass(frozen=True, slots=True)
class Identity:
    """The fields of a row that say which photo it is, and whose."""

    photo_id: str
    sha256: str | None  # None if the file could not be read
    location: str | None  # None for a row of format 1 whose file was not found
    folder_location: str  # where the result folder was at the time
    manifest_id: str | None
    manifest_location: str | None
    patient: str | None
    visit: str | None
    eye: str | None
    cells: int  # a hash of the manifest's cells
    is_dicom_study: bool
    is_error: bool
    is_unlisted: bool

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> Identity:
        return cls(
            photo_id=row["photo_id"],
            sha256=row["photo_sha256"],
            location=row["location"],
            folder_location=sys.intern(row["folder_location"]),
            manifest_id=_shared(row.get("manifest_id")),
            manifest_location=_shared(row.get("manifest_location")),
            patient=row.get("patient"),
            visit=_shared(row.get("visit")),
            eye=_shared(row["eye_stated"]),
            cells=hash(tuple(row.get("manifest", {}).items())),
            is_dicom_study=row.get("paired_by") == DICOM,
            is_error="error" in row,
            is_unlisted=row.get("unlisted", False),
        )

    @property
    def listed_patient(self) -> str | None:
        return None if self.is_dicom_study else self.patient

    @property
    def listing(self) -> Hashable:
        """All that a manifest says of the photo."""
        return self.manifest_id, self.listed_patient, self.visit, self.cells

    @property
    def patient_key(self) -> tuple[str | None, ...]:
        """A photo with no patient stands alone."""
        if self.patient is None:
            return (self.photo_id,)
        return DICOM if self.is_dicom_study else self.manifest_id, self.patient

    @property
    def visit_key(self) -> tuple[str | None, ...]:
        return *self.patient_key, self.visit


def short_hash(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def new_id(location: str, *taken: Container[str]) -> str:
    """For a photo or a manifest. It comes from where the file was first seen, and never changes."""
    first = hashlib.sha256(os.fsencode(location)).hexdigest()[:16]
    names = (f"{first}-{number}" if number > 1 else first for number in count(1))
    return next(name for name in names if not any(name in each for each in taken))


def _shared(text: str | None) -> str | None:
    """One copy in memory of a text that many rows have."""
    return text and sys.intern(text)
