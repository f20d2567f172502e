"""Every measurement of one photo: a value, or the reason why there is none."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..backends.interface import Tensors
from ..bundle.manifest import BundleManifest
from .branching import Arms, bifurcations, broken_branches
from .catalogue import (
    FROM_THE_GRAPH,
    KINDS,
    LENGTH,
    MEASUREMENTS,
    MIN_ZONE_COVERAGE,
    ZONES,
    Definition,
    Measurement,
)
from .centre_lines import CentreLines, ratio_by_kind
from .spread import densities, fractal_dimensions
from .tortuosity import Bends
from .vein_signs import VeinWidths, beading, nicking

_SHAPE_ZONES = (None, "zone_c")


def name_measurements(tensors: Tensors, manifest: BundleManifest) -> dict[str, Measurement]:
    if "measurement_values" not in tensors or tensors["too_poor"]:
        reason: str | None = "poor_photo" if "measurement_values" in tensors else "not_fundus"
        return {name: Measurement(None, each.unit, reason) for name, each in MEASUREMENTS.items()}

    measured = {}
    columns = (tensors[f"measurement_{part}"].tolist() for part in ("values", "microns", "reasons"))
    for (name, definition), value, microns, code in zip(FROM_THE_GRAPH.items(), *columns, strict=True):
        reason = manifest.labels["measurement_reasons"][code]
        measured[name] = Measurement(None if reason else value, definition.unit, reason, microns or None)

    lines = CentreLines(tensors)
    coverage = dict(zip(ZONES, tensors["zone_coverage"].tolist(), strict=True))
    values = _from_centre_lines(lines, tensors) | {f"{zone}_coverage": coverage[zone] for zone in ZONES}
    disc_microns = (tensors["disc_diameter_px"] * tensors["microns_per_px"]).item()
    for name, definition in MEASUREMENTS.items():
        if name not in measured:
            value = float(values[name])
            if reason := _bar(definition, lines.disc is not None, coverage) or _lack(definition, value):
                measured[name] = Measurement(None, definition.unit, reason)
            else:
                microns = value * disc_microns if definition.unit == LENGTH else 0
                measured[name] = Measurement(value, definition.unit, None, microns or None)
    return measured


def _bar(definition: Definition, has_disc: bool, coverage: dict[str, float]) -> str | None:
    if definition.needs_disc and not has_disc:
        return "no_disc"
    return "zone_outside_field" if definition.zone and coverage[definition.zone] < MIN_ZONE_COVERAGE else None


def _lack(definition: Definition, value: float) -> str | None:
    return None if math.isfinite(value) else definition.when_missing


def _from_centre_lines(lines: CentreLines, tensors: Tensors) -> dict[str, Any]:
    """NaN where there is nothing to measure."""
    disc_px = 2 * lines.disc[1] if lines.disc else math.nan
    chosen = {zone: lines.within(lines.points, zone) for zone in (None, *ZONES)}
    bends, arms, mask = Bends(lines), Arms.of(lines), tensors["vessel_mask"]
    kinds, places, angles = bifurcations(lines)
    broken_kinds, broken_places = broken_branches(lines, mask)

    pairs: dict[tuple[str, str | None], Any] = {
        ("fractal_dimension", None): fractal_dimensions(lines, tensors["skeleton_positions"], mask),
        ("count", "zone_b"): tensors["zone_b_counts"].round(),
        **{("calibre", zone): lines.width_of(points) / disc_px for zone, points in chosen.items()},
    }
    covered = densities(lines, mask, tensors["field_map"], _SHAPE_ZONES)
    for zone, density in zip(_SHAPE_ZONES, covered, strict=True):
        arc_over_chord, bending, turning = bends.winding(chosen[zone])
        there = lines.within(places, zone)
        angled = there & ~np.isnan(angles)
        pairs |= {
            ("tortuosity", zone): arc_over_chord,
            ("curvature", zone): bending * disc_px,
            ("tortuosity_density", zone): turning * disc_px,
            ("density", zone): density,
            ("bifurcations", zone): np.bincount(
                np.append(kinds[there], broken_kinds[lines.within(broken_places, zone)]), minlength=2
            ),
            ("bifurcation_angle", zone): ratio_by_kind(kinds, np.where(angled, angles, 0), angled),
        }
    veins = VeinWidths(lines, tensors["vessel_map"][0], mask)
    return {"nicking_index": nicking(lines, arms, veins), "beading_index": beading(lines, veins)} | {
        "_".join(filter(None, (kind, name, zone))): value
        for (name, zone), pair in pairs.items()
        for kind, value in zip(KINDS, pair, strict=True)
    }
