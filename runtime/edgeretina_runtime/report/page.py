"""Writes the report: one page with the whole worklist, and the sheets in parts.

The newest part is inside the page, so a small batch is one file. Each earlier part is a script in `sheets/`,
which the page loads when it shows one of its sheets. A part is named after its contents, so only those that
have changed are written again.
"""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timezone
from functools import cache
from pathlib import Path

import jinja2

from ..atomic_write import atomic_write
from ..drawing.colours import COLOURS
from ..measurements.catalogue import MEASUREMENTS, ZONES
from .sheet import EYES, Sheet, WorklistLine
from .wording import OUTCOMES, STATUSES, percent, precise_percent, sentence, title

SHEETS_PER_PART = 250


def write_report(
    out: Path, lines: Sequence[WorklistLine], sheet_of: Callable[[str], Sheet], kind: str, is_measured: bool
) -> None:
    """Write `out/report.html`. `lines` come in the order of screening. `sheet_of` takes a line's ID."""

    def render(line: WorklistLine) -> str:
        return _environment().get_template("sheet.html").render(sheet=sheet_of(line.id), kind=kind)

    *earlier, newest = [
        lines[first : first + SHEETS_PER_PART] for first in range(0, len(lines) or 1, SHEETS_PER_PART)
    ]
    paths = [out / "sheets" / f"part-{_part_hash(part)}.js" for part in earlier]
    for path, part in zip(paths, earlier, strict=True):
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            _write(path, (f"addSheet({json.dumps(line.id)}, {json.dumps(render(line))});\n" for line in part))
    order = sorted(range(len(lines)), key=lambda index: lines[index].priority)
    page = (
        _environment()
        .get_template("page.html")
        .generate(
            batch=out.resolve().name,
            written=datetime.now(timezone.utc).isoformat(timespec="seconds"),
            kind=kind,
            is_measured=is_measured,
            counts=Counter(line.outcome for line in lines),
            urgent=sum(line.is_urgent for line in lines),
            limited=sum(line.is_limited for line in lines),
            patients=sum(line.is_patient for line in lines),
            worklist=",\n".join(f"[{index // SHEETS_PER_PART},{lines[index].data}]" for index in order),
            parts=[f"sheets/{path.name}" for path in paths],
            sheets=((line.id, render(line)) for line in sorted(newest, key=lambda line: line.priority)),
        )
    )
    _write(out / "report.html", page)
    # Format 1 split the page itself into parts.
    for outdated in {*out.glob("sheets/part-*.js"), *out.glob("report.part*.html")} - {*paths}:
        outdated.unlink()


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent=percent, precise_percent=precise_percent, title=title, sentence=sentence
    )
    environment.globals.update(
        OUTCOMES=OUTCOMES,
        STATUSES=STATUSES,
        COLOURS=COLOURS,
        MEASUREMENTS=MEASUREMENTS,
        ZONES=ZONES,
        EYES=EYES,
    )
    return environment


@cache
def _code_hash() -> str:
    """So that a new release writes every part again."""
    folder = Path(__file__).parent
    files = sorted([*folder.glob("*.py"), *folder.glob("templates/*")])
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _part_hash(part: Sequence[WorklistLine]) -> str:
    return hashlib.sha256((_code_hash() + "".join(line.version for line in part)).encode()).hexdigest()[:16]


def _write(path: Path, chunks: Iterable[str]) -> None:
    # A file name that is not valid Unicode shows its odd bytes as escapes.
    with atomic_write(path) as draft, draft.open("w", encoding="utf-8", errors="backslashreplace") as file:
        file.writelines(chunks)
