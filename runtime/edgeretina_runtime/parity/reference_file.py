"""A reference file: a ZIP of photos and the answers recorded for them, to be carried to a device."""

from __future__ import annotations

import contextlib
import json
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from ..errors import EdgeRetinaError, UsageError
from .answers import Answers
from .replay import Recording

FORMAT_VERSION = 2
INDEX = "reference.json"
NAME_IN_FOLDER = "reference.zip"


class ReferenceFileError(EdgeRetinaError):
    """A reference file is missing, damaged or too new."""


@dataclass(frozen=True)
class ReferenceFile:
    path: Path
    recording: Recording
    sources: list[str]

    @classmethod
    def open(cls, path: str | Path) -> ReferenceFile:
        path = _file_at(path)
        with _reading(path) as archive:
            index = json.loads(archive.read(INDEX))
            if index["format_version"] > FORMAT_VERSION:
                raise ReferenceFileError(
                    f"{path} has reference format version {index['format_version']}, newer than the "
                    f"{FORMAT_VERSION} that this EdgeRetina reads. Upgrade EdgeRetina."
                )
            return cls(path, Recording(**index["recording"]), index["sources"])

    def cases(self) -> Iterator[tuple[Answers, bytes]]:
        """One at a time, each photo's answers and its file."""
        with _reading(self.path) as archive:
            for number in range(len(self.sources)):
                answers = Answers.from_bytes(archive.read(f"answers/{number}.json"))
                yield answers, archive.read(f"photos/{number}")

    def photo(self, source: str) -> bytes:
        with _reading(self.path) as archive:
            return archive.read(f"photos/{self.sources.index(source)}")


def save_reference(
    path: str | Path, recording: Recording, cases: Iterable[tuple[Answers, bytes]]
) -> ReferenceFile:
    """Writes a reference file atomically. An earlier reference at `path` is replaced, and nothing else is."""
    path = _file_at(path)
    if path.exists():
        try:
            ReferenceFile.open(path)
        except ReferenceFileError:
            raise UsageError(f"{path} is not a reference that can be replaced. Give a new name.") from None
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".reference-") as scratch:
        draft, sources = Path(scratch, "new"), list[str]()
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
            for number, (answers, photo) in enumerate(cases):
                # The file itself and not its pixels, so that the device's decoder is checked too.
                archive.writestr(f"photos/{number}", photo, zipfile.ZIP_STORED)
                archive.writestr(f"answers/{number}.json", answers.to_bytes())
                sources.append(answers.source)
            index = {"format_version": FORMAT_VERSION, "recording": asdict(recording), "sources": sources}
            archive.writestr(INDEX, json.dumps(index, indent=1))
        if not sources:
            raise ReferenceFileError(f"No photo could be recorded, so {path} was not written.")
        draft.replace(path)
    return ReferenceFile(path, recording, sources)


def _file_at(path: str | Path) -> Path:
    return Path(path, NAME_IN_FOLDER) if Path(path).is_dir() else Path(path)


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except FileNotFoundError:
        raise ReferenceFileError(f"{path} is missing. Give a file that `edgeretina record` wrote.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, TypeError, LookupError) as error:
        raise ReferenceFileError(
            f"{path} is damaged, or is not a reference: {error}. Copy it again from where "
            "`edgeretina record` wrote it."
        ) from error
