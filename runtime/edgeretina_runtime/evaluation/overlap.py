"""Finds photos that would flatter a figure: those listed twice, and those that the bundle was fitted to."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ..bundle.folder import Bundle
from ..datasets.labels import eye_labels
from ..datasets.manifests import Row
from ..datasets.splits import data_name, split_rows
from ..errors import ManifestError, PhotoError
from ..photo import read_file


def once_each(rows: Sequence[Row], classes: Sequence[str]) -> list[Row]:
    """One row for each photo, told by its bytes. A photo whose rows have opposite labels is left out."""
    kept, disputed = [], []
    for copies in _by_photo(rows):
        labels = np.array([eye_labels(row, classes) for row in copies])
        if ((labels == 0).any(0) & (labels == 1).any(0)).any():
            disputed.append(" and ".join(f"{row.manifest} row {row.line}" for row in copies[:3]))
        else:
            kept.append(copies[np.isnan(labels).sum(1).argmin()])
    if len(kept) < len(rows):
        message = (
            f"{len(rows) - len(kept)} rows are left out, because their photos are listed more than once."
        )
        if disputed:
            message += f" These give one photo opposite labels, so it is not used: {'; '.join(disputed[:5])}."
        warnings.warn(message, stacklevel=1)
    return kept


def training_splits(names: Iterable[str], rows: Sequence[Row]) -> dict[str, set[str]]:
    """The real paths of the photos in each split of the manifests that a bundle names.

    A bundle knows a manifest only as "folder/file", so it is sought among the rows' own manifests and in
    the folders above their photos. That also finds it when the rows are a selection in another file.
    """
    wanted = set(names)
    folders = {
        above for folder in {row.photo.parent for row in rows} for above in (folder / "_").resolve().parents
    }
    nearby = {folder / Path(name).name for folder in folders for name in wanted}
    photos: dict[str, set[str]] = {"train": set(), "val": set(), "test": set()}
    for manifest in nearby | {path.resolve() for path in {row.manifest for row in rows}}:
        if data_name(manifest) in wanted:
            with contextlib.suppress(ManifestError):  # one that is absent or unreadable trained nothing
                for split, listed in split_rows([manifest]).items():
                    photos[split] |= {os.path.realpath(row.photo) for row in listed}
    return photos


def overlap_notes(bundle: Bundle, rows: Sequence[Row]) -> list[str]:
    """A sentence for each reason why figures on `rows` may be too good."""
    manifest = bundle.manifest
    learned = training_splits(
        (name for each in manifest.training.values() for name in each.get("data", [])), rows
    )
    # `calibrate` records each manifest as "1. folder/file, photos".
    fitted_on = manifest.scores.get("calibration", {}).get("on", {})
    fitted = training_splits((re.sub(r"^\d+\. |, \w+$", "", name) for name in fitted_on), rows)
    paths = [os.path.realpath(row.photo) for row in rows]
    is_trained = np.array([path in learned["train"] for path in paths])
    tuned = learned["val"] | fitted["train"] | fitted["val"]
    is_tuned = np.array([path in tuned for path in paths]) & ~is_trained
    is_marked = np.array([row.split == "train" for row in rows]) & ~is_trained & ~is_tuned
    counts = {
        "trained this bundle, so the figures are too good. Score photos that it has not seen.": is_trained.sum(),
        "were used to choose or calibrate this bundle, so the figures may be too good.": is_tuned.sum(),
        "are marked train. If they trained this bundle, the figures are too good.": is_marked.sum(),
        "are copies of another, listed with other details. Each is counted.": len(rows)
        - len(_by_photo(rows)),
    }
    return [f"{count} of the {len(rows)} photos {note}" for note, count in counts.items() if count]


def _by_photo(rows: Sequence[Row]) -> list[list[Row]]:
    copies: dict[object, list[Row]] = {}
    for row in rows:
        try:
            key: object = hashlib.sha256(read_file(row.photo)).digest()
        except PhotoError:  # screening it reports the cause
            key = row.photo
        copies.setdefault(key, []).append(row)
    return list(copies.values())
