"""One line of `results.jsonl`, arranged as the report shows it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import PureWindowsPath
from typing import Any
from urllib.parse import quote

from ..measurements.catalogue import KINDS, REASONS
from .wording import amount, percent, title


def outcome_of(row: Mapping[str, Any]) -> str:
    return "error" if "error" in row else row["outcome"] or "undecided"


@dataclass(frozen=True)
class Finding:
    title: str
    probability: float
    flagged: bool
    map_url: str | None


@dataclass(frozen=True)
class Cell:
    text: str  # empty when the measurement is
    note: int | None  # which of the entry's `empty_reasons` says why, from 1


@dataclass(frozen=True)
class Line:
    title: str
    unit: str
    cells: list[Cell]


@dataclass(frozen=True)
class Entry:
    number: int  # the line's, from 1
    row: Mapping[str, Any]

    @cached_property
    def outcome(self) -> str:
        return outcome_of(self.row)

    @property
    def name(self) -> str:
        # A Windows path is split at either kind of slash, so results read alike wherever they were made.
        return PureWindowsPath(self.row["source"]).name or self.row["source"]

    @property
    def columns(self) -> dict[str, str]:
        """The manifest's own."""
        return {name: text for name, text in self.row.get("manifest", {}).items() if text}

    @property
    def patient(self) -> str | None:
        return self.row.get("patient")

    def url(self, key: str) -> str | None:
        path = self.row.get("files", {}).get(key)
        return path and quote(path, errors="surrogateescape")

    @cached_property
    def findings(self) -> list[Finding]:
        """The diseases, flagged and likely ones first. `normal` is not one."""
        found = [
            Finding(title(name), disease["probability"], disease["flagged"], self.url(f"{name}_map"))
            for name, disease in self.row.get("diseases", {}).items()
            if name != "normal"
        ]
        return sorted(found, key=lambda finding: (not finding.flagged, -finding.probability))

    @property
    def normal(self) -> float | None:
        return self.row.get("diseases", {}).get("normal", {}).get("probability")

    @property
    def faults(self) -> list[tuple[str, str]]:
        """Why the photo cannot be judged, each with its advice."""
        quality = self.row.get("quality", {})
        return list(zip(map(title, quality.get("reasons", ())), quality.get("advice", ()), strict=True))

    def output_lines(self) -> Iterator[tuple[str, str]]:
        """A title and a text for each declared output that the report has no place of its own for."""
        for name, described in self.row.get("output_types", {}).items():
            value, unit = self.row["outputs"][name], described["unit"]
            if described["type"] == "value":
                yield title(name), f"{amount(value, unit)} {unit}"
            elif described["type"] == "point":
                yield title(name), f"{value[0]:.0f}, {value[1]:.0f} {unit}"
            else:
                show = percent if described["type"] == "scores" else "{:.2%} of the field's square".format
                yield from ((f"{title(name)}: {part}", show(number)) for part, number in value.items())

    def value(self, measurement: str) -> float | None:
        return self.row.get("measurements", {}).get(measurement, {}).get("value")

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
