"""`results.jsonl`. Rows are only ever appended, so a kill at any moment costs at most a half-written line.

Of two lines with one `photo_id`, the later holds.
"""

from __future__ import annotations

import contextlib
import json
import os
import zlib
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from ..atomic_write import atomic_write
from ..report.wording import OUTCOMES, outcome_of
from .folder import DAMAGED, OWN_NAMES, RESULTS, SUPERSEDED, SUPERSEDED_PICTURES
from .identity import Identity
from .rows import Record

DAMAGE = (ValueError, KeyError, TypeError, AttributeError)  # what a line that is not a row raises


@dataclass(frozen=True, slots=True)
class Line:
    identity: Identity
    start: int  # in the file
    checksum: int


class ResultLog:
    """Holds only each row's identity and where it starts, so memory hardly grows with the batch."""

    def __init__(self, out: Path) -> None:
        self.out = out
        self.path = out / RESULTS
        self.path.touch()
        self.lines: dict[str, Line] = {}  # by `photo_id`, in the order in which the photos first came
        self._replaced: list[Line] = []
        self._has_damage = False
        self._index()

    def identities(self) -> list[Identity]:
        return [line.identity for line in self.lines.values()]

    def read(self, photo_id: str) -> Record:
        return json.loads(self._text(self.lines[photo_id]))

    def append(self, row: Record) -> None:
        text = json.dumps(row, allow_nan=False).encode() + b"\n"
        self._note(row, text, _append(self.path, text))

    def compact(self) -> None:
        """Leave one line for each photo. Each step can be cut short and done again.

        This replaces the file, so watch mode, whose readers follow it, never calls it.
        """
        if not (self._replaced or self._has_damage):
            return
        leaving: dict[tuple[str, str], Line] = {}
        for line in self._replaced:
            row, holder = json.loads(self._text(line)), self.lines.get(line.identity.photo_id)
            current = json.loads(self._text(holder)) if holder else {}
            # A row that was only moved or unlisted is still the same screening.
            if row["screened_at"] != current.get("screened_at"):
                leaving.setdefault((row["photo_id"], row["screened_at"]), line)
                self._move_pictures(row, current)
        _add_missing(self.out / SUPERSEDED, [self._text(line) for line in leaving.values()])
        lines = {}
        with atomic_write(self.path) as draft, draft.open("wb") as file:
            for photo_id, line in self.lines.items():
                lines[photo_id] = replace(line, start=file.tell())
                file.write(self._text(line))
        self.lines, self._replaced, self._has_damage = lines, [], False

    def _text(self, line: Line) -> bytes:
        with self.path.open("rb") as file:
            file.seek(line.start)
            return file.readline()

    def _index(self) -> None:
        damaged, start, whole = [], 0, 0
        with self.path.open("rb") as file:
            for text in file:
                try:
                    if not text.endswith(b"\n"):
                        raise ValueError("the line was cut short")
                    whole = start + len(text)
                    self._note(json.loads(text), text, start)
                except DAMAGE:
                    damaged.append(text.removesuffix(b"\n") + b"\n")
                start += len(text)
        _add_missing(self.out / DAMAGED, damaged)
        self._has_damage = bool(damaged)
        if whole != start:
            os.truncate(self.path, whole)

    def _note(self, row: Record, text: bytes, start: int) -> None:
        line = Line(Identity.of(row), start, zlib.crc32(text))
        if outcome_of(row) not in OUTCOMES:
            raise ValueError("the outcome is unknown")
        if earlier := self.lines.get(row["photo_id"]):
            self._replaced.append(earlier)
        self.lines[row["photo_id"]] = line
        if line.identity.is_error and line.identity.is_unlisted:  # nothing is left to say of it
            self._replaced.append(self.lines.pop(row["photo_id"]))

    def _move_pictures(self, row: Record, current: Record) -> None:
        for file in set(row.get("files", {}).values()) - set(current.get("files", {}).values()):
            folder, name = PurePosixPath(file).parent.name, Path(file).name
            if folder in OWN_NAMES:
                (self.out / SUPERSEDED_PICTURES / folder).mkdir(parents=True, exist_ok=True)
                with contextlib.suppress(FileNotFoundError):
                    (self.out / folder / name).replace(self.out / SUPERSEDED_PICTURES / folder / name)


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
