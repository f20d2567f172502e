"""What is made from `results.jsonl`: the tables, their dictionary, the summary and the report."""

from __future__ import annotations

import csv
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..atomic_write import atomic_write
from ..bundle.pipeline import Pipeline
from ..measurements.catalogue import REASONS
from ..report import write_report
from ..report.entry import outcome_of
from ..results.patient import judge_patient
from .columns import Column, output_columns, patient_columns, photo_columns
from .folder import DICTIONARY, PATIENTS, SUMMARY, TABLE
from .log import ResultLog
from .rows import Record

_FORMULA = re.compile(r"(?!-?\d+([.,]\d+)?\Z)\s*[=+\-@\t\r]")


@dataclass
class Summary:
    """Of every row in the folder."""

    outcomes: Counter[str] = field(default_factory=Counter)
    patients: Counter[str] = field(default_factory=Counter)
    quality_reasons: Counter[str] = field(default_factory=Counter)
    empty_cells: dict[str, Counter[str]] = field(default_factory=dict)  # by measurement, then by reason

    def count(self, row: Record) -> None:
        self.outcomes[outcome_of(row)] += 1
        self.quality_reasons.update(row.get("quality", {}).get("reasons", ()))
        for name, measured in row.get("measurements", {}).items():
            if measured["value"] is None:
                self.empty_cells.setdefault(name, Counter())[measured["reason"]] += 1


def publish(log: ResultLog, pipeline: Pipeline) -> Summary:
    log.tidy()
    summary, measured = Summary(), False
    diseases: dict[str, Any] = {}
    listed: dict[str, Any] = {}
    outputs: dict[Column, None] = {}
    patients: dict[tuple[str, ...], list[int]] = {}
    real_paths: dict[str, str] = {}
    for start, row in log.rows():
        summary.count(row)
        diseases |= row.get("diseases", {})
        listed |= row.get("manifest", {})
        outputs |= dict.fromkeys(output_columns(row))
        measured = measured or bool(row.get("measurements"))
        if paired_by := row.get("paired_by"):
            # Patient 1 of one manifest is not patient 1 of another.
            if paired_by not in real_paths:
                real_paths[paired_by] = os.path.realpath(paired_by)
            patients.setdefault((real_paths[paired_by], row["patient"], row["visit"]), []).append(start)

    def judged() -> Iterator[Record]:
        for starts in patients.values():
            patient = _judge(pipeline, [log.row_at(start) for start in starts])
            summary.patients[outcome_of(patient)] += 1
            yield patient

    tables = {TABLE: photo_columns(diseases, measured, listed, outputs), PATIENTS: patient_columns(diseases)}
    _write_table(log.out / TABLE, tables[TABLE], (row for _, row in log.rows()))
    _write_table(log.out / PATIENTS, tables[PATIENTS], judged())
    meanings = [[file, each.name, each.unit, each.meaning] for file in tables for each in tables[file]]
    meanings += [[TABLE, f"*_reason = {reason}", "", meaning] for reason, meaning in REASONS.items()]
    _write_csv(log.out / DICTIONARY, ["file", "column", "unit", "meaning"], meanings)
    with atomic_write(log.out / SUMMARY) as draft:
        record = {"photos": summary.outcomes.total(), **vars(summary)}
        draft.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
    write_report(log.out)
    return summary


def _judge(pipeline: Pipeline, rows: list[Record]) -> Record:
    judgement = judge_patient(pipeline, rows, [row["eye_stated"] for row in rows])
    diseases_sought = any("diseases" in (row["options"]["tasks"] or ["diseases"]) for row in rows)
    return {
        **{key: rows[0][key] for key in ("patient", "visit", "paired_by")},
        "outcome": judgement.outcome if diseases_sought else None,
        "photos": len(rows),
        "errors": sum("error" in row for row in rows),
        "diseases": {name: disease.to_dict() for name, disease in judgement.diseases.items()},
        **{eye: rows[index] for eye, index in judgement.deciding.items()},
    }


def _write_table(path: Path, columns: Sequence[Column], rows: Iterable[Record]) -> None:
    numbered = (row | {"number": number} for number, row in enumerate(rows, 1))
    lines = ([column.cell(row) for column in columns] for row in numbered)
    _write_csv(path, [column.name for column in columns], lines)


def _write_csv(path: Path, header: list[str], lines: Iterable[list[Any]]) -> None:
    # Without the byte-order mark, Excel garbles every script but Latin.
    options: dict[str, Any] = {"encoding": "utf-8-sig", "errors": "backslashreplace", "newline": ""}
    with atomic_write(path) as draft, draft.open("w", **options) as file:
        # Text is quoted, or a program that also splits at semicolons could find a formula after one.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(_as_cell, header))
        writer.writerows(map(_as_cell, line) for line in lines)


def _as_cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return (
        float(f"{value:.6g}") if isinstance(value, float) else int(value) if value in (True, False) else value
    )
