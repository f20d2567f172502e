"""Which rows of a manifest train, validate and test."""

from __future__ import annotations

import hashlib
import itertools
import random
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

from .manifests import Row, read_manifest

VALIDATION_EVERY = 8


def split_rows(manifests: Iterable[str | Path]) -> dict[str, list[Row]]:
    """The `train`, `val` and `test` rows of all manifests. A row with no split trains.

    A manifest with no `val` rows validates on one in eight of its training patients, always the same ones.
    """
    splits: dict[str, list[Row]] = {"train": [], "val": [], "test": []}
    for manifest in manifests:
        rows = _with_photos(read_manifest(manifest))
        _refuse_shared_patients(rows)
        held_out = set() if any(row.split == "val" for row in rows) else _held_out(rows)
        for row in rows:
            splits["val" if person_of(row) in held_out else row.split or "train"].append(row)
    return splits


def in_turns(rows: Sequence[Row]) -> list[Row]:
    """Shuffles the patients and takes one from each manifest in turn, so a short sample covers them all."""
    by_manifest: dict[Path, dict[str, list[Row]]] = {}
    for row in random.Random(0).sample(rows, len(rows)):
        by_manifest.setdefault(row.manifest, {}).setdefault(row.patient or str(row.photo), []).append(row)
    turns = itertools.zip_longest(*(patients.values() for patients in by_manifest.values()), fillvalue=())
    return [row for turn in turns for patient in turn for row in patient]


def data_name(manifest: str | Path) -> str:
    """How a bundle names a manifest: by its folder and file, without the path that leads there."""
    return "/".join(Path(manifest).resolve().parts[-2:])


def person_of(row: Row) -> str:
    return row.patient or row.text("image")


def _with_photos(rows: list[Row]) -> list[Row]:
    """Leaves out missing photos, but only for ODIR's spreadsheet, whose public copies are incomplete."""
    kept = [row for row in rows if not row.is_one_of_a_pair or row.photo.is_file()] or rows
    if lacking := len(rows) - len(kept):
        message = f"{rows[0].manifest}: {lacking} of its {len(rows)} photos are missing, and are left out."
        warnings.warn(message, stacklevel=1)
    return kept


def _held_out(rows: list[Row]) -> set[str]:
    people = {person_of(row) for row in rows if row.split != "test"}
    shuffled = sorted(people, key=lambda person: hashlib.sha256(person.encode()).digest())
    return set(shuffled[1::VALIDATION_EVERY])


def _refuse_shared_patients(rows: list[Row]) -> None:
    first_split: dict[str, str] = {}
    for row in rows:
        split = row.split or "train"
        if first_split.setdefault(person_of(row), split) != split:
            raise row.error(
                f"{person_of(row)} is in both {first_split[person_of(row)]} and {split}, which would flatter "
                "the scores. Keep each patient in one split."
            )
