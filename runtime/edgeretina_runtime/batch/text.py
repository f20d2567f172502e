"""Formats a batch's summary, and one photo's result, as text for a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ..report.photo import PhotoView
from ..report.wording import OUTCOMES, amount, is_urgent, percent, title
from .folder import SUMMARY
from .rows import Record
from .run import BatchResult


def batch_lines(result: BatchResult, out: Path) -> Iterator[str]:
    summary, others = result.summary, result.inputs.passed_over
    done = f"{result.screened} screened, {result.unchanged} done before, {len(result.errors)} failed"
    yield f"Photos: {len(result.inputs.items)} ({done})."
    if others:
        kinds = ", ".join(
            f"{count} {suffix or 'with no extension'}" for suffix, count in others.most_common(8)
        )
        yield f"Files skipped because they are not photos: {others.total()} ({kinds})."
    yield f"Outcomes in {out}: {_counts(summary.outcomes)}."
    if summary.patients:
        yield f"Patients: {_counts(summary.patients)}."
    if summary.urgent:
        yield f"Urgent referrals: {summary.urgent}."
    for diseases, count in summary.limited_to.items():
        yield f"Photos whose no_finding is limited to {diseases}: {count}."
    if result.kept_referrals:
        yield (
            f"Earlier referrals that stay, though this run did not find them: {result.kept_referrals}. "
            "For this run's outcomes alone, give a new folder."
        )
    yield from result.moved_referrals
    if empty := sum(reasons.total() for reasons in summary.empty_cells.values()):
        yield f"Empty measurement cells: {empty}. {SUMMARY} counts them by reason."
    yield f"Open {out / 'report.html'}"


def row_line(row: Record) -> str:
    limit = PhotoView(row).limit
    outcome = (row.get("outcome") or "no outcome") + (f" (limited to {', '.join(limit)})" if limit else "")
    return row.get("error") or f"{row['source']}: {outcome}{' (urgent)' * is_urgent(row)}"


def row_lines(row: Record) -> Iterator[str]:
    photo = PhotoView(row)
    yield f"{photo.name}: {photo.outcome}. {row['explanation'] or OUTCOMES[photo.outcome].meaning}"
    for name, disease in row["diseases"].items():
        yield f"  {name:26}{percent(disease['probability']):>5}{'  flagged' * disease['flagged']}"
    for name in ("avr", "cup_to_disc_ratio"):
        measured = row["measurements"][name]
        yield f"  {title(name):26}{measured['reason'] or amount(measured['value'], measured['unit'])}"


def _counts(outcomes: Counter[str]) -> str:
    return ", ".join(f"{outcomes[name]} {name}" for name in OUTCOMES if outcomes[name])
