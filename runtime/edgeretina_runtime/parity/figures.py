"""The figures on which two answers for one photo are compared."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .answers import Answers, frame_size
from .decisions import Rules, avr_of

# A landmark is its heat map's peak. With half of the belief elsewhere, rounding can pick another peak.
UNRIVALLED_MARGIN = 0.2  # over the least belief, which is 0.3


@dataclass(frozen=True)
class Figure:
    title: str
    budget: str  # its name in the budget
    networks: tuple[str, ...]  # those that feed it
    is_overlap: bool = False  # 1 is perfect; for every other figure, 0 is

    def share_of_budget(self, value: float, budget: Mapping[str, float]) -> float:
        """Over 1 when `value` is over budget."""
        gap, allowed = (
            (1 - value, 1 - budget[self.budget]) if self.is_overlap else (value, budget[self.budget])
        )
        return gap / max(allowed, 1e-9)


FIGURES = {
    "input_drift": Figure("the drift of the networks' input", "input_drift", ()),
    "probability": Figure("the largest probability gap", "probability", ("diseases",)),
    "quality": Figure("the quality gap", "quality", ("survey",)),
    "artery_dice": Figure("artery Dice", "dice", ("vessels",), is_overlap=True),
    "vein_dice": Figure("vein Dice", "dice", ("vessels",), is_overlap=True),
    "disc_dice": Figure("disc Dice", "disc_dice", ("survey", "disc"), is_overlap=True),
    "cup_to_disc_ratio": Figure("the cup-to-disc gap", "cup_to_disc_ratio", ("survey", "disc")),
    "fovea": Figure("the fovea's shift", "fovea", ("survey",)),
    "avr": Figure("the AVR gap", "avr", ("survey", "disc", "vessels")),
}


def measure_figures(reference: Answers, device: Answers, rules: Rules) -> dict[str, float]:
    """Those that both sides have. What only one side has is a decision, and judged as one."""
    ours, theirs, budget = reference.result, device.result, rules.budget
    figures = {"quality": abs(ours["quality"]["score"] - theirs["quality"]["score"])}
    if gaps := probability_gaps(reference, device):
        figures["probability"] = float(np.max(list(gaps.values())))
    side_px = ours["field_box"][2]
    if ours["vessels"] and theirs["vessels"]:
        zoom = max(frame_size(ours["width"], ours["height"])) / max(ours["width"], ours["height"])
        floor_px = budget["mask_floor"] * (side_px * zoom) ** 2
        masks = reference.mask("vessels"), device.mask("vessels")
        for label, name in enumerate(("artery_dice", "vein_dice"), start=1):
            figures[name] = floored_dice(masks[0] == label, masks[1] == label, floor_px)
    disc_is_clear, fovea_is_clear = (
        rules.margins(reference).get(name, 0) > UNRIVALLED_MARGIN for name in ("disc_belief", "fovea_belief")
    )
    if ours["disc"] and theirs["disc"] and disc_is_clear:
        figures["disc_dice"] = floored_dice(reference.mask("disc") > 0, device.mask("disc") > 0, 0)
        figures["cup_to_disc_ratio"] = abs(
            ours["disc"]["cup_to_disc_ratio"] - theirs["disc"]["cup_to_disc_ratio"]
        )
    if ours["fovea"] and theirs["fovea"] and fovea_is_clear:
        figures["fovea"] = math.dist(ours["fovea"], theirs["fovea"]) / side_px
    first, second = avr_of(ours), avr_of(theirs)
    if first is not None and second is not None and disc_is_clear:
        figures["avr"] = abs(first - second)
    # A value that is not a number is as wrong as a value can be.
    return {name: value if math.isfinite(value) else 1.0 for name, value in figures.items()}


def probability_gaps(reference: Answers, device: Answers) -> dict[str, float]:
    theirs = device.result["diseases"]
    return {
        name: abs(disease["probability"] - theirs[name]["probability"])
        for name, disease in reference.result["diseases"].items()
        if name in theirs
    }


def floored_dice(first: NDArray[np.bool_], second: NDArray[np.bool_], floor_px: float) -> float:
    """Masks under `floor_px` count as that large, so a hazy eye may differ by as many pixels as any."""
    if first.shape != second.shape:
        return 0.0
    total = max(float(np.count_nonzero(first) + np.count_nonzero(second)), 2 * floor_px, 1)
    return float(1 - np.count_nonzero(first != second) / total)
