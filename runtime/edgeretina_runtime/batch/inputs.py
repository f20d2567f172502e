"""From the paths that a user gives to the list of photos."""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ..backends.interface import is_installed
from ..datasets.manifests import Row, read_manifest
from ..errors import UsageError
from ..photo import PHOTO_SUFFIXES
from .folder import MARK, OWN_NAMES

MANIFEST_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods"})


@dataclass(frozen=True, slots=True)
class Item:
    """A photo to screen."""

    source: str
    photo_id: str  # from where the file is, however its path was spelled
    listing: Row | None = None  # its row in a manifest


@dataclass
class Inputs:
    items: list[Item] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)  # files that are not photos, by extension
    problems: list[str] = field(default_factory=list)  # paths that may hide photos


def find_inputs(paths: Iterable[Path], out: Path | None = None) -> Inputs:
    """Photos, folders and manifests. A photo that several of them name counts once, with its manifest row."""
    finder = _Finder(out)
    for path in sorted(paths, key=lambda path: not _is_manifest(path)):
        if path.is_dir():
            finder.walk(path)
        elif _is_manifest(path):
            for row in read_manifest(path):
                finder.add(row.photo, row)
        elif path.suffix.lower() in PHOTO_SUFFIXES or os.path.lexists(path):
            finder.add(path)
        else:
            finder.inputs.problems.append(f"{path} does not exist. Check the path.")
    return finder.inputs


def find_photos(paths: Iterable[Path]) -> list[Path]:
    """For commands that need every path to be good."""
    inputs = find_inputs(paths)
    if inputs.problems or not inputs.items:
        raise no_photos(inputs)
    return [Path(item.source) for item in inputs.items]


def no_photos(inputs: Inputs) -> UsageError:
    return UsageError(
        " ".join(inputs.problems)
        or f"No photo was found, among {inputs.passed_over.total()} other files. "
        "Give photos, folders that hold some, or a manifest."
    )


class _Finder:
    def __init__(self, out: Path | None) -> None:
        self.inputs = Inputs()
        self._out = out and os.path.realpath(out)
        self._listings: dict[str, list[Row | None]] = {}
        self._walked: set[str] = set()
        self._real_folders: dict[Path, str] = {}

    def add(self, path: Path, listing: Row | None = None) -> None:
        if path.parent not in self._real_folders:
            self._real_folders[path.parent] = os.path.realpath(path.parent)
        place = os.path.normcase(f"{self._real_folders[path.parent]}/{path.name}")
        photo_id = hashlib.sha256(os.fsencode(place)).hexdigest()[:16]
        earlier = self._listings.setdefault(photo_id, [])
        # A manifest may give one file for two eyes or two patients, and each of those needs its row.
        if not earlier or (listing and not any(row and row.cells == listing.cells for row in earlier)):
            repeat = f"-{len(earlier) + 1}" if earlier else ""
            self.inputs.items.append(Item(str(path), photo_id + repeat, listing))
            earlier.append(listing)

    def walk(self, root: Path) -> None:
        for path in self._files(root):
            if path.suffix.lower() in PHOTO_SUFFIXES or _is_bare_dicom(path):
                self.add(path)
            else:
                self.inputs.passed_over[path.suffix.lower()] += 1

    def _files(self, root: Path) -> Iterator[Path]:
        def note(error: OSError) -> None:
            self.inputs.problems.append(
                f"{error.filename} cannot be listed ({error.strerror}). Check its permissions."
            )

        for folder, folders, files in os.walk(root, onerror=note, followlinks=True):
            real = os.path.realpath(folder)
            if real in self._walked or (real == self._out and folder != str(root)):
                folders.clear()
                continue
            self._walked.add(real)
            ours = OWN_NAMES if MARK in files else ()
            folders[:], files = (
                sorted(name for name in names if not name.startswith(".") and name not in ours)
                for names in (folders, files)
            )
            yield from (Path(folder, name) for name in files)


def _is_manifest(path: Path) -> bool:
    return path.suffix.lower() in MANIFEST_SUFFIXES


def _is_bare_dicom(path: Path) -> bool:
    """Archives name their files IM0001, or by a UID."""
    if path.suffix.strip(".0123456789") or path.name == "DICOMDIR" or not is_installed("pydicom"):
        return False
    from pydicom.misc import is_dicom

    try:
        return path.is_file() and is_dicom(path)
    except OSError:
        return True  # so that it gets a row, which says why it cannot be read
