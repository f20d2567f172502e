"""From the paths that a user gives to the list of photos."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from ..backends.interface import is_installed
from ..datasets.manifests import Row, read_manifest
from ..errors import UsageError
from ..photo import PHOTO_SUFFIXES
from .folder import MARK, OWN_NAMES

MANIFEST_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods"})
_URL = re.compile(
    r"(https?|rtsps?|rtmps?|rtp|srt|tcp|udp|ftp):[/\\]", re.IGNORECASE
)  # a Path keeps one slash


@dataclass(frozen=True, slots=True)
class Item:
    """A photo to screen."""

    source: str
    location: str  # where the file is, however its path was spelled
    listing: Row | None = None  # its row in a manifest
    manifest_location: str | None = None


@dataclass
class Inputs:
    items: list[Item] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)  # files that are not photos, by extension
    problems: list[str] = field(default_factory=list)  # paths that may hide photos


def find_inputs(paths: Iterable[Path], out: Path | None = None) -> Inputs:
    """Photos, folders and manifests. A photo that several of them name counts once, with its manifest row."""
    finder, real_folder = _Finder(out), cache(os.path.realpath)
    for path in sorted(paths, key=lambda path: not _is_manifest(path)):
        if _URL.match(str(path)) and not os.path.lexists(path):
            finder.inputs.problems.append(
                f"{path.parts[0]}// is a network address, and EdgeRetina uses no network. Give a file."
            )
        elif path.is_dir():
            finder.walk(path)
        elif _is_manifest(path):
            manifest_location = locate(path)
            for row in read_manifest(path):
                finder.add(Item(str(row.photo), locate(row.photo, real_folder), row, manifest_location))
        elif path.suffix.lower() in PHOTO_SUFFIXES or os.path.lexists(path):
            finder.add(Item(str(path), locate(path, real_folder)))
        else:
            finder.inputs.problems.append(f"{path} does not exist. Check the path.")
    return finder.inputs


def find_photos(paths: Iterable[Path]) -> list[Path]:
    """For commands that need every path to be good."""
    inputs = find_inputs(paths)
    if inputs.problems or not inputs.items:
        raise no_photos(inputs)
    return [Path(item.source) for item in inputs.items]


def locate(path: Path, real_folder: Callable[[Path], str] = os.path.realpath) -> str:
    """One spelling for all the paths to a file. A link to a file is a file of its own."""
    return os.path.normcase(f"{real_folder(path.parent)}/{path.name}")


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
        self._items: dict[str, list[Item]] = {}  # by location
        self._walked: set[str] = set()

    def add(self, item: Item) -> None:
        earlier = self._items.setdefault(item.location, [])
        # Manifests may give one file for two eyes or two patients, and each of those needs its row.
        if not earlier or (item.listing and _listing(item) not in map(_listing, earlier)):
            self.inputs.items.append(item)
            earlier.append(item)

    def walk(self, root: Path) -> None:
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
            # Plain strings, because watch mode lists the whole folder again and again.
            prefix = str(Path(folder, "_"))[:-1]
            for name in files:
                suffix = name[name.rfind(".") :].lower() if "." in name else ""
                if suffix in PHOTO_SUFFIXES or _is_bare_dicom(Path(folder, name)):
                    self.add(Item(prefix + name, os.path.normcase(f"{real}/{name}")))
                else:
                    self.inputs.passed_over[suffix] += 1


def _listing(item: Item) -> object:
    """Two manifests have two sets of patients, even where their cells are alike."""
    return item.listing and (item.listing.cells, item.listing.patient and item.manifest_location)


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
