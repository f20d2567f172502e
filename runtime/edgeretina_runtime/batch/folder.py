"""A result folder: the names in it, its format version, and who may write to it."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from ..atomic_write import atomic_write
from ..errors import UsageError

FORMAT_VERSION = 1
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
OWN_NAMES = frozenset(
    {MARK, RESULTS, SUPERSEDED, SUPERSEDED_PICTURES, DAMAGED, TABLE, PATIENTS, DICTIONARY, SUMMARY, HEARTBEAT}
    | {"report.html", "masks", "overlays", "maps", "segments"}
)


@contextlib.contextmanager
def claim(out: Path) -> Iterator[None]:
    """Make `out` a result folder, or take up an earlier one, and keep other processes out meanwhile."""
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is a file. Give a folder for the results.")
    _check(out)
    out.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(out / ".lock").acquire(blocking=False)
    except Timeout:
        raise UsageError(f"Another run is writing to {out}. Wait for it, or give another folder.") from None
    with held:
        if not (out / MARK).exists():
            with atomic_write(out / MARK) as draft:
                draft.write_text(json.dumps({"format_version": FORMAT_VERSION}) + "\n", encoding="utf-8")
        yield


def _check(out: Path) -> None:
    if not (out / MARK).exists():
        paths = [out / name for name in sorted(OWN_NAMES)]
        if taken := [path for path in paths if path.is_file() or any(path.glob("*"))]:
            raise UsageError(
                f"{taken[0]} is not EdgeRetina's, and results would go there. Give a new folder."
            )
        return
    try:
        is_newer = json.loads((out / MARK).read_bytes())["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError):
        raise UsageError(f"{out / MARK} is damaged. Give a new folder.") from None
    if is_newer:
        raise UsageError(f"{out} has a newer format than this EdgeRetina reads. Upgrade EdgeRetina.")
