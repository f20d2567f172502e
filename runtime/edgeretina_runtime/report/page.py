"""Writes the report from `results.jsonl`, holding one row in memory at a time."""

from __future__ import annotations

import json
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

import jinja2

from ..atomic_write import atomic_write
from ..drawing.colours import COLOURS
from ..errors import UsageError
from ..measurements.catalogue import MEASUREMENTS, ZONES
from .entry import Entry, outcome_of
from .wording import OUTCOMES, percent

PHOTOS_PER_PART = 5000  # a browser holds a whole file in memory


@dataclass(frozen=True)
class Part:
    file: str
    lines: dict[str, Sequence[int]]  # by outcome, the indices of its lines


def write_report(out: Path) -> None:
    """Write `out/report.html` from `out/results.jsonl`. A large batch gets `report.part2.html` and on."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = percent
    environment.globals.update(OUTCOMES=OUTCOMES, COLOURS=COLOURS, MEASUREMENTS=MEASUREMENTS, ZONES=ZONES)
    with (out / "results.jsonl").open("rb") as file:
        results = _Results(file)
        parts = _split(results.lines)
        written = f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}"
        # The first part goes last, so that it never links to one that is not there yet.
        for part in reversed(parts):
            page = environment.get_template("page.html").generate(
                batch=out.resolve().name, written=written, results=results, parts=parts, part=part
            )
            _write(out / part.file, page)
    for number in count(len(parts) + 1):
        if not (outdated := out / _file_name(number)).exists():
            break
        outdated.unlink()


class _Results:
    """An open `results.jsonl`, with where each line starts and which lines have each outcome."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._starts = array("q", [0])
        self.lines: dict[str, Any] = {outcome: array("q") for outcome in OUTCOMES}
        for index, line in enumerate(file):
            try:
                self.lines[outcome_of(json.loads(line))].append(index)
            except (ValueError, KeyError, TypeError) as error:
                raise UsageError(
                    f"Line {index + 1} of {file.name} is not a result. Screen the photos into a new folder."
                ) from error
            self._starts.append(self._starts[-1] + len(line))
        self.total = len(self._starts) - 1

    def entries(self, part: Part) -> Iterator[Entry]:
        for indices in part.lines.values():
            for index in indices:
                self._file.seek(self._starts[index])
                yield Entry(index + 1, json.loads(self._file.readline()))


def _split(lines: dict[str, Sequence[int]]) -> list[Part]:
    parts, room = [Part(_file_name(1), {})], PHOTOS_PER_PART
    for outcome, indices in lines.items():
        taken = 0
        while taken < len(indices):
            if not room:
                parts.append(Part(_file_name(len(parts) + 1), {}))
                room = PHOTOS_PER_PART
            share = parts[-1].lines[outcome] = indices[taken : taken + room]
            taken, room = taken + len(share), room - len(share)
    return parts


def _file_name(part_number: int) -> str:
    return "report.html" if part_number == 1 else f"report.part{part_number}.html"


def _write(path: Path, chunks: Iterator[str]) -> None:
    # A file name that is not valid Unicode shows its odd bytes as escapes.
    with atomic_write(path) as draft, draft.open("w", encoding="utf-8", errors="backslashreplace") as file:
        file.writelines(chunks)
