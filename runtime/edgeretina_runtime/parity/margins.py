"""How far each of a photo's decisions is from going the other way.

A margin is above 0 where the decision holds, and is in units of the budget: a figure that moves by
its budget can turn only a decision whose margin is from -1 to 1. "And" is `min`, "or" is `max`.

This follows the rules in the graphs, whose code needs torch. A test holds the two together.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..backends import Tensors
from ..measurements.catalogue import MIN_ZONE_COVERAGE

CAUSES = ("blurred", "too_dark", "glare", "stray_light")
CONJUNCTIVA_REASONS = ("too_small", "blurred", "low_contrast", "not_red", "eyelid_covered")
MIN_LANDMARK_BELIEF = 0.3
PEAK_RADIUS_CELLS = 2.5
MIN_FIELD_PX = 223
MIN_DISC_DIAMETER_PX = 40
MAX_VESSEL_FRACTION = 0.35
MIN_VESSELS = 2.5


def read_gauges(tensors: Tensors) -> dict[str, Any]:
    """The numbers that the graphs hold against a cut-off, and that a result does not show."""
    if "landmark_maps" not in tensors:
        return {"conjunctiva": tensors["gauges"].tolist(), "landmark_belief": [0, 0]}
    heat = tensors["landmark_maps"][0].astype(np.float64)
    belief = np.exp(heat - heat.max((1, 2), keepdims=True))
    belief /= belief.sum((1, 2), keepdims=True)
    rows, columns = np.indices(heat.shape[1:])
    peaks = [np.unravel_index(plane.argmax(), plane.shape) for plane in belief]
    near = [np.hypot(rows - row, columns - column) < PEAK_RADIUS_CELLS for row, column in peaks]
    box = tensors["field_box"]
    gauges = {
        "verdicts": ((1 + np.tanh(tensors["verdict_maps"][0].mean((1, 2)) / 2)) / 2).tolist(),
        "landmark_belief": (belief * near).sum((1, 2)).tolist(),
        "fovea_to_disc": (tensors["disc_guess"] - (tensors["fovea"] + 0.5 - box[:2]) / box[2]).tolist(),
    }
    if "vessel_logits" in tensors:
        gauges["vessel_fraction"] = float((tensors["vessel_logits"][0, 0] > 0).mean())
    if "disc_circle" in tensors:
        gauges["disc_diameter_px"] = 2 * float(tensors["disc_circle"][2])
    if "zone_b_counts" in tensors and tensors["disc_found"]:
        gauges["zone_b_coverage"] = float(tensors["zone_coverage"][0])
        gauges["zone_b_vessels"] = float(tensors["zone_b_counts"].min())
    return gauges


def avr_of(result: Mapping[str, Any]) -> float | None:
    return result["measurements"].get("avr", {}).get("value")


def decisions(result: Mapping[str, Any]) -> set[str]:
    """The decisions that hold in a result, by the names that `margins` gives them."""
    return {
        f"outcome {result['outcome']}",
        *(f"flag {name}" for name, disease in result["diseases"].items() if disease["flagged"]),
        *(f"reason {reason}" for reason in result["quality"]["reasons"]),
        *(f"{landmark} found" for landmark in ("disc", "fovea") if result[landmark]),
        *([f"{result['eye_seen']} eye"] if result["eye_seen"] else []),
        *([] if avr_of(result) is None else ["avr measured"]),
    }


def over(value: float, cut_off: float, step: float) -> float:
    return (value - cut_off) / max(step, 1e-9)


def _conjunctiva_margins(
    gauges: list[float], settings: Mapping[str, Any], referred: float, budget: Mapping[str, float]
) -> dict[str, float]:
    columns = zip(CONJUNCTIVA_REASONS, gauges, settings["quality_limits"], strict=True)
    faults = {
        f"reason {name}": over(limit, gauge, budget["quality"] * limit) for name, gauge, limit in columns
    }
    judged = -max(faults.values())
    return faults | {
        "outcome refer": min(judged, referred),
        "outcome retake": -judged,
        "outcome no_finding": min(judged, -referred),
    }


def margins(
    result: Mapping[str, Any],
    gauges: Mapping[str, Any],
    settings: Mapping[str, Any],
    classes: list[str],
    budget: Mapping[str, float],
) -> dict[str, float]:
    flags = dict.fromkeys(classes, 0.0)
    for name, disease in result["diseases"].items():
        flags[name] = over(
            disease["probability"], settings["thresholds"][classes.index(name)], budget["probability"]
        )
    found = {f"flag {name}": margin for name, margin in flags.items()}
    referring = {
        name: flags[name] for name in result["diseases"] if settings["refers"][classes.index(name)] > 0
    }
    referred = max(referring.values(), default=-np.inf if result["diseases"] else 0.0)
    if "conjunctiva" in gauges:
        return found | _conjunctiva_margins(gauges["conjunctiva"], settings, referred, budget)

    step = budget["quality"]
    not_fundus, _, *causes, disc_out, macula_out = gauges["verdicts"]
    fundus = over(0.5, not_fundus, step)
    poor = over(settings["min_quality"], result["quality"]["score"], step)
    disc, fovea = (
        min(over(0.5, out, step), over(belief, MIN_LANDMARK_BELIEF, step))
        for out, belief in zip((disc_out, macula_out), gauges["landmark_belief"], strict=True)
    )
    faults = {
        "disc_not_in_view": -disc,
        "macula_not_in_view": -fovea,
        "too_small": over(MIN_FIELD_PX, result["field_box"][2], 1),
        "no_vessels": 0.0,
    }
    # After `not_fundus` the later gauges are never read, so their margins are 0: they could go either way.
    if "vessel_fraction" in gauges:
        fraction, least = gauges["vessel_fraction"], settings["min_vessel_fraction"]
        share = 2 * (1 - budget["dice"])  # by which a mask can grow or shrink and keep that Dice
        faults["no_vessels"] = max(
            over(least, fraction, share * least),
            over(fraction, MAX_VESSEL_FRACTION, share * MAX_VESSEL_FRACTION),
        )
    judged = -max(poor, *faults.values())
    for index, name in enumerate(CAUSES):
        rival = max(causes[:index] + causes[index + 1 :])
        faults[name] = min(poor, max(over(causes[index], 0.5, step), over(causes[index], rival, 2 * step)))

    sure = [
        min(
            margin,
            over(result["diseases"][name]["probability"], settings["confident"], budget["probability"]),
        )
        for name, margin in referring.items()
    ]
    confident = max(sure, default=referred)
    confident = min(confident, -min(faults["no_vessels"], max(faults["too_dark"], faults["too_small"])))

    diameter_px = gauges.get("disc_diameter_px", MIN_DISC_DIAMETER_PX)
    large = over(diameter_px, MIN_DISC_DIAMETER_PX, (1 - budget["disc_dice"]) * MIN_DISC_DIAMETER_PX)
    measurable = min(
        -max(poor, faults["too_small"]),
        over(gauges.get("zone_b_coverage", MIN_ZONE_COVERAGE), MIN_ZONE_COVERAGE, 1 - budget["disc_dice"]),
        over(gauges.get("zone_b_vessels", MIN_VESSELS), MIN_VESSELS, 1),
    )
    across, down = gauges["fovea_to_disc"]
    on_a_fundus = {
        "outcome refer": max(confident, min(referred, judged)),
        "outcome retake": min(-judged, -confident),
        "outcome no_finding": min(judged, -referred),
        **found,
        **{f"reason {name}": margin for name, margin in faults.items()},
        "disc found": min(disc, large),
        "fovea found": fovea,
        "avr measured": min(disc, large, measurable),
        "right eye": min(disc, fovea, over(across, abs(down), 2 * budget["fovea"])),
        "left eye": min(disc, fovea, over(-across, abs(down), 2 * budget["fovea"])),
    }
    return {
        "outcome not_fundus": -fundus,
        "reason not_fundus": -fundus,
        **{name: min(fundus, margin) for name, margin in on_a_fundus.items()},
    }
