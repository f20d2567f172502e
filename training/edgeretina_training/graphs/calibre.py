"""CRAE and CRVE, built so that a small change in the network's output is a small change in them.

No segment is picked by a threshold. Each one enters with a weight: the share of zone B that it
crosses, times how sure its class is. So a vessel weighs 1 however many segments it is cut into.
"""

import math

import torch
from torch import Tensor

from edgeretina_runtime.measurements.catalogue import MIN_ZONE_COVERAGE, ZONES

from .checks import Reading
from .field import WORKING_SIZE_PX
from .lines import Lines, distance
from .lists import total_by

# Knudtson et al., "Revised formulas for summarizing retinal vessel diameters" (2003).
BRANCHING_COEFFICIENTS = (0.88, 0.95)  # arteries, veins
VESSELS_USED = 6
MIN_VESSELS = 2.5
SURE_VOTE = 0.9
ZONE_FADE_RADII = 0.25
TRUSTED_LENGTH_PX = 2
SHARED_RAMP = (0.12, 0.24)  # of a segment's area: from one vessel to an artery and a vein side by side

MEASUREMENT_REASONS = (
    None,
    "not_fundus",
    "poor_photo",
    "no_disc",
    "zone_outside_field",
    "too_few_arteries",
    "too_few_veins",
)


def zone_coverage(field_map: Tensor, centre: Tensor, radius: Tensor) -> Tensor:
    """(zones,): the share of each of ZONES that lies on `field_map`."""
    size = int(field_map.shape[0])
    cell = WORKING_SIZE_PX / size
    across, down = ((torch.arange(size) + 0.5 - centre / cell) ** 2).unbind()
    cells_away = (across + down[:, None]).sqrt().flatten()
    bounds = torch.tensor(list(ZONES.values())) * (radius / cell)
    within = (bounds[..., None] - cells_away + 0.5).clamp(0, 1) @ field_map.flatten()
    outer_less_inner = torch.tensor([-1.0, 1.0])
    return ((within * outer_less_inner).sum(1) / (math.pi * bounds**2 * outer_less_inner).sum(1)).clamp(0, 1)


def zone_b_vessels(lines: Lines, centre: Tensor, radius: Tensor) -> tuple[Tensor, Tensor]:
    """(2, S) each: every segment's width in zone B and its weight, as an artery and as a vein."""
    inner, outer = ZONES["zone_b"]
    first, last = ((distance(end, centre) / radius).clamp(inner, outer) for end in lines.ends)
    crossed = (last - first).abs() / (outer - inner)

    radii = distance(lines.points, centre) / radius
    in_zone = (1 + torch.minimum(radii - inner, outer - radii) / ZONE_FADE_RADII).clamp(0, 1)
    length, area, shared_area, leaning = (
        total_by(lines.segment, lines.trust * in_zone * values, lines.counts)
        for values in (lines.steps, lines.areas, lines.shared_areas, lines.leans)
    )
    width = area / length.clamp(min=1e-3)
    # Spurs, and the links inside a crossing, have no trusted point.
    presence = crossed * (length / TRUSTED_LENGTH_PX).clamp(max=1)

    # Vote only within the zone, since a whole segment's vote changes when a junction appears or vanishes.
    lean = leaning / area.clamp(min=1e-3) * torch.tensor([[-1.0], [1.0]])
    belief = (0.5 + lean / (2 * SURE_VOTE)).clamp(0, 1)
    shared = shared_area / area.clamp(min=1e-3)
    paired = ((shared - SHARED_RAMP[0]) / (SHARED_RAMP[1] - SHARED_RAMP[0])).clamp(0, 1)
    own_part = 0.5 + (0.5 - shared) * (lean * 10).clamp(-1, 1)
    return width * (1 - paired * (1 - own_part)), presence * (belief + paired * (1 - belief))


def knudtson(widths: Tensor, weights: Tensor) -> Tensor:
    """Combines `widths` and `weights`, each (2, S), into the artery and the vein equivalent.

    The segments, widest first, fill six places that each hold a weight of 1. With weights of 1
    these are the six widest vessels.
    """
    widths, order = widths.sort(1, descending=True)
    weights = weights.gather(1, order)
    filled = weights.cumsum(1)[:, None] - torch.arange(float(VESSELS_USED))[:, None]
    shares = filled.clamp(0, 1) - (filled - weights[:, None]).clamp(0, 1)
    places, fullness = (shares * widths[:, None]).sum(2), shares.sum(2)

    coefficient = torch.tensor(BRANCHING_COEFFICIENTS)[:, None]
    narrow = torch.tensor([5, 4, 3])
    # A vessel with no partner is carried over unchanged.
    three = (1 - (1 - coefficient) * fullness[:, narrow]) * _hypot(places[:, :3], places[:, narrow])
    widest, narrowest = three.amax(1, keepdim=True), three.amin(1, keepdim=True)
    middle = three.sum(1, keepdim=True) - widest - narrowest
    return (coefficient * _hypot(coefficient * _hypot(widest, narrowest), middle)).flatten()


def read_zone_b(coverage: Tensor, counts: Tensor) -> dict[str, Reading]:
    """Whether enough of zone B is in view, and enough arteries and veins cross it."""
    return {
        "zone_b_coverage": Reading(coverage, MIN_ZONE_COVERAGE),
        "zone_b_vessels": Reading(counts.min(), MIN_VESSELS),
        "arteries": Reading(counts[0], MIN_VESSELS),
        "veins": Reading(counts[1], MIN_VESSELS),
    }


def reasons_for_no_value(poor: Tensor, disc_found: Tensor, zone_b: dict[str, Reading]) -> Tensor:
    """int32 (4,), into MEASUREMENT_REASONS: for CRAE, CRVE, AVR and the cup-to-disc ratio."""
    reasons = torch.zeros(4)
    # A later one replaces an earlier one.
    for reason, applies, affected in (
        ("too_few_veins", ~zone_b["veins"].passes, [0, 1, 1, 0]),
        ("too_few_arteries", ~zone_b["arteries"].passes, [1, 0, 1, 0]),
        ("zone_outside_field", ~zone_b["zone_b_coverage"].passes, [1, 1, 1, 0]),
        ("no_disc", ~disc_found, [1, 1, 1, 1]),
        ("poor_photo", poor, [1, 1, 1, 1]),
    ):
        reasons = torch.where(
            applies & (torch.tensor(affected) > 0), MEASUREMENT_REASONS.index(reason), reasons
        )
    return reasons.int()


def _hypot(first: Tensor, second: Tensor) -> Tensor:
    return (first * first + second * second).sqrt()
