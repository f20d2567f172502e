"""Result folders of format 1, brought up to today's format when a run first opens them.

Their rows have paths only as they were typed, from a working folder that was not recorded. So each row's
working folder is sought among the likely ones. A row that fits none counts as a photo that has moved.
"""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from ..atomic_write import atomic_write
from ..datasets.manifests import read_manifest
from ..errors import ManifestError
from .folder import RESULTS
from .identity import DICOM, new_id
from .inputs import locate
from .log import DAMAGE
from .rows import Record, photo_sha256


def photo_kind(out: Path) -> str | None:
    """Format 1 did not record it. Only a retina shows its side, and a cleared retina always does."""
    with contextlib.suppress(FileNotFoundError), (out / RESULTS).open("rb") as file:
        kind = None
        for text in file:
            with contextlib.suppress(*DAMAGE):
                row = json.loads(text)
                if any(row.get(key) for key in ("eye_seen", "vessels", "disc", "fovea")):
                    return "fundus"
                kind = "conjunctiva" if row.get("outcome") == "no_finding" else kind
        return kind
    return None


def migrate(out: Path, paths: Iterable[Path]) -> None:
    """Add the fields that format 1 lacks. `paths` are this run's, which hint at where the files are."""
    if not (out / RESULTS).exists():
        return
    near = [each for path in (out, *paths) for each in (path.resolve(), *path.resolve().parents)]
    migration = _Migration(out, [each for each in dict.fromkeys([Path.cwd(), *near]) if each.is_dir()])
    with atomic_write(out / RESULTS) as draft, draft.open("wb") as new, (out / RESULTS).open("rb") as old:
        for text in old:
            with contextlib.suppress(*DAMAGE):  # the log sets such a line aside
                row = json.loads(text)
                text = text if "location" in row else json.dumps(migration.upgrade(row)).encode() + b"\n"
            new.write(text)


class _Migration:
    def __init__(self, out: Path, working_folders: list[Path]) -> None:
        self.out, self.working_folders = os.path.realpath(out), working_folders
        self.listed_cells = cache(_listed_cells)
        self.real_folder = cache(os.path.realpath)
        self.results: dict[str, str] = {}  # by `photo_id`, the hash of the photo that has a result

    def upgrade(self, row: Record) -> Record:
        base = self._working_folder(row)
        row["location"] = base and self._locate(base / row["source"])
        row["folder_location"] = self.out
        if "manifest" in row:
            typed = row.get("paired_by", DICOM)
            is_found = typed != DICOM and (base or Path(typed).is_absolute())
            row["manifest_location"] = locate((base or Path()) / typed) if is_found else None
            row["manifest_id"] = new_id(row["manifest_location"] or typed)
        # After a kill, one ID may stand for two photos, of which the earlier must not be lost.
        if self.results.get(row["photo_id"], row["photo_sha256"]) != row["photo_sha256"]:
            row["photo_id"] += f"-{(row['photo_sha256'] or 'error')[:8]}"
        if "error" not in row:
            self.results[row["photo_id"]] = row["photo_sha256"]
            was_sought = "diseases" in (row["options"]["tasks"] or ["diseases"])
            row.setdefault("limited_to", row["options"]["refer"] if was_sought else None)
            row.setdefault("explanation", None)
        return row

    def _working_folder(self, row: Record) -> Path | None:
        source, typed = Path(row["source"]), row.get("paired_by", DICOM)
        if source.is_absolute() and (typed == DICOM or Path(typed).is_absolute()):
            return Path.cwd()
        for base in self.working_folders:
            # The ID was a hash of where the file was. An absolute path fits any base, so seek its manifest.
            fits = new_id(self._locate(base / source)) == row["photo_id"].partition("-")[0]
            if fits and (not source.is_absolute() or (base / typed).exists()):
                return base
        # The files have moved since.
        for base in self.working_folders:
            if (base / source).exists():
                if photo_sha256(str(base / source)) == row["photo_sha256"]:
                    return base
            elif typed != DICOM and json.dumps(row["manifest"]) in self.listed_cells(base / typed):
                return base
        return None

    def _locate(self, path: Path) -> str:
        return locate(path, self.real_folder)


def _listed_cells(manifest: Path) -> set[str]:
    try:
        return {json.dumps(row.original) for row in read_manifest(manifest)}
    except ManifestError:
        return set()
