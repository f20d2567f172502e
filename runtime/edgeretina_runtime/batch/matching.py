"""Finds the rows that a result folder already has for the photos of a run, by the rules in `identity.py`."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from .identity import Identity, new_id


@dataclass(slots=True, eq=False)
class Match:
    """A photo that a run names, and its rows. It has several if manifests listed it several times."""

    photo: Identity
    rows: list[Identity] = field(default_factory=list)


class _Place(NamedTuple):
    """One way to see that a photo's file is a row's file."""

    key: Callable[[Identity], Hashable]  # equal for the two
    applies: Callable[[Identity], bool] = lambda row: True  # whether that is enough, for this row


def match_photos(photos: Sequence[Identity], rows: Sequence[Identity]) -> list[Match]:
    """For each photo, its rows among the folder's. The photos get their `manifest_id` here."""
    matcher = _Matcher(photos, rows)
    ids = matcher.manifest_ids()
    matches = [Match(replace(each, manifest_id=ids.get(each.manifest_location))) for each in photos]
    matcher.match_by_listing([each for each in matches if each.photo.manifest_id])
    matcher.match_by_file([each for each in matches if not each.rows and not each.photo.patient])
    return matches


class _Matcher:
    """Pairs photos with rows in passes, the surest first. Each row goes to one photo.

    A pass looks rows up by a key, so a thousand copies of one file cost no more than a thousand photos.
    """

    def __init__(self, photos: Sequence[Identity], rows: Sequence[Identity]) -> None:
        self.photos, self.rows = photos, rows
        self.here = photos[0].folder_location
        contents = {each.location: each.sha256 for each in photos}
        hashes = set(contents.values())
        has_manifests = any(each.manifest_location for each in photos)
        self.free = {
            row.photo_id: row
            for row in rows
            if row.sha256 in hashes
            or row.location in contents
            or (row.is_error and row.folder_location != self.here)
            or (has_manifests and row.manifest_id)
        }

        @cache
        def has_left(location: str | None, sha256: str | None) -> bool:
            if location in contents:
                return contents[location] != sha256
            return not (location and os.path.exists(location))  # noqa: PTH110 (quicker than making a Path)

        def has_moved(row: Identity) -> bool:
            return row.sha256 in hashes and has_left(row.location, row.sha256)

        self.same_place = [
            _Place(attrgetter("location")),
            _Place(
                lambda each: _relative(each.location, each.folder_location),
                lambda row: row.folder_location != self.here,
            ),
        ]
        self.same_name = [*self.same_place, _Place(_file_name, has_moved)]
        self.same_file = [*self.same_name, _Place(_no_key, has_moved)]

    def manifest_ids(self) -> dict[str | None, str]:
        """The ID of each of the run's manifests, by its location. No two get the same."""
        listed = [each for each in self.photos if each.manifest_location]
        if not listed:
            return {}
        known = [row for row in self.rows if row.manifest_id]
        locations = {str(each.manifest_location) for each in listed}
        earlier = {(row.manifest_location, row.folder_location, row.manifest_id) for row in known}
        in_place: set[tuple[Any, Any]] = {
            (location, manifest_id)
            for was, folder, manifest_id in earlier
            for location in locations
            if was == location
            or (_relative(was, folder) == _relative(location, self.here) and not Path(str(was)).exists())
        }
        shared = self._count_shared_photos(listed, known)

        def likeness(pair: tuple[Any, Any]) -> tuple[Any, ...]:
            return pair in in_place and pair in shared, shared[pair], pair

        ids: dict[str | None, str] = {}
        for location, manifest_id in sorted({*shared, *in_place}, key=likeness, reverse=True):
            if location not in ids and manifest_id not in ids.values():
                ids[location] = manifest_id
        taken = {str(manifest_id) for *_, manifest_id in earlier}
        return {location: new_id(location, taken) for location in locations} | ids

    def match_by_listing(self, matches: list[Match]) -> None:
        """For the photos that this run's manifests list."""
        read = [each for each in matches if each.photo.sha256]
        self._pair(read, self.same_file, attrgetter("sha256", "listing"))
        self._pair(
            read, self.same_file, attrgetter("sha256", "manifest_id", "listed_patient", "visit", "eye")
        )
        # The manifest now gives the photo to another patient, visit or eye.
        self._pair(read, self.same_name, attrgetter("sha256", "manifest_id"))
        # The photo had no patient until now.
        self._pair(read, self.same_file, attrgetter("sha256"), lambda row: not row.listed_patient)
        # A file that has gone keeps its row only while the manifest says exactly the same of it.
        missing = [each for each in matches if not each.photo.sha256]
        self._pair(missing, [_Place(_no_key)], attrgetter("listing"), lambda row: not row.is_unlisted)
        # An error row holds the place for whatever is read there next.
        self._pair(matches, self.same_place, attrgetter("manifest_id"), attrgetter("is_error"))
        self._pair(matches, self.same_place, _no_key, _is_error_with_no_manifest)

    def match_by_file(self, matches: list[Match]) -> None:
        """For the photos that this run names without a patient. Each gets all the rows of its file."""
        read = [each for each in matches if each.photo.sha256]
        self._pair(read, self.same_file, attrgetter("sha256"))
        others = defaultdict(list)
        for row in self.free.values():
            others[row.sha256, row.location].append(row)
        for match in read:
            if match.rows and match.rows[0].location:
                siblings = others.pop((match.photo.sha256, match.rows[0].location), ())
                match.rows += [self.free.pop(row.photo_id) for row in siblings]
        self._pair(matches, self.same_place, _no_key, _is_error_with_no_manifest)
        # A file that can no longer be read keeps the row that it had.
        self._pair([each for each in matches if not each.photo.sha256], self.same_place, _no_key)

    def _count_shared_photos(self, listed: list[Identity], known: list[Identity]) -> Counter[tuple[Any, Any]]:
        """By a manifest's location and a known manifest's ID, how often both give a photo to one patient."""
        shared: Counter[tuple[Any, Any]] = Counter()
        for place in self.same_file:
            owners = defaultdict(set)
            for row in filter(place.applies, known):
                owners[row.sha256, place.key(row), row.listed_patient].add(row.manifest_id)
            for each in listed:
                if owners and each.sha256:
                    found = owners.get((each.sha256, place.key(each), each.patient), ())
                    shared.update((each.manifest_location, manifest_id) for manifest_id in found)
        return shared

    def _pair(
        self,
        matches: list[Match],
        places: Iterable[_Place],
        key: Callable[[Identity], Hashable],
        is_eligible: Callable[[Identity], bool] = lambda row: True,
    ) -> None:
        """Gives each photo that has no row yet a free one with its `key`, at the first place that fits."""
        for place in places:
            if not (matches := [each for each in matches if not each.rows]):
                return
            wanted = {key(each.photo) for each in matches}
            candidates = defaultdict(list)
            for row in reversed(self.free.values()):
                if key(row) in wanted and is_eligible(row) and place.applies(row):
                    candidates[key(row), place.key(row)].append(row)
            for match in matches:
                if candidates and (found := candidates.get((key(match.photo), place.key(match.photo)))):
                    match.rows.append(self.free.pop(found.pop().photo_id))


def _no_key(each: Identity) -> None:
    """Equal for every photo and row."""


def _is_error_with_no_manifest(row: Identity) -> bool:
    return row.is_error and not row.manifest_id


def _file_name(each: Identity) -> Hashable:
    return each.location and each.location.rpartition(os.sep)[2]


def _relative(location: str | None, folder: str) -> str | None:
    try:
        return location and os.path.relpath(location, folder)
    except ValueError:  # they are on two Windows drives
        return location
