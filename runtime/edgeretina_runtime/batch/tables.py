"""What is made from `results.jsonl`: the tables, their dictionary, the summary and the report."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from ..atomic_write import atomic_write
from ..bundle.pipeline import Pipeline
from ..measurements.catalogue import REASONS
from ..report import Sheet, WorklistLine, write_report
from ..report.wording import outcome_of
from .columns import Column, output_columns, patient_columns, photo_columns
from .csv_file import NumberedCsv, write_csv
from .folder import DICTIONARY, PATIENTS, SUMMARY, TABLE
from .identity import short_hash
from .log import ResultLog
from .patients import patient_record
from .rows import Record

_Version: TypeAlias = tuple[str, int]  # a row's `photo_id`, and its line's checksum
_Visit: TypeAlias = tuple[_Version, ...]


@dataclass
class Summary:
    """Of every row in the folder."""

    outcomes: Counter[str] = field(default_factory=Counter)
    patients: Counter[str] = field(default_factory=Counter)
    urgent: int = 0  # of the referrals: patients' visits, and photos with no patient
    limited_to: Counter[str] = field(default_factory=Counter)  # cleared photos, by the diseases looked for
    quality_reasons: Counter[str] = field(default_factory=Counter)
    empty_cells: dict[str, Counter[str]] = field(default_factory=dict)  # by measurement, then by reason


class _Outline(NamedTuple):
    """The parts of a row that the summary counts, or that add columns. Equal ones are stored once."""

    outcome: str
    limited_to: str
    quality_reasons: tuple[str, ...]
    empty_cells: tuple[tuple[str, str], ...]
    is_measured: bool
    diseases: tuple[str, ...]
    headers: tuple[str, ...]
    outputs: tuple[Column, ...]

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> _Outline:
        measured = row.get("measurements", {})
        return cls(
            outcome_of(row),
            ", ".join(row.get("limited_to") or ()) if row.get("outcome") == "no_finding" else "",
            tuple(row.get("quality", {}).get("reasons", ())),
            tuple((name, each["reason"]) for name, each in measured.items() if each["value"] is None),
            bool(measured),
            tuple(row.get("diseases", ())),
            tuple(row.get("manifest", ())),
            tuple(output_columns(row)),
        )


class Tables:
    """Remembers what it made of each row, so that an update reads only the rows that have changed."""

    def __init__(self, log: ResultLog, pipeline: Pipeline) -> None:
        self._log, self._pipeline = log, pipeline
        # Called before each row is read. Rows that it logs are shown by the next update.
        self.meanwhile: Callable[[], None] = lambda: None
        self._files = {name: NumberedCsv(log.out / name) for name in (TABLE, PATIENTS)}
        self._outlines: dict[_Outline, int] = {}  # numbered, since a number is quicker to count
        self._outline_of: dict[_Version, int] = {}
        self._worklist: dict[_Visit, WorklistLine] = {}

    def update(self) -> Summary:
        versions, grouped = [], defaultdict(list)
        for photo_id, line in self._log.lines.items():
            versions.append((photo_id, line.checksum))
            grouped[line.identity.visit_key].append(versions[-1])
        self._worklist = {
            visit: self._worklist.get(visit) or self._worklist_line(visit)
            for visit in map(tuple, grouped.values())
        }
        patients = {visit: line for visit, line in self._worklist.items() if line.is_patient}
        counts = Counter(self._outline_of[version] for version in versions)
        numbered = list(self._outlines)
        outlines = {numbered[number]: count for number, count in counts.items()}
        is_measured = any(each.is_measured for each in outlines)

        def union(part: str) -> dict[Any, None]:
            return dict.fromkeys(name for each in outlines for name in getattr(each, part))

        columns = {
            TABLE: photo_columns(union("diseases"), is_measured, union("headers"), union("outputs")),
            PATIENTS: patient_columns(union("diseases")),
        }
        self._write_tables(columns, versions, patients)
        summary = _summarise(outlines, self._worklist.values())
        with atomic_write(self._log.out / SUMMARY) as draft:
            record = {"photos": summary.outcomes.total(), **vars(summary)}
            draft.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
        visits = {line.id: visit for visit, line in self._worklist.items()}
        lines, kind = list(self._worklist.values()), self._pipeline.manifest.kind
        write_report(self._log.out, lines, lambda id: self._sheet(visits[id]), kind, is_measured)
        return summary

    def _write_tables(
        self, columns: dict[str, list[Column]], versions: list[_Version], patients: Iterable[_Visit]
    ) -> None:
        def photo_cells(version: _Version) -> list[Any]:
            row = self._read(version[0])
            return [column.cell(row) for column in columns[TABLE][1:]]

        def patient_cells(visit: _Visit) -> list[Any]:
            sheet = self._sheet(visit)
            record = {**(sheet.patient or {}), "sheet": sheet.id}
            return [column.cell(record) for column in columns[PATIENTS][1:]]

        self._files[TABLE].update([each.name for each in columns[TABLE]], versions, photo_cells)
        self._files[PATIENTS].update([each.name for each in columns[PATIENTS]], patients, patient_cells)
        meanings = [[file, each.name, each.unit, each.meaning] for file in columns for each in columns[file]]
        meanings += [[TABLE, f"*_reason = {reason}", "", meaning] for reason, meaning in REASONS.items()]
        write_csv(self._log.out / DICTIONARY, ["file", "column", "unit", "meaning"], meanings)

    def _read(self, photo_id: str) -> Record:
        self.meanwhile()
        return self._log.read(photo_id)

    def _sheet(self, visit: _Visit) -> Sheet:
        rows = [self._read(photo_id) for photo_id, _ in visit]
        identity = self._log.lines[visit[0][0]].identity
        patient = patient_record(self._pipeline, rows) if identity.patient else None
        return Sheet(
            short_hash(*identity.visit_key)[:12], short_hash(*identity.patient_key)[:12], rows, patient
        )

    def _worklist_line(self, visit: _Visit) -> WorklistLine:
        sheet = self._sheet(visit)
        for version, row in zip(visit, sheet.rows, strict=True):
            self._outline_of[version] = self._outlines.setdefault(_Outline.of(row), len(self._outlines))
        return sheet.worklist_line(version=short_hash(visit, self._pipeline.bundle.sha256))


def _summarise(outlines: dict[_Outline, int], worklist: Collection[WorklistLine]) -> Summary:
    summary = Summary(
        patients=Counter(line.outcome for line in worklist if line.is_patient),
        urgent=sum(line.is_urgent for line in worklist),
    )
    for outline, count in outlines.items():
        summary.outcomes[outline.outcome] += count
        if outline.limited_to:
            summary.limited_to[outline.limited_to] += count
        summary.quality_reasons.update(dict.fromkeys(outline.quality_reasons, count))
        for name, reason in outline.empty_cells:
            summary.empty_cells.setdefault(name, Counter())[reason] += count
    return summary
