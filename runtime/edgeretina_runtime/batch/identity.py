"""What identifies a photo, a patient and a visit, and so which rows of a result folder a run has met before.

- A **photo** is a file's bytes. Other bytes under the same name are another photo. The same bytes are the
  same photo if the file is where it was, has moved with the result folder, or has left its old place.
  A copy whose original is still there is a photo of its own.
- A **manifest** is one that the folder knows if it lists one of the same photos for the same patient, or
  failing that if it is at the same path.
- A **patient** is an ID within one manifest, or the key of a DICOM study.
- A **visit** is a patient and the manifest's visit. Eyes are paired only within one.

`replacement.py` says what a run may do to the rows that it has met. docs/batches.md has both for users.
"""

from __future__ import annotations

import hashlib
import json
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import count
from typing import Any, TypeAlias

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


@dataclass(slots=True, eq=False)
class Match:
    """A photo that a run names, and its rows. It has several if a manifest listed it several times."""

    photo: Identity
    rows: list[Identity] = field(default_factory=list)


_Key: TypeAlias = Callable[[Identity], Hashable]


def short_hash(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def new_id(location: str, *taken: Container[str]) -> str:
    """For a photo or a manifest. It comes from where the file was first seen, and never changes."""
    first = hashlib.sha256(os.fsencode(location)).hexdigest()[:16]
    names = (f"{first}-{number}" if number > 1 else first for number in count(1))
    return next(name for name in names if not any(name in each for each in taken))


def match_photos(photos: Sequence[Identity], rows: Iterable[Identity]) -> list[Match]:
    """For each photo, its rows among the folder's. The photos get their `manifest_id` here."""
    matcher = _Matcher(photos, list(rows))
    ids = matcher.manifest_ids()
    matches = [Match(replace(each, manifest_id=ids.get(each.manifest_location))) for each in photos]
    matcher.match_listed([each for each in matches if each.photo.manifest_id])
    matcher.match_by_file([each for each in matches if not each.rows and not each.photo.patient])
    return matches


class _Matcher:
    """Pairs photos with rows in passes, the surest first. Each row goes to one photo."""

    def __init__(self, photos: Sequence[Identity], rows: list[Identity]) -> None:
        self.photos, self.rows = photos, rows
        contents = {each.location: each.sha256 for each in photos}
        hashes = set(contents.values())
        self.free = {
            row.photo_id: row
            for row in rows
            if row.sha256 in hashes or row.location in contents or row.is_error or row.manifest_id
        }

        @cache
        def has_left(location: str | None, sha256: str | None) -> bool:
            if location in contents:
                return contents[location] != sha256
            return not (location and os.path.exists(location))

        def moved(row: Identity) -> bool:
            return row.sha256 in hashes and has_left(row.location, row.sha256)

        here = photos[0].folder_location if photos else None
        # Each is a key that a photo and its row share, and a test of the rows for which that is enough.
        self.same_place: list[tuple[_Key, Callable[[Identity], bool]]] = [
            (lambda each: each.location, lambda row: True),
            (_place_from_folder, lambda row: row.folder_location != here),
        ]
        self.same_name = [*self.same_place, (_file_name, moved)]
        self.same_file = [*self.same_name, (lambda each: "anywhere", moved)]

    def manifest_ids(self) -> dict[str | None, str]:
        """By location. No two manifests of one run get the same."""
        listed = [each for each in self.photos if each.manifest_location]
        if not listed:
            return {}
        known = [row for row in self.rows if row.manifest_id]
        shared: Counter[tuple[Any, Any]] = Counter()
        for place, applies in self.same_file:
            owners = defaultdict(set)
            for row in filter(applies, known):
                owners[row.sha256, place(row), row.listed_patient].add(row.manifest_id)
            for each in listed if owners else ():
                found = owners.get((each.sha256, place(each), each.patient), ()) if each.sha256 else ()
                shared.update((each.manifest_location, owner) for owner in found)
        locations = dict.fromkeys(str(each.manifest_location) for each in listed)
        in_place = {
            (row.manifest_location, row.manifest_id) for row in known if row.manifest_location in locations
        }

        def likeness(pair: tuple[Any, Any]) -> tuple[Any, ...]:
            return pair in in_place and pair in shared, shared[pair], pair

        ids: dict[str | None, str] = {}
        for location, owner in sorted({*shared, *in_place}, key=likeness, reverse=True):
            if location not in ids and owner not in ids.values():
                ids[location] = owner
        taken = {str(row.manifest_id) for row in known}
        return {location: new_id(location, taken) for location in locations} | ids

    def match_listed(self, matches: list[Match]) -> None:
        def person(each: Identity) -> Hashable:
            return each.manifest_id, each.listed_patient, each.visit, each.eye

        read = [each for each in matches if each.photo.sha256]
        self._pair(read, self.same_file, lambda each: (each.sha256, each.listing))
        self._pair(read, self.same_file, lambda each: (each.sha256, person(each)))
        # The manifest now gives the photo to another patient, visit or eye.
        self._pair(read, self.same_name, lambda each: (each.sha256, each.manifest_id))
        self._pair(read, self.same_file, lambda each: each.sha256, lambda row: not row.listed_patient)
        # A file that has gone keeps its row only while the manifest says the same of it.
        missing = [each for each in matches if not each.photo.sha256]
        self._pair(missing, [(lambda each: "anywhere", lambda row: True)], _listing, _is_listed)
        self._pair(missing, self.same_place, person, _is_listed)
        # An error row holds a place for whatever is read there next.
        self._pair(matches, self.same_place, lambda each: each.manifest_id, lambda row: row.is_error)
        self._pair(matches, self.same_place, lambda each: None, _is_nobodys_error)

    def match_by_file(self, matches: list[Match]) -> None:
        """For photos that this run names without a patient. Their rows keep the patients that they have."""
        read = [each for each in matches if each.photo.sha256]
        self._pair(read, self.same_file, lambda each: each.sha256)
        others = defaultdict(list)
        for row in self.free.values():
            others[row.sha256, row.location].append(row)
        for match in read:
            if match.rows and match.rows[0].location:
                siblings = others.pop((match.photo.sha256, match.rows[0].location), ())
                match.rows += [self.free.pop(row.photo_id) for row in siblings]
        self._pair(matches, self.same_place, lambda each: None, _is_nobodys_error)
        self._pair([each for each in matches if not each.photo.sha256], self.same_place, lambda each: None)

    def _pair(
        self,
        matches: list[Match],
        places: Iterable[tuple[_Key, Callable[[Identity], bool]]],
        key: _Key,
        is_eligible: Callable[[Identity], bool] = lambda row: True,
    ) -> None:
        for place, applies in places:
            if not (matches := [each for each in matches if not each.rows]):
                return
            wanted = {key(each.photo) for each in matches}
            candidates = defaultdict(list)
            for row in reversed(self.free.values()):
                if key(row) in wanted and is_eligible(row) and applies(row):
                    candidates[key(row), place(row)].append(row)
            for match in matches if candidates else ():
                if found := candidates.get((key(match.photo), place(match.photo))):
                    match.rows.append(self.free.pop(found.pop().photo_id))


def _listing(each: Identity) -> Hashable:
    return each.listing


def _is_listed(row: Identity) -> bool:
    return not row.is_unlisted


def _is_nobodys_error(row: Identity) -> bool:
    return row.is_error and not row.manifest_id


def _file_name(each: Identity) -> Hashable:
    return each.location and each.location.rpartition(os.sep)[2]


def _place_from_folder(each: Identity) -> Hashable:
    try:
        return each.location and os.path.relpath(each.location, each.folder_location)
    except ValueError:  # they are on two Windows drives
        return each.location


def _shared(text: str | None) -> str | None:
    """One copy in memory of a text that many rows have."""
    return text and sys.intern(text)
