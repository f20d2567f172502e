"""Parity for format 1. Its graphs give no margins, so they are computed here from its stored figures."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..backends.interface import Tensors

_CAUSES = ("blurred", "too_dark", "glare", "stray_light")
_CONJUNCTIVA_GAUGES = ("too_small", "blurred", "low_contrast", "not_red", "eyelid_covered")
_REDEFINED_IN_THE_HOST = ("fractal_dimension", "bifurcation")
_STILL_COMPARABLE = ("avr", "cup_to_disc_ratio")  # with the graphs of a later format


def read_gauges(tensors: Tensors) -> dict[str, Any]:
    """The figures that a reference of format 1 holds, from the tensors of such a bundle."""
    if "landmark_maps" not in tensors:
        return {"conjunctiva": tensors["gauges"].tolist()}
    heat = tensors["landmark_maps"][0].astype(np.float64)
    belief = np.exp(heat - heat.max((1, 2), keepdims=True))
    belief /= belief.sum((1, 2), keepdims=True)
    rows, columns = np.indices(heat.shape[1:])
    peaks = [np.unravel_index(plane.argmax(), plane.shape) for plane in belief]
    near = [np.hypot(rows - row, columns - column) < 2.5 for row, column in peaks]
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


def margins(
    gauges: Mapping[str, Any], result: Mapping[str, Any], settings: Mapping[str, Any]
) -> dict[str, float]:
    """Each figure less the limit that format 1 had for it."""
    if "conjunctiva" in gauges:
        columns = zip(_CONJUNCTIVA_GAUGES, gauges["conjunctiva"], settings["quality_limits"], strict=True)
        return {name: (gauge - limit) / max(limit, 1e-6) for name, gauge, limit in columns}
    not_fundus, _, *causes, disc_out, macula_out = gauges["verdicts"]
    (disc_belief, fovea_belief), (across, down) = gauges["landmark_belief"], gauges["fovea_to_disc"]
    later = {
        "enough_vessels": ("vessel_fraction", 1, settings["min_vessel_fraction"]),
        "enough_background": ("vessel_fraction", -1, 0.35),
        "disc_size": ("disc_diameter_px", 1, 40),
        "zone_b_coverage": ("zone_b_coverage", 1, 0.5),
        "zone_b_vessels": ("zone_b_vessels", 1, 2.5),
    }
    return {
        "fundus": 0.5 - not_fundus,
        "size": result["field_box"][2] - 223,
        "gradable": result["quality"]["score"] - settings["min_quality"],
        "disc_in_view": 0.5 - disc_out,
        "disc_belief": disc_belief - 0.3,
        "macula_in_view": 0.5 - macula_out,
        "fovea_belief": fovea_belief - 0.3,
        "level": abs(across) - abs(down),
        **{
            f"{name}_blamed": causes[at] - min(0.5, max(causes[:at] + causes[at + 1 :]))
            for at, name in enumerate(_CAUSES)
        },
        **{name: sign * (gauges[key] - limit) for name, (key, sign, limit) in later.items() if key in gauges},
    }


def comparable(measurements: Mapping[str, Any], has_format1_graphs: bool) -> dict[str, Any]:
    """Those of a reference's measurements that the device defines as format 1 did."""
    if not has_format1_graphs:
        return {name: each for name, each in measurements.items() if name in _STILL_COMPARABLE}
    return {
        name: each
        for name, each in measurements.items()
        if not any(part in name for part in _REDEFINED_IN_THE_HOST)
    }


def rule_inputs(faults: Any) -> Tensors:
    """The deciding graph of format 1 took the faults in two parts."""
    return {"survey_faults": faults[:-1], "no_vessels": np.asarray(faults[-1])}
