"""One outcome for a patient, from the results of their photos."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..bundle.pipeline import Pipeline
from .result import Disease


@dataclass(frozen=True)
class Judgement:
    outcome: str
    explanation: str | None  # a bundle of format 1 gives none
    diseases: dict[str, Disease]
    deciding: dict[str, int]  # for each eye that has a photo, the index of the one that decided it


def judge_patient(
    pipeline: Pipeline, rows: Sequence[Mapping[str, Any]], sides: Sequence[str | None]
) -> Judgement:
    """`rows` are `Result.to_dict()`s, with no outcome for a photo that failed. `sides` are their eyes."""
    labels = pipeline.manifest.labels
    unknown = {"probability": 0.0, "flagged": False}
    diseases = [[row.get("diseases", {}).get(name, unknown) for name in labels["diseases"]] for row in rows]
    inputs = {
        "photo_outcomes": np.array([labels["outcomes"].index(row.get("outcome")) for row in rows], np.int32),
        "photo_sides": np.array([labels["eyes"].index(side) for side in sides], np.int32),
        "photo_eyes_seen": np.array([labels["eyes"].index(row.get("eye_seen")) for row in rows], np.int32),
        "photo_probabilities": np.array(
            [[each["probability"] for each in row] for row in diseases], np.float32
        ),
        "photo_flags": np.array([[each["flagged"] for each in row] for row in diseases], np.float32),
    }
    tensors = pipeline.run([pipeline.manifest.graph("patient")], inputs)
    columns = (labels["diseases"], tensors["probabilities"].tolist(), tensors["flags"].tolist())
    named = {
        name: Disease(probability, bool(flagged)) for name, probability, flagged in zip(*columns, strict=True)
    }
    deciding = zip(labels["eyes"][1:], tensors["deciding_photos"].tolist(), strict=True)
    return Judgement(
        labels["outcomes"][tensors["outcome"]],
        labels["patient_explanations"][tensors["patient_rule"]] if "patient_rule" in tensors else None,
        named if tensors["has_diseases"] else {},
        {eye: index for eye, index in deciding if index >= 0},
    )
