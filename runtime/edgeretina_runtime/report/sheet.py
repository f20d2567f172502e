"""One patient's visit, arranged as the report shows it: a line of the worklist, and a sheet."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PureWindowsPath
from typing import Any

from .photo import PhotoView
from .wording import OUTCOMES, STATUSES, is_urgent, outcome_of, sentence, status_of, title

EYES = ("right", "left")  # as a clinician faces the patient
_DETAILS_IN_WORKLIST = 2
_PERSONAL_HEADER = re.compile("name|birth|dob", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class WorklistLine:
    id: str
    version: str  # changes whenever the sheet does
    outcome: str
    is_patient: bool
    is_urgent: bool
    is_limited: bool  # its `no_finding` speaks of only some diseases
    priority: tuple[int, bool, float]  # the lowest is the most pressing
    data: str  # JSON, for the page's script


@dataclass(frozen=True)
class Sheet:
    id: str  # the same in every run
    patient_id: str  # shared by the sheets of one patient's visits
    rows: Sequence[Mapping[str, Any]]  # of `results.jsonl`
    patient: Mapping[str, Any] | None  # its line of `patients.csv`; None for a photo with no patient

    @cached_property
    def photos(self) -> list[PhotoView]:
        """The urgent first, then those that decided an eye, and those that the manifest has dropped last."""
        deciding = [self.patient.get(eye) for eye in EYES] if self.patient else []
        rows = sorted(
            self.rows, key=lambda row: (not is_urgent(row), row not in deciding, row.get("unlisted", False))
        )
        return [PhotoView(row) for row in rows]

    @property
    def verdict(self) -> Mapping[str, Any]:
        return self.patient or self.rows[0]

    @property
    def outcome(self) -> str:
        return outcome_of(self.verdict)

    @property
    def status(self) -> str:
        return status_of(self.verdict)

    @property
    def limit(self) -> list[str]:
        """The only diseases that its `no_finding` speaks of."""
        return PhotoView(self.verdict).limit

    @property
    def explanation(self) -> str:
        return self.verdict.get("error") or sentence(self.verdict.get("explanation") or "")

    @property
    def name(self) -> str:
        return self.patient["patient"] if self.patient else self.photos[0].name

    @property
    def screened_at(self) -> str:
        return max(row["screened_at"] for row in self.rows)

    @property
    def origin(self) -> str:
        """The manifest with its folder, since two sites may give theirs one name."""
        if not self.patient:
            return ""
        path = self.patient.get("manifest_location") or self.patient["paired_by"]
        return "DICOM" if self.patient["paired_by"] == "DICOM" else "/".join(PureWindowsPath(path).parts[-2:])

    @cached_property
    def details(self) -> dict[str, str]:
        """The manifest's cells that all the photos share. A name and a date of birth come first."""
        first, *others = [each for each in self.photos if not each.is_unlisted] or self.photos
        return {
            header: text
            for header, text in sorted(
                first.cells.items(), key=lambda cell: not _PERSONAL_HEADER.search(cell[0])
            )
            if all(each.cells.get(header, text) == text for each in others)
        }

    def photos_of(self, eye: str | None) -> list[PhotoView]:
        """A patient's photos go by the stated eye, as the outcome does."""
        return [each for each in self.photos if each.row.get("eye_stated" if self.patient else "eye") == eye]

    def worklist_line(self, version: str) -> WorklistLine:
        eyes = [next((each for each in self.photos_of(eye) if each.counts), None) for eye in EYES]
        referring = [each for each in self.photos if each.outcome == "refer"]
        flagged = [finding for each in referring for finding in each.referring_findings]
        words = [text for each in self.photos for text in (each.row["source"], *each.cells.values())]
        data = {
            "id": self.id,
            "name": self.name,
            "patient": self.patient and self.patient_id,
            "visit": self.verdict.get("visit"),
            "origin": self.origin,
            "details": list(self.details.items())[:_DETAILS_IN_WORKLIST],
            "outcome": self.outcome,
            "status": self.status,
            "limit": ", ".join(map(title, self.limit)),
            "why": self._short_reason([finding.title for finding in flagged]),
            "eyes": [each and [each.status, each.summary, bool(each.limit)] for each in eyes],
            "time": self.screened_at[:19] + "Z",
            "words": " ".join(dict.fromkeys(words)),
        }
        text = json.dumps({key: value for key, value in data.items() if value}, ensure_ascii=False)
        highest = max((finding.probability for finding in flagged), default=0)
        priority = list(STATUSES).index(self.status), not self.patient, -highest
        return WorklistLine(
            id=self.id,
            version=version,
            outcome=self.outcome,
            is_patient=bool(self.patient),
            is_urgent=is_urgent(self.verdict),
            is_limited=bool(self.limit),
            priority=priority,
            data=text.replace("<", "\\u003c"),  # so that no text can end the script element that holds it
        )

    def _short_reason(self, diseases: list[str]) -> str:
        if diseases:
            return ", ".join(dict.fromkeys(diseases))
        return self.explanation or OUTCOMES[self.outcome].meaning
