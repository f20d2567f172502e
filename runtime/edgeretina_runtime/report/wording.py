"""The words in which the report gives outcomes, names and numbers."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Outcome:
    title: str
    meaning: str


# The most pressing first, which is the order of the report.
OUTCOMES = {
    "refer": Outcome(
        "Refer",
        "Disease is found, or health is not shown. A specialist should examine this patient.",
    ),
    "error": Outcome("Error", "This file was not screened."),
    "retake": Outcome("Retake", "This photo cannot be judged, so the eye is not cleared. Take it again."),
    "not_fundus": Outcome("Not a retina", "No eye was screened."),
    "undecided": Outcome("No outcome", "Diseases were not looked for, so the eye is not cleared."),
    "no_finding": Outcome(
        "No finding", "Nothing that calls for referral was flagged. This does not rule out disease."
    ),
}

_TITLES = {
    "amd": "Macular degeneration (AMD)",
    "other": "Other abnormality",
    "referable_dr": "Referable diabetic retinopathy",
    "severe_dr": "Severe diabetic retinopathy",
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


def title(name: str) -> str:
    """Of a disease, a reason or a measurement."""
    stem, _, zone = name.partition("_zone_")
    return _TITLES.get(name) or stem.replace("_", " ").capitalize() + (zone and f", zone {zone.upper()}")


def percent(probability: float) -> str:
    """Never 0% or 100%, which would read as certainty."""
    return "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else f"{probability:.0%}"


def amount(value: float, unit: str) -> str:
    return f"{value:.0f}" if unit == "count" else f"{value:.{1 if abs(value) >= 10 else 3}f}"
