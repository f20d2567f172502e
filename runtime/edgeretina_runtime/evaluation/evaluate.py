"""Scoring a bundle against the labels in manifests. docs/evaluation.md defines each figure."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..datasets.manifests import Row, read_manifest
from ..datasets.splits import split_rows
from ..errors import PhotoError, UsageError
from ..screening.screener import Screener
from .scorecard import Scorecard, tasks_for


def evaluate(
    screener: Screener, manifests: Iterable[str | Path], split: str | None = None
) -> dict[str, dict[str, Any]]:
    """Each manifest's figures. By default its `test` rows are scored, or all rows if it names no splits."""
    chosen = {str(manifest): _rows(manifest, split) for manifest in manifests}
    figures = {}
    for name, rows in chosen.items():
        card = Scorecard(screener.pipeline)
        for row in tqdm(rows, name, unit="photo", mininterval=2, delay=2, leave=False):
            try:
                card.add(row, *screener.trace(row.photo, tasks_for(row, screener.bundle.manifest)))
            except PhotoError as error:
                card.add_failure(row, error)
        figures[name] = card.figures()
    return figures


def _rows(manifest: str | Path, split: str | None) -> list[Row]:
    rows = read_manifest(manifest)
    split = split or ("test" if any(row.split for row in rows) else "all")
    chosen = rows if split == "all" else split_rows([manifest])[split]
    if not chosen:
        raise UsageError(f"{manifest} has no {split} rows. Give --split train, val, test or all.")
    return chosen
