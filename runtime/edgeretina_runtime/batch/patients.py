"""A line of `patients.csv`: one visit's outcome, from the bundle's `patient` graph, and the reason for it."""

from __future__ import annotations

from collections.abc import Sequence

from ..bundle.pipeline import Pipeline
from ..report.photo import PhotoView
from ..report.wording import is_urgent
from ..results.patient import judge_patient
from .rows import Record

_EYES = ("right", "left")
_WHY_NOT_CLEARED = {
    "no photo": "has no photo",
    "error": "has a photo that could not be screened",
    "retake": "has a photo that cannot be judged",
    "not_fundus": "has a picture that is not of a retina",
    None: "has not been screened for diseases",
}


def patient_record(pipeline: Pipeline, rows: Sequence[Record]) -> Record:
    """`rows` are all those of one visit."""
    counted = [row for row in rows if PhotoView(row).counts]
    # Copies of one failed photo count once, even if two bundles gave them different probabilities.
    failed = {(row["photo_sha256"], row["eye_stated"]): row for row in counted if _is_retake(row)}
    judged = [row for row in counted if not _is_retake(row)] + list(failed.values())
    judgement = judge_patient(pipeline, judged or [{}], [row["eye_stated"] for row in judged] or [None])
    deciding = {eye: judged[index] for eye, index in judgement.deciding.items()}
    latest = max(rows, key=lambda row: (not row.get("unlisted"), row["screened_at"]))
    record = {
        **{key: latest.get(key) for key in ("patient", "visit", "paired_by", "manifest_location")},
        "outcome": judgement.outcome,
        "urgent": any(map(is_urgent, counted)),
        "dr_grade": max(
            (row["dr_grade"] for row in counted if row.get("dr_grade") is not None), default=None
        ),
        "limited_to": _limit(counted),
        "photos": len(counted),
        "errors": sum("error" in row for row in rows),
        "diseases": {name: disease.to_dict() for name, disease in judgement.diseases.items()},
        **deciding,
    }
    if judgement.outcome == "refer":
        return record | {"explanation": _why_referred(counted) or judgement.explanation}
    if not any("diseases" in (row["options"]["tasks"] or ["diseases"]) for row in rows):
        return record | {"outcome": None, "explanation": "Diseases were not looked for."}
    if judgement.outcome == "no_finding":
        return record | _clearance(counted, pipeline.manifest.kind)
    return record | {"explanation": _why_not_cleared(counted, deciding, pipeline.manifest.kind)}


def _is_retake(row: Record) -> bool:
    return row.get("outcome") == "retake"


def _limit(rows: Sequence[Record]) -> list[str] | None:
    """The diseases that were looked for in every cleared photo. None if all of them were."""
    cleared = [row for row in rows if row.get("outcome") == "no_finding"]
    limits = [row["limited_to"] for row in cleared or rows if row.get("limited_to")]
    return [name for name in limits[0] if all(name in each for each in limits)] if limits else None


def _clearance(rows: Sequence[Record], kind: str) -> Record:
    if (common := _limit(rows)) == []:
        return {"outcome": None, "explanation": "The photos were screened for different diseases."}
    explanation = "Each eye has a photo with no finding." if kind == "fundus" else "A photo has no finding."
    if common:
        explanation += f" Only these were looked for: {', '.join(common)}."
    if errors := sum("error" in row for row in rows):
        explanation += f" Photos that could not be screened: {errors}."
    return {"explanation": explanation}


def _why_referred(rows: Sequence[Record]) -> str:
    reasons = []
    for eye in (*_EYES, None):
        if referring := [row for row in rows if row["eye_stated"] == eye and row.get("outcome") == "refer"]:
            row = max(referring, key=is_urgent)
            subject = (f"{eye.capitalize()} eye" if eye else "A photo") + ", urgent" * is_urgent(row)
            # A bundle of format 1 gives no explanation.
            reasons.append(f"{subject}: {row['explanation'] or f'{PhotoView(row).summary}.'}")
            if row.get("unlisted"):
                reasons.append("The manifest no longer lists this photo.")
    return " ".join(reasons)


def _why_not_cleared(rows: Sequence[Record], deciding: dict[str, Record], kind: str) -> str:
    if kind != "fundus":
        return "No photo could be judged."
    states = {eye: deciding[eye].get("outcome", "error") if eye in deciding else "no photo" for eye in _EYES}
    reasons = [
        f"The {eye} eye {_WHY_NOT_CLEARED[state]}." for eye, state in states.items() if state != "no_finding"
    ]
    if not reasons:
        return "The two cleared photos do not show different eyes."
    if any(row["eye_stated"] is None for row in rows):
        reasons.append("A photo with no stated eye cannot clear one.")
    return " ".join(reasons)
