"""`results.jsonl`. Rows are only ever appended, so a kill at any moment costs at most a half-written line."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..atomic_write import atomic_write
from .folder import DAMAGED, OWN_NAMES, RESULTS, SUPERSEDED, SUPERSEDED_PICTURES
from .rows import Record, fingerprint, photo_sha256


@dataclass(frozen=True, slots=True)
class _Line:
    start: int
    fingerprint: str
    photo_sha256: str | None
    failed: bool


class ResultLog:
    """Holds only where each photo's row starts, so memory hardly grows with the batch."""

    def __init__(self, out: Path) -> None:
        self.out = out
        self.path = out / RESULTS
        self.path.touch()
        self._index()
        self.tidy()

    def is_done(self, heading: Record) -> bool:
        """Whether the photo, as it is now, has a result and its pictures. An error is always tried again."""
        if heading["photo_id"] not in self._by_id and _name(heading) not in self._by_name:
            return False
        wanted = heading | {"photo_sha256": photo_sha256(heading["source"])}
        line = self._line_of(wanted)
        if not line or line.failed or line.fingerprint != fingerprint(wanted):
            return False
        return all((self.out / file).exists() for file in self.row_at(line.start).get("files", {}).values())

    def add(self, row: Record) -> None:
        line = self._line_of(row)
        is_repeat = line and line.failed and line.fingerprint == fingerprint(row)
        if line and is_repeat and self.row_at(line.start)["error"] == row.get("error"):
            return
        self._note(row, _append(self.path, json.dumps(row, allow_nan=False).encode() + b"\n"))

    def rows(self) -> Iterator[tuple[int, Record]]:
        """Each row with its start. Call `tidy` first."""
        return ((start, json.loads(text)) for start, text in self._texts())

    def row_at(self, start: int) -> Record:
        with self.path.open("rb") as file:
            file.seek(start)
            return json.loads(file.readline())

    def tidy(self) -> None:
        """Move out the rows that later ones replace. Each step can be cut short and done again."""
        if not (self._replaced or self._damaged or self._ends_midline):
            return
        leaving = [(start, text) for start, text in self._texts() if start in self._replaced]
        _add_missing(self.out / SUPERSEDED, [text for _, text in leaving])
        _add_missing(self.out / DAMAGED, [text for start, text in self._texts() if start in self._damaged])
        for start, text in leaving:
            self._move_pictures(json.loads(text), start)
        with atomic_write(self.path) as draft, draft.open("wb") as file:
            gone = self._replaced.keys() | self._damaged
            file.writelines(text for start, text in self._texts() if start not in gone)
        self._index()

    def _index(self) -> None:
        self._by_id: dict[str, _Line] = {}
        self._by_name: dict[str, _Line] = {}
        self._replaced: dict[int, int] = {}  # a row's start, and that of the row that replaces it
        self._damaged: set[int] = set()
        end = 0
        for start, text in self._texts():
            end = start + len(text)
            try:
                self._note(json.loads(text), start)
            except (ValueError, KeyError, TypeError, AttributeError):
                self._damaged.add(start)
        self._ends_midline = end != self.path.stat().st_size

    def _texts(self) -> Iterator[tuple[int, bytes]]:
        start = 0
        with self.path.open("rb") as file:
            for text in file:
                yield start, text if text.endswith(b"\n") else text + b"\n"
                start += len(text)

    def _line_of(self, row: Record) -> _Line | None:
        """By the file's place; or, once the folders have moved, by its path as it was typed and its bytes."""
        named = self._by_name.get(_name(row))
        moved = named if named and named.photo_sha256 == row["photo_sha256"] else None
        lines = (self._by_id.get(row["photo_id"]), moved)
        return next((line for line in lines if line and line.start not in self._replaced), None)

    def _note(self, row: Record, start: int) -> None:
        line = _Line(start, fingerprint(row), row["photo_sha256"], "error" in row)
        if earlier := self._line_of(row):
            self._replaced[earlier.start] = start
        self._by_id[row["photo_id"]] = self._by_name[_name(row)] = line

    def _move_pictures(self, row: Record, start: int) -> None:
        while start in self._replaced:
            start = self._replaced[start]
        for file in set(row.get("files", {}).values()) - set(self.row_at(start).get("files", {}).values()):
            folder, name = PurePosixPath(file).parent.name, Path(file).name
            if folder in OWN_NAMES:
                (self.out / SUPERSEDED_PICTURES / folder).mkdir(parents=True, exist_ok=True)
                with contextlib.suppress(FileNotFoundError):
                    (self.out / folder / name).replace(self.out / SUPERSEDED_PICTURES / folder / name)


def _name(row: Record) -> str:
    repeat = row["photo_id"].partition("-")[2]
    return f"{row['source']}\0{repeat}" if repeat else row["source"]


def _append(path: Path, content: bytes) -> int:
    """Gives where `content` starts. On a full disk, none of it stays."""
    start = path.stat().st_size
    try:
        with path.open("ab") as file:
            file.write(content)
    except BaseException:
        os.truncate(path, start)
        raise
    return start


def _add_missing(path: Path, texts: list[bytes]) -> None:
    if not texts:
        return
    path.touch()
    missing, whole = dict.fromkeys(texts), 0
    with path.open("rb+") as file:
        for text in file:
            missing.pop(text, None)
            whole += len(text) * text.endswith(b"\n")
        file.seek(whole)
        file.truncate()
        file.writelines(missing)
        file.flush()
        os.fsync(file.fileno())
