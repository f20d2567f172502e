"""The words in which the report gives outcomes, names and numbers."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any


@dataclass(frozen=True)
class Outcome:
    title: str
    meaning: str


# The most pressing first, which is the order of the report.
OUTCOMES = {
    "refer": Outcome("Refer", "A specialist should examine this patient."),
    "error": Outcome("Error", "This file was not screened."),
    "retake": Outcome("Retake", "Not cleared. Another photo is needed."),
    "not_fundus": Outcome("Not a retina", "No eye was screened."),
    "undecided": Outcome("No outcome", "Not cleared."),
    "no_finding": Outcome(
        "No finding", "Nothing that calls for referral was flagged. This does not rule out disease."
    ),
}
# What a badge can say. An urgent referral's outcome is still `refer`.
STATUSES = {
    "urgent": Outcome("Refer urgently", "A specialist should examine this patient without delay."),
    **OUTCOMES,
}

# The international scale (Wilkinson et al. 2003).
DR_GRADES = ("none", "mild", "moderate", "severe", "proliferative")
_TITLES = {
    "amd": "Macular degeneration (AMD)",
    "other": "Other abnormality",
    "referable_dr": "Referable diabetic retinopathy",
    "severe_dr": "Severe diabetic retinopathy",
    "proliferative_dr": "Proliferative diabetic retinopathy",
    "macular_edema": "Macular oedema",
    "not_fundus": "Not a retina",
    "crae": "CRAE",
    "crve": "CRVE",
    "avr": "AVR",
    "cup_to_disc_ratio": "Cup-to-disc ratio",
    "nicking_index": "Nicking index (unvalidated)",
    "beading_index": "Beading index (unvalidated)",
    "count_zone_b": "Vessels in zone B",
    "zone_b_coverage": "Zone B in view",
    "zone_c_coverage": "Zone C in view",
}


def outcome_of(row: Mapping[str, Any]) -> str:
    """A key of `OUTCOMES`, for a photo's row or a patient's."""
    return "error" if "error" in row else row["outcome"] or "undecided"


def is_urgent(row: Mapping[str, Any]) -> bool:
    return row.get("outcome") == "refer" and bool(row.get("urgent"))


def status_of(row: Mapping[str, Any]) -> str:
    """A key of `STATUSES`."""
    return "urgent" if is_urgent(row) else outcome_of(row)


@cache
def title(name: str) -> str:
    """Of a disease, a reason or a measurement."""
    stem, _, zone = name.partition("_zone_")
    return _TITLES.get(name) or stem.replace("_", " ").capitalize() + (zone and f", zone {zone.upper()}")


def percent(probability: float) -> str:
    """Never 0% or 100%, which would read as certainty."""
    return "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else f"{probability:.0%}"


def precise_percent(probability: float) -> str:
    """Beside a threshold, where whole numbers could make the two look equal."""
    return "<0.1%" if probability < 0.001 else ">99.9%" if probability > 0.999 else f"{probability:.1%}"


def sentence(explanation: str) -> str:
    """An explanation with its class names in words, and its probabilities as the tables give them."""

    def in_words(found: re.Match[str]) -> str:
        words = title(found[0])
        return words[0].lower() + words[1:]

    text = re.sub(r"\b(amd|[a-z]+(_[a-z]+)+)\b|(?<=of )other(?= is)", in_words, explanation)
    if "probability" not in text:
        return text
    return re.sub(r"\b[01]\.\d{3}\b", lambda found: precise_percent(float(found[0])), text)


def amount(value: float, unit: str) -> str:
    return f"{value:.0f}" if unit == "count" else f"{value:.{1 if abs(value) >= 10 else 3}f}"
