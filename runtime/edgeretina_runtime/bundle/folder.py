"""A bundle's folder: reading it with every hash checked, and writing it atomically."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import tempfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path, PureWindowsPath

from ..backends.interface import MANIFEST, SEAL, Graph
from ..errors import BundleError, UsageError
from . import format1
from .manifest import BundleManifest

FORMAT_VERSION = 2
SIGN_OFF = "sign-off.json"
DEFAULT_BUNDLE = Path(__file__).parents[1] / "default_bundle"
_RESTORE = "Copy or export the bundle again."


@dataclass(frozen=True)
class Bundle:
    """A manifest and its files' contents, held in memory so that what was checked is what runs."""

    manifest: BundleManifest
    files: Mapping[str, bytes] = field(repr=False)
    sha256: str = ""  # the manifest's hash, which covers every other file; empty until the bundle is saved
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
            manifest = BundleManifest.from_record(record)
            unlisted = [graph.file for graph in manifest.graphs if graph.file not in files]
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise BundleError(f"{folder / MANIFEST} is damaged: {error!r}. {_RESTORE}") from error
        if unlisted:
            raise BundleError(f"{folder / MANIFEST} has no SHA-256 for {unlisted[0]}. {_RESTORE}")
        return cls(manifest, files, sha256, folder)

    @property
    def graphs(self) -> list[Graph]:
        return self.manifest.graphs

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


def check_destination(folder: str | os.PathLike[str]) -> Path:
    """Refuse a place where saving a bundle would destroy anything but an earlier bundle."""
    folder = Path(folder).resolve()
    found = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir()}
    # Only the files that an earlier bundle's manifest lists may be replaced.
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
        found -= {*json.loads((folder / MANIFEST).read_bytes())["files"], MANIFEST, SEAL}
    if found or folder.is_file():
        taken_by = min(found) if found else "a file"
        raise UsageError(f"{folder} holds {taken_by}, which is no part of a bundle. Give a new folder.")
    return folder


def _read(folder: Path, name: str) -> bytes:
    # Parsed as a Windows path, which is the stricter check: it knows both slashes, and drive letters.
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
