"""A result folder: the names in it, its format version, and who may write to it."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from ..atomic_write import atomic_write
from ..errors import UsageError

FORMAT_VERSION = 2
MARK = "edgeretina.json"
RESULTS = "results.jsonl"
SUPERSEDED = "superseded.jsonl"
SUPERSEDED_PICTURES = "superseded"
DAMAGED = "damaged-lines.txt"
TABLE = "results.csv"
PATIENTS = "patients.csv"
DICTIONARY = "dictionary.csv"
SUMMARY = "summary.json"
HEARTBEAT = "heartbeat.json"
BEST_FRAMES = "best-frames"
OWN_NAMES = frozenset(
    {MARK, RESULTS, SUPERSEDED, SUPERSEDED_PICTURES, DAMAGED, TABLE, PATIENTS, DICTIONARY, SUMMARY, HEARTBEAT}
    | {"report.html", "sheets", "previews", "masks", "overlays", "maps", "segments", BEST_FRAMES}
)


@contextlib.contextmanager
def claim(out: Path, kind: str) -> Iterator[int]:
    """Make `out` a result folder, or take up an earlier one, and keep other processes out meanwhile.

    `kind` is the kind of photo. Gives the folder's format version.
    """
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is a file. Give a folder for the results.")
    _check(out, kind)
    out.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(out / ".lock").acquire(blocking=False)
    except Timeout:
        raise UsageError(f"Another run is writing to {out}. Wait for it, or give another folder.") from None
    with held:
        if not (out / MARK).exists():
            write_mark(out, kind)
        yield _check(out, kind)


def write_mark(out: Path, kind: str) -> None:
    with atomic_write(out / MARK) as draft:
        draft.write_text(
            json.dumps({"format_version": FORMAT_VERSION, "kind": kind}) + "\n", encoding="utf-8"
        )


def check_kind(out: Path, found: str | None, wanted: str) -> None:
    """The kinds have different rules for clearing a patient, so one folder holds one kind."""
    if found not in (None, wanted):
        raise UsageError(f"{out} holds results for {found} photos. Give another folder for {wanted} photos.")


def _check(out: Path, kind: str) -> int:
    if not (out / MARK).exists():
        paths = [out / name for name in sorted(OWN_NAMES)]
        if taken := [path for path in paths if path.is_file() or any(path.glob("*"))]:
            raise UsageError(
                f"{taken[0]} is not EdgeRetina's, and results would go there. Give a new folder."
            )
        return FORMAT_VERSION
    try:
        mark = json.loads((out / MARK).read_bytes())
        is_newer = mark["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError):
        raise UsageError(f"{out / MARK} is damaged. Give a new folder.") from None
    if is_newer:
        raise UsageError(f"{out} has a newer format than this EdgeRetina reads. Upgrade EdgeRetina.")
    check_kind(out, mark.get("kind"), kind)
    return int(mark["format_version"])
