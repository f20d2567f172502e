"""Tables as public data sets publish them: a row for both eyes, and photos named with no folder or suffix."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from pathlib import Path

from ..errors import ManifestError
from ..photo import PHOTO_SUFFIXES

EYE_COLUMNS = ("left_fundus", "right_fundus")
_ODIR_COLUMNS = {"id": "patient", "patient_age": "age", "patient_sex": "sex"} | {
    letter: f"patient_{letter}" for letter in "ndgcahmo"
}


def each_eye(cells: dict[str, str]) -> Iterator[dict[str, str]]:
    """Splits a row of ODIR's spreadsheet into one for each eye. The N to O columns label the patient."""
    shared = {_ODIR_COLUMNS.get(name, name): text for name, text in cells.items()}
    for eye in ("left", "right"):
        if image := cells.get(f"{eye}_fundus"):
            yield shared | {
                "image": image,
                "eye": eye,
                "keywords": cells.get(f"{eye}_diagnostic_keywords", ""),
            }


def locate_photos(manifest: Path, names: Collection[str]) -> dict[str, Path]:
    """Finds photos that are listed without a folder or suffix, if none is a file beside the manifest.

    All must be in one folder, at most two levels down, so that no row takes another set's photo.
    """
    home = manifest.parent
    if any("/" in name or "\\" in name or (home / name).is_file() for name in names):
        return {}
    folders: dict[Path, dict[str, Path]] = {}
    for file in (file for pattern in ("*", "*/*", "*/*/*") for file in home.glob(pattern)):
        name = file.name if file.name in names else file.stem
        is_photo = name in names and file.suffix.lower() in PHOTO_SUFFIXES
        if is_photo and (other := folders.setdefault(file.parent, {}).setdefault(name, file)) != file:
            raise ManifestError(f"{manifest} lists {name}, which may be {other} or {file}. Give its suffix.")
    if len(folders) > 1:
        raise ManifestError(
            f"{manifest} names photos without their folder, and they may be those in "
            f"{' or '.join(map(str, sorted(folders)[:3]))}. Give their paths, or move it into that folder."
        )
    return next(iter(folders.values()), {})
