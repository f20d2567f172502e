"""Whether a decision that differs between the reference and a device was a close call.

No rule is repeated here. Flags and outcomes are checked by running the bundle's own deciding graph. The other
decisions are checked by margins: each is a figure less its limit, and the manifest says what it decides.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..bundle.outputs import Output
from ..bundle.pipeline import Pipeline
from . import format1
from .answers import Answers

_BY_THE_OUTCOME = ("outcome", "urgent", "grade")


@dataclass(frozen=True)
class Flip:
    """A decision that only the reference or only the device made."""

    decision: str
    made_by: str  # "reference" or "device"
    is_close: bool  # the reference is within the budget of the cut-off
    follows_figures: bool  # each side decided as its own figures say; if not, a rule is broken

    @property
    def allowed(self) -> bool:
        return self.is_close and self.follows_figures


def decisions(answers: Answers, outputs: Sequence[Output]) -> set[str]:
    """The decisions that hold on one side, such as "outcome refer" or "disc found"."""
    result, there = answers.result, [output for output in outputs if answers.has(output)]
    return {
        f"outcome {result['outcome']}",
        *(f"flag {name}" for name, disease in result["diseases"].items() if disease["flagged"]),
        *_severity(result.get("urgent"), result.get("dr_grade")),
        *(f"reason {reason}" for reason in result["quality"]["reasons"]),
        *([f"eye {result['eye_seen']}"] if result["eye_seen"] else []),
        *(output.only_if.replace("_", " ") for output in there if output.only_if),
        *(f"{output.name} measured" for output in there if output.unless),
    }


def _severity(urgent: Any, dr_grade: Any) -> set[str]:
    grades = {f"grade {grade} or more" for grade in range(1, int(dr_grade or 0) + 1)}
    return grades | ({"urgent"} if urgent else set())


@dataclass(frozen=True)
class Rules:
    """A bundle's deciding graph and margins, with the settings that both sides ran with."""

    pipeline: Pipeline
    settings: Mapping[str, Any]
    budget: Mapping[str, float]

    def margins(self, answers: Answers) -> dict[str, float]:
        if "margins" in answers.gauges:
            return dict(answers.gauges["margins"])
        return format1.margins(answers.gauges, answers.result, self.settings)

    def flips(self, reference: Answers, device: Answers) -> list[Flip]:
        ours, theirs = (decisions(side, self.pipeline.manifest.outputs) for side in (reference, device))
        flips = []
        for decision in sorted(ours ^ theirs):
            crossed = self._crossed(
                "outcome" if decision.startswith(_BY_THE_OUTCOME) else decision, reference, device
            )
            is_close, follows_figures = all(crossed), bool(crossed)
            if (
                decision.startswith(("flag", *_BY_THE_OUTCOME))
                and reference.result["diseases"]
                and device.result["diseases"]
            ):
                faulted = device if crossed and all(crossed) else reference
                is_close, follows_figures = self._replay(decision, reference, device, faulted)
            flips.append(
                Flip(decision, "device" if decision in theirs else "reference", is_close, follows_figures)
            )
        return flips

    def _crossed(self, decision: str, reference: Answers, device: Answers) -> list[bool]:
        """For each margin behind `decision` whose sign differs, whether the reference's was small."""
        before, after = self.margins(reference), self.margins(device)
        return [
            abs(before[name]) <= self.budget.get(margin["tolerance"], margin["tolerance"])
            for group in self.pipeline.manifest.labels["margins"].values()
            for name, margin in group.items()
            if name in before.keys() & after.keys()
            and decision.startswith(tuple(margin["decides"]))
            and (before[name] >= 0) != (after[name] >= 0)
        ]

    def _replay(
        self, decision: str, reference: Answers, device: Answers, faulted: Answers
    ) -> tuple[bool, bool]:
        """Reruns the deciding graph, and returns two things: whether probabilities within the budget of the
        reference's, with the faults of `faulted`, give the device's answer; and whether each side's answer
        follows from its own probabilities."""
        ours, theirs = (
            np.array([disease["probability"] for disease in side.result["diseases"].values()])
            for side in (reference, device)
        )
        most = self.budget["probability"]
        within, by_reference, by_device = (
            decision in self._decide(probabilities, side.result["quality"]["reasons"])
            for probabilities, side in (
                (theirs.clip(ours - most, ours + most), faulted),
                (ours, reference),
                (theirs, device),
            )
        )
        holds_on_device = decision in decisions(device, ())
        return within == holds_on_device, by_device == holds_on_device != by_reference

    def _decide(self, probabilities: Any, reasons: Sequence[str]) -> set[str]:
        manifest = self.pipeline.manifest
        labels = manifest.labels
        with np.errstate(divide="ignore"):
            logits = np.log(probabilities) - np.log1p(-probabilities)
        as_they_are = {"calibration_scale": np.ones_like(logits), "calibration_bias": np.zeros_like(logits)}
        numbers = {**self.settings, **as_they_are, "disease_logits": logits, "fault_rule": [0, 0, 0]}
        faults = np.array([reason in reasons for reason in labels["reasons"]], np.uint8)
        inputs = {name: np.asarray(value, np.float32) for name, value in numbers.items()}
        inputs |= {"is_fundus": np.array(1), "faults": faults, **format1.rule_inputs(faults)}
        tensors = self.pipeline.run([manifest.graph("interpret_diseases")], inputs)
        flagged = (name for name, flag in zip(labels["diseases"], tensors["flags"], strict=True) if flag)
        decided = {f"outcome {labels['outcomes'][tensors['outcome']]}", *(f"flag {name}" for name in flagged)}
        return decided | _severity(tensors.get("urgent"), tensors.get("dr_grade"))
