"""Bundles: a folder of graphs, and the manifest that says how to run them. docs/bundle.md has the format."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import tempfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from . import format1
from .errors import BundleError, UsageError

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
SEAL = "manifest.sha256"
SIGN_OFF = "sign-off.json"
DEFAULT_BUNDLE = Path(__file__).parent / "default_bundle"
_RESTORE = "Copy or export the bundle again."


@dataclass(frozen=True)
class Graph:
    name: str
    file: str
    stage: str  # "prepare", "network" or "interpret"
    inputs: list[str]
    outputs: list[str]
    only_if: str | None = None  # a tensor; the graph is skipped when it is 0


@dataclass(frozen=True)
class Manifest:
    kind: str
    precision: str
    working_size_px: int
    graphs: list[Graph]  # in running order
    tasks: dict[str, list[str]]  # the graphs that each task needs
    settings: dict[str, Any]  # float32 graph inputs: thresholds and calibration
    labels: dict[str, Any]  # the names of what the graphs number
    parity_budget: dict[str, float] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, Any] = field(default_factory=dict)

    @property
    def has_format1_graphs(self) -> bool:
        """Also after such a bundle was calibrated, and so saved in today's format."""
        return "format1" in self.labels["margins"]

    def graph(self, name: str) -> Graph:
        return next(graph for graph in self.graphs if graph.name == name)

    def check(self) -> None:
        """Raises a built-in error if a value has the wrong form, as after a change by hand."""
        names = {graph.name for graph in self.graphs}
        texts = [text for graph in self.graphs for text in (graph.name, *graph.inputs, graph.only_if or "")]
        lists = [value for key, value in self.labels.items() if key not in ("advice", "margins")]
        rules = {
            "working_size_px": isinstance(self.working_size_px, int) and self.working_size_px > 0,
            "graphs": all(isinstance(text, str) for text in texts),
            "tasks": self.tasks and all(needs and names.issuperset(needs) for needs in self.tasks.values()),
            "settings": all(np.isfinite(np.array(value, float)).all() for value in self.settings.values()),
            "labels": None in self.labels["eyes"] and all(isinstance(value, list) for value in lists),
            "parity_budget": all(0 <= limit <= 1 for limit in self.parity_budget.values()),
        }
        if broken := [key for key, holds in rules.items() if not holds]:
            raise ValueError(f"{broken[0]} has a value that cannot work")


@dataclass(frozen=True)
class Bundle:
    """A manifest and its files' contents, held in memory so that what was checked is what runs."""

    manifest: Manifest
    files: Mapping[str, bytes] = field(repr=False)
    sha256: str = ""  # of the manifest, which holds every other file's; empty until the bundle is saved
    folder: Path | None = None

    @classmethod
    def open(cls, folder: str | os.PathLike[str] | None = None) -> Bundle:
        """Read and check a bundle; by default, the one that ships with the package."""
        folder = DEFAULT_BUNDLE if folder is None else Path(folder)
        text = _read(folder, MANIFEST)
        try:
            record = json.loads(text)
            version = record.pop("format_version")
            if version > FORMAT_VERSION:
                raise BundleError(
                    f"{folder} has bundle format version {version}, newer than the {FORMAT_VERSION} "
                    "that this EdgeRetina reads. Upgrade EdgeRetina."
                )
            sha256 = _check(folder, MANIFEST, text, _read(folder, SEAL).decode().split()[0])
            hashes = record.pop("files")
            files = {name: _read(folder, name) for name in hashes}
            for name, content in files.items():
                _check(folder, name, content, hashes[name])
            if version == 1:
                format1.migrate(record, files)
            manifest = Manifest(**{**record, "graphs": [Graph(**graph) for graph in record["graphs"]]})
            manifest.check()
            unlisted = [graph.file for graph in manifest.graphs if graph.file not in files]
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise BundleError(f"{folder / MANIFEST} is damaged: {error!r}. {_RESTORE}") from error
        if unlisted:
            raise BundleError(f"{folder / MANIFEST} has no SHA-256 for {unlisted[0]}. {_RESTORE}")
        return cls(manifest, files, sha256, folder)

    def require_kind(self, kind: str) -> None:
        if self.manifest.kind != kind:
            command = "screen" if self.manifest.kind == "fundus" else self.manifest.kind
            raise UsageError(
                f"{self.folder} is a bundle for {self.manifest.kind} photos, which `edgeretina {command}` "
                f"runs. Give one for {kind} photos."
            )

    def save(self, folder: str | os.PathLike[str]) -> Bundle:
        """Write the bundle whole or not at all. An earlier bundle in `folder` is replaced."""
        folder = check_destination(folder)
        hashes = {name: hashlib.sha256(content).hexdigest() for name, content in sorted(self.files.items())}
        record = {"format_version": FORMAT_VERSION, **asdict(self.manifest), "files": hashes}
        text = json.dumps(record, indent=1, allow_nan=False).encode() + b"\n"
        seal = f"{hashlib.sha256(text).hexdigest()}  {MANIFEST}\n".encode()
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".bundle-") as scratch:
            draft = Path(scratch, "new")
            for name, content in {**self.files, MANIFEST: text, SEAL: seal}.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_bytes(content)
            if folder.exists():
                folder.rename(Path(scratch, "old"))
            draft.rename(folder)
        return Bundle.open(folder)


def weights_file(graph_file: str) -> str:
    """Where a graph over 2 GB keeps its weights."""
    return f"{graph_file}.data"


def check_destination(folder: str | os.PathLike[str]) -> Path:
    """Refuse a place where saving a bundle would destroy anything but an earlier bundle."""
    folder = Path(folder).resolve()
    found = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir()}
    # With no earlier bundle, every file there is someone else's.
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
        found -= {*json.loads((folder / MANIFEST).read_bytes())["files"], MANIFEST, SEAL}
    if found or folder.is_file():
        taken_by = min(found) if found else "a file"
        raise UsageError(f"{folder} holds {taken_by}, which is no part of a bundle. Give a new folder.")
    return folder


def _read(folder: Path, name: str) -> bytes:
    # The Windows reading of a path is the stricter: it knows both slashes and drive letters.
    if PureWindowsPath(name).anchor or ".." in PureWindowsPath(name).parts:
        raise BundleError(f"{folder / MANIFEST} names {name}, which is outside the bundle. {_RESTORE}")
    try:
        return (folder / name).read_bytes()
    except FileNotFoundError:
        fix = "Give a folder that `edgeretina export` wrote." if name == MANIFEST else _RESTORE
        raise BundleError(f"{folder / name} is missing. {fix}") from None
    except OSError as error:
        raise BundleError(f"{folder / name} cannot be read: {error.strerror}. {_RESTORE}") from error


def _check(folder: Path, name: str, content: bytes, expected: str) -> str:
    actual = hashlib.sha256(content).hexdigest()
    if actual != expected:
        raise BundleError(
            f"{folder / name} has changed since it was written: its SHA-256 does not match. {_RESTORE}"
        )
    return actual
