"""How far a device may differ from the reference."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

from ..errors import UsageError

# `dice` and `disc_dice` are the least allowed, `mask_floor` is an area, and the rest are the most allowed.
DEFAULT_BUDGET: dict[str, float] = {
    "probability": 0.08,  # each disease on each photo
    "median_probability": 0.02,  # the median, over photos, of each photo's largest gap
    "quality": 0.08,
    "dice": 0.92,  # arteries, and veins
    "mask_floor": 0.02,  # the share of the field's square that a smaller artery or vein mask counts as
    "disc_dice": 0.92,
    "cup_to_disc_ratio": 0.08,
    "fovea": 0.05,  # as a share of the field's width: a little under a disc's radius
    "avr": 0.05,
    "measurements": 1.0,  # a multiple of each measurement's tolerances in the catalogue
    "input_drift": 0.05,  # what the networks see, on each photo
    "network_drift": 0.1,  # each network's raw output, at the median over photos
    # These need labels, so only `export` checks them.
    "sensitivity_drop": 0.05,  # for each disease
    "newly_cleared": 0.03,  # the share of diseased photos that turn into no_finding
    "score_drop": 0.02,  # of each Dice and AUC, and of the ODIR score, from the model that the user gave
}
OVERLAPS = ("dice", "disc_dice")


def with_changes(budget: Mapping[str, float], changes: Iterable[str]) -> dict[str, float]:
    """Applies each "name=value" to `budget`. A limit that neither gives keeps its default."""
    changed = DEFAULT_BUDGET | dict(budget)
    for change in changes:
        name, _, text = change.partition("=")
        if name not in DEFAULT_BUDGET:
            raise UsageError(f"There is no budget {name!r}. Give one of: {', '.join(DEFAULT_BUDGET)}.")
        try:
            changed[name] = float(text)
        except ValueError:
            changed[name] = math.nan
        most = 100 if name == "measurements" else 1
        if not 0 <= changed[name] <= most:
            raise UsageError(f"The budget {name} is {text!r}. Give {name}=X, with X from 0 to {most}.")
    return changed
