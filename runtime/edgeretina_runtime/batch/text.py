"""A batch and a row, in words for a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ..report.entry import Entry
from ..report.wording import OUTCOMES, amount, percent, title
from .folder import SUMMARY
from .rows import Record
from .run import Tally


def batch_lines(tally: Tally, out: Path) -> Iterator[str]:
    photos, summary, others = len(tally.inputs.items), tally.summary, tally.inputs.passed_over
    failed = len(tally.errors)
    screened = photos - tally.unchanged - failed
    yield f"Photos: {photos} ({screened} screened, {tally.unchanged} done before, {failed} failed)."
    if others:
        kinds = ", ".join(
            f"{count} {suffix or 'with no extension'}" for suffix, count in others.most_common(8)
        )
        yield f"Files skipped because they are not photos: {others.total()} ({kinds})."
    yield f"Outcomes in {out}: {_counts(summary.outcomes)}."
    if summary.patients:
        yield f"Patients: {_counts(summary.patients)}."
    if empty := sum(reasons.total() for reasons in summary.empty_cells.values()):
        yield f"Empty measurement cells: {empty}. {SUMMARY} counts them by reason."
    yield f"Open {out / 'report.html'}"


def row_line(row: Record) -> str:
    return row.get("error") or f"{row['source']}: {row['outcome'] or 'no outcome'}"


def row_lines(row: Record) -> Iterator[str]:
    entry = Entry(1, row)
    yield f"{entry.name}: {entry.outcome}. {row['explanation'] or OUTCOMES[entry.outcome].meaning}"
    for name, disease in row["diseases"].items():
        yield f"  {name:26}{percent(disease['probability']):>5}{'  flagged' * disease['flagged']}"
    for name in ("avr", "cup_to_disc_ratio"):
        measured = row["measurements"][name]
        yield f"  {title(name):26}{measured['reason'] or amount(measured['value'], measured['unit'])}"


def _counts(outcomes: Counter[str]) -> str:
    return ", ".join(f"{outcomes[name]} {name}" for name in OUTCOMES if outcomes[name])
