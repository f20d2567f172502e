"""One line of `results.jsonl`, arranged as the report shows it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import PureWindowsPath
from typing import Any
from urllib.parse import quote

from ..measurements.catalogue import KINDS, REASONS
from .outputs import OutputValue, output_colours, output_values
from .wording import DR_GRADES, amount, outcome_of, percent, status_of, title

_EYE_HEADERS = ("eye", "laterality", "side")
_NAMING_HEADER = re.compile("patient|subject|participant|visit|exam", re.IGNORECASE)


@dataclass(frozen=True)
class Finding:
    title: str
    probability: float
    threshold: float | None  # None in a row of format 1
    flagged: bool
    refers: bool  # False if it was not among the diseases chosen to refer
    map_url: str | None


@dataclass(frozen=True)
class Cell:
    text: str  # empty when the measurement is
    note: int | None  # which of the photo's `empty_reasons` says why, from 1


@dataclass(frozen=True)
class Line:
    title: str
    unit: str
    cells: list[Cell]


@dataclass(frozen=True)
class PhotoView:
    row: Mapping[str, Any]

    @cached_property
    def outcome(self) -> str:
        return outcome_of(self.row)

    @property
    def status(self) -> str:
        return status_of(self.row)

    @cached_property
    def name(self) -> str:
        # A Windows path is split at either kind of slash, so results read alike wherever they were made.
        return PureWindowsPath(self.row["source"]).name or self.row["source"]

    @cached_property
    def cells(self) -> dict[str, str]:
        """The manifest's, without those that only repeat the photo's name, patient, visit or eye."""
        shown = {"", self.row.get("patient"), self.row.get("visit")}
        return {
            header: text
            for header, text in self.row.get("manifest", {}).items()
            if header.lower() not in _EYE_HEADERS
            and not text.strip().endswith(self.name)
            and not (text.strip() in shown and (not text.strip() or _NAMING_HEADER.search(header)))
        }

    @property
    def is_unlisted(self) -> bool:
        return bool(self.row.get("unlisted"))

    @property
    def counts(self) -> bool:
        """Whether it counts towards its patient's outcome. An unlisted photo can refer, but not clear."""
        return not (self.is_unlisted and self.outcome == "no_finding")

    @property
    def limit(self) -> list[str]:
        """The only diseases that its `no_finding` speaks of. Empty if it speaks of all."""
        return (self.row.get("limited_to") or []) if self.outcome == "no_finding" else []

    @property
    def summary(self) -> str:
        """A few words for the worklist: the likeliest disease that refers, or the photo's faults."""
        if self.outcome != "refer":
            return "" if self.outcome == "not_fundus" else ", ".join(reason for reason, _ in self.faults)
        if flagged := self.referring_findings:
            return f"{flagged[0].title} {percent(flagged[0].probability)}"
        return "Referred in an earlier run" if "earlier_referral" in self.row else "Not shown to be healthy"

    @property
    def referring_findings(self) -> list[Finding]:
        return [each for each in self.findings if each.flagged and each.refers]

    def url(self, key: str) -> str | None:
        path = self.row.get("files", {}).get(key)
        return path and quote(path, errors="surrogateescape")

    @cached_property
    def findings(self) -> list[Finding]:
        """The diseases, flagged and likely ones first. `normal` is not one."""
        thresholds, chosen = self.row.get("thresholds", {}), self.row.get("limited_to")
        found = [
            Finding(
                title(name),
                disease["probability"],
                thresholds.get(name),
                disease["flagged"],
                not chosen or name in chosen,
                self.url(f"{name}_map"),
            )
            for name, disease in self.row.get("diseases", {}).items()
            if name != "normal"
        ]
        return sorted(found, key=lambda finding: (not finding.flagged, -finding.probability))

    @property
    def normal(self) -> Finding | None:
        """Its threshold applies only when every disease refers."""
        if not (normal := self.row.get("diseases", {}).get("normal")):
            return None
        threshold = None if self.row.get("limited_to") else self.row.get("thresholds", {}).get("normal")
        return Finding("Normal", normal["probability"], threshold, False, True, None)

    @property
    def retinopathy(self) -> str | None:
        grade = self.row.get("dr_grade")
        return None if grade is None else f"grade {grade} of 4 ({DR_GRADES[grade]})"

    @property
    def faults(self) -> list[tuple[str, str]]:
        """Why the photo cannot be judged, each with its advice."""
        quality = self.row.get("quality", {})
        return list(zip(map(title, quality.get("reasons", ())), quality.get("advice", ()), strict=True))

    @property
    def outputs(self) -> list[OutputValue]:
        return output_values(self.row)

    def output_colours(self) -> Iterator[tuple[str, str]]:
        return output_colours(self.row)

    def masks(self) -> list[tuple[str, str | None]]:
        return [(title(key), self.url(key)) for key in self.row.get("files", {}) if key.endswith("_mask")]

    @cached_property
    def empty_reasons(self) -> list[str]:
        measurements = self.row.get("measurements", {}).values()
        return list(dict.fromkeys(REASONS[each["reason"]] for each in measurements if each["value"] is None))

    @property
    def is_measured(self) -> bool:
        return any(each["value"] is not None for each in self.row.get("measurements", {}).values())

    def measurement_lines(self) -> tuple[list[Line], list[Line]]:
        """Those of the eye as a whole, and those with a cell for the arteries and one for the veins."""
        measurements = self.row["measurements"]
        whole, paired = [], []
        for name, measured in measurements.items():
            kind, _, rest = name.partition("_")
            if kind not in KINDS:
                whole.append(Line(title(name), measured["unit"], [self._cell(measured)]))
            elif kind == "artery":
                cells = [self._cell(measurements[f"{each}_{rest}"]) for each in KINDS]
                paired.append(Line(title(rest), measured["unit"], cells))
        return whole, paired

    def _cell(self, measured: Mapping[str, Any]) -> Cell:
        if measured["value"] is None:
            return Cell("", self.empty_reasons.index(REASONS[measured["reason"]]) + 1)
        microns = f" ({measured['microns']:.0f} µm)" if measured.get("microns") else ""
        return Cell(amount(measured["value"], measured["unit"]) + microns, None)
