"""Finds photos that would flatter a figure: those listed twice, and those that the bundle was fitted to."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..bundle.folder import Bundle
from ..datasets.labels import eye_labels
from ..datasets.manifests import Row, read_manifest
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
            kept.append(copies[np.argmin(np.isnan(labels).sum(1))])
    if len(kept) < len(rows):
        message = (
            f"{len(rows) - len(kept)} rows are left out, because their photos are listed more than once."
        )
        if disputed:
            message += f" These give one photo opposite labels, so it is not used: {'; '.join(disputed[:5])}."
        warnings.warn(message, stacklevel=1)
    return kept


def learned_from(bundle: Bundle, networks: Iterable[str]) -> list[str]:
    """The `data_name` of each manifest that trained one of the networks."""
    return [
        name for network in networks for name in bundle.manifest.training.get(network, {}).get("data", [])
    ]


def rows_to_fit(manifest: str | Path, learned: Collection[str]) -> list[Row]:
    """The `val` rows of a manifest that has any or is among `learned`, else all but its `test` rows."""
    rows = read_manifest(manifest)
    has_part = data_name(manifest) in learned or any(row.split == "val" for row in rows)
    return split_rows([manifest])["val"] if has_part else [row for row in rows if row.split != "test"]


def find_manifests(names: Collection[str], rows: Sequence[Row]) -> set[Path]:
    """Seeks each "folder/file" in and above the working folder, and above the rows' manifests and photos."""
    own = {manifest.resolve() for manifest in {row.manifest for row in rows}}
    folders = {Path.cwd(), *own, *(folder.resolve() for folder in {row.photo.parent for row in rows})}
    folders |= {above for folder in folders for above in folder.parents}
    found = {path for folder in folders for name in names if _size(path := folder / name) > 0}
    return {path.resolve() for path in found | own if data_name(path) in names}


def photos_in(
    rows: Sequence[Row], manifests: Iterable[Path], choose: Callable[[Path], Sequence[Row]]
) -> NDArray[np.bool_]:
    """Whether each row's photo is, or is a copy of, one that `choose` takes from one of the manifests."""
    sizes = {_size(row.photo) for row in rows}
    listed: set[Path] = set()
    for manifest in manifests:
        with contextlib.suppress(ManifestError):  # one that cannot be read trained nothing
            listed |= {row.photo for row in choose(manifest) if _size(row.photo) in sizes}
    sizes, contents = set(map(_size, listed)), set(map(photo_key, listed))
    return np.array([_size(row.photo) in sizes and photo_key(row.photo) in contents for row in rows], bool)


def trained_on(rows: Sequence[Row], learned: Collection[str]) -> NDArray[np.bool_]:
    return photos_in(rows, find_manifests(learned, rows), lambda manifest: split_rows([manifest])["train"])


def overlap_notes(bundle: Bundle, rows: Sequence[Row]) -> list[str]:
    """A sentence for each reason why figures on `rows` may be too good."""
    learned = learned_from(bundle, bundle.manifest.training)
    # `calibrate` records each manifest as "1. folder/file, photos".
    fitted_on = bundle.manifest.scores.get("calibration", {}).get("on", {})
    fitted = [re.sub(r"^\d+\. |, \w+$", "", name) for name in fitted_on]
    is_trained = trained_on(rows, learned)
    tuning = find_manifests([*learned, *fitted], rows)
    is_tuned = photos_in(rows, tuning, lambda manifest: rows_to_fit(manifest, learned)) & ~is_trained
    is_marked = np.array([row.split == "train" for row in rows]) & ~is_trained & ~is_tuned
    copies = len(rows) - len(_by_photo(rows))
    counts = {
        "trained this bundle, so the figures are too good. Score other photos.": is_trained.sum(),
        "were used to choose or calibrate this bundle, so the figures may be too good.": is_tuned.sum(),
        "are marked train. If they trained this bundle, the figures are too good.": is_marked.sum(),
        "are copies of another, listed with other details. Each is counted.": copies,
    }
    return [f"{count} of the {len(rows)} photos {note}" for note, count in counts.items() if count]


def _by_photo(rows: Sequence[Row]) -> list[list[Row]]:
    copies: dict[str, list[Row]] = {}
    for row in rows:
        copies.setdefault(photo_key(row.photo), []).append(row)
    return list(copies.values())


def photo_key(photo: Path) -> str:
    """The file's hash, or its path if it cannot be read. Screening it then reports the cause."""
    try:
        return hashlib.sha256(read_file(photo)).hexdigest()
    except PhotoError:
        return os.path.realpath(photo)


def _size(file: Path) -> int:
    try:
        return file.stat().st_size
    except OSError:
        return -1
