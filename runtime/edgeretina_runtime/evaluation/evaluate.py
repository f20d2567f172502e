"""Scoring a bundle against the labels in manifests. docs/evaluation.md defines each figure."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..datasets.labels import check_diagnoses, dr_grade, eye_labels, quality_label
from ..datasets.manifests import Row, read_manifest
from ..datasets.splits import split_rows
from ..errors import PhotoError, UsageError
from ..screening.screener import Screener
from .overlap import overlap_notes
from .scorecard import Scorecard, tasks_for


def evaluate(
    screener: Screener, manifests: Iterable[str | Path], split: str | None = None
) -> dict[str, dict[str, Any]]:
    """Each manifest's figures. By default its `test` rows are scored, or all rows if it names no splits."""
    classes = screener.bundle.manifest.labels["diseases"]
    listed = {str(manifest): _rows(manifest, split) for manifest in manifests}
    chosen = {name: _distinct(rows, classes) for name, rows in listed.items()}
    figures = {}
    for name, rows in chosen.items():
        notes = overlap_notes(screener.bundle, rows)
        if repeats := len(listed[name]) - len(rows):
            notes.append(f"{repeats} rows repeat an earlier row, and are left out.")
        card = Scorecard(screener.pipeline)
        for row in tqdm(rows, name, unit="photo", mininterval=2, delay=2, leave=False):
            try:
                card.add(row, *screener.trace(row.photo, tasks_for(row, screener.bundle.manifest)))
            except PhotoError as error:
                card.add_failure(row, error)
        figures[name] = ({"warnings": notes} if notes else {}) | card.figures()
    return figures


def _distinct(rows: Sequence[Row], classes: Sequence[str]) -> list[Row]:
    """Leaves out repeated rows. It reads the labels, so a bad one is reported before any screening."""
    check_diagnoses(rows, classes)
    first: dict[tuple[object, ...], Row] = {}
    for row in rows:
        labels = (eye_labels(row, classes).tobytes(), dr_grade(row), quality_label(row))
        pictures = (row.text(column) for column in ("av", "disc", "cup"))
        first.setdefault(
            (os.path.realpath(row.photo), row.patient, row.eye, row.visit, *labels, *pictures), row
        )
    return list(first.values())


def _rows(manifest: str | Path, split: str | None) -> list[Row]:
    rows = read_manifest(manifest)
    split = split or ("test" if any(row.split for row in rows) else "all")
    chosen = rows if split == "all" else split_rows([manifest])[split]
    if not chosen:
        raise UsageError(f"{manifest} has no {split} rows. Give --split train, val, test or all.")
    return chosen
