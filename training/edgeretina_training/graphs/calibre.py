"""CRAE and CRVE, built so that a small change in the network's output is a small change in them.

They are measured on rings around the disc, straight from the logits. No centre line or junction plays a part,
so a pixel that joins two vessels can change only the ring that it lies on.
"""

import math
from itertools import product

import torch
from torch import Tensor

from edgeretina_runtime.measurements.catalogue import MIN_ZONE_COVERAGE, ZONES

from .checks import Reading
from .field import WORKING_SIZE_PX
from .lists import look_up

# Knudtson et al., "Revised formulas for summarizing retinal vessel diameters" (2003).
BRANCHING_COEFFICIENTS = (0.88, 0.95)  # arteries, veins
VESSELS_USED = 6
MIN_VESSELS = 2.5
MOST_AVR = 1.2  # eyes have about 0.7, so above this veins were taken for arteries
RINGS, RING_SAMPLES = 12, 768
RING_THICKNESS_PX = 2.5
MOST_CROSSINGS = 48  # of one ring by one kind. Any more count as one.
VESSEL_RAMP_LOGITS = 1.1  # a sample is background below minus this, and wholly vessel above it
CLASS_RAMP_LOGITS = 2.8  # likewise, from wholly artery to wholly vein

MEASUREMENT_REASONS = (
    None,
    "not_fundus",
    "poor_photo",
    "no_disc",
    "zone_outside_field",
    "too_few_arteries",
    "too_few_veins",
    "kinds_confused",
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


def sample_rings(vessel_logits: Tensor, centre: Tensor, radii: Tensor) -> tuple[Tensor, Tensor]:
    """(2, rings, samples) each: how much artery and vein lies on each ring's inner and outer edge."""
    angles = torch.arange(RING_SAMPLES) * (2 * math.pi / RING_SAMPLES)
    edges = torch.cat([radii - RING_THICKNESS_PX / 2, radii + RING_THICKNESS_PX / 2])[:, None]
    xs, ys = (centre[axis, 0] - 0.5 + edges * way for axis, way in enumerate((angles.cos(), angles.sin())))
    sampled = _interpolate(vessel_logits, xs.flatten(), ys.flatten())
    ramps = 2 * torch.tensor([VESSEL_RAMP_LOGITS, CLASS_RAMP_LOGITS]).view(2, 1, 1, 1)
    vessel, share_of_vein = (sampled.view(2, 2, RINGS, RING_SAMPLES) / ramps + 0.5).clamp(0, 1).unbind()
    vein = vessel * share_of_vein
    inner, outer = torch.stack([vessel - vein, vein], 1).unbind()
    return inner, outer


def _interpolate(planes: Tensor, xs: Tensor, ys: Tensor) -> Tensor:
    """Reads (1, 2, S, S) bilinearly at N places, giving (2, N). GridSample takes three times as long."""
    side = int(planes.shape[-1])
    xs, ys = xs.clamp(0.0, side - 1.001), ys.clamp(0.0, side - 1.001)
    left, top = xs.floor(), ys.floor()
    steps = [[row * side + column + plane * side**2] for row, column, plane in product((0, 1), repeat=3)]
    corners = look_up(planes.flatten(), (top * side + left).int() + torch.tensor(steps, dtype=torch.int32))
    upper, lower = corners.split(4)
    first, second = (upper + (lower - upper) * (ys - top)).split(2)
    return first + (second - first) * (xs - left)


def ring_crossings(vessel_logits: Tensor, centre: Tensor, radius: Tensor) -> tuple[Tensor, Tensor]:
    """(2, rings, crossings) each: the width and weight of each artery and vein that crosses a ring of zone B.

    Along a ring a vessel is a plateau. Its weight is half of its rise and fall, so 1 if it is surely there
    and surely of its kind. Its width is its area over that weight, corrected for its slant, which shows as a
    shift between the ring's inner and outer edge.
    """
    first, last = ZONES["zone_b"]
    radii = radius * (first + (last - first) * (torch.arange(RINGS) + 0.5) / RINGS)
    step_px = radii[:, None] * (2 * math.pi / RING_SAMPLES)
    inner, outer = sample_rings(vessel_logits, centre, radii)
    level = (inner + outer) / 2
    previous = level.roll(1, 2)

    begun = ((level > 0) & (previous <= 0)).float().cumsum(2).clamp(max=MOST_CROSSINGS)
    crossing = (begun * (begun < begun[..., -1:])).int().flatten(0, 1)  # the last may run on into the first
    slots = (crossing + MOST_CROSSINGS * torch.arange(2 * RINGS, dtype=torch.int32)[:, None]).flatten()
    area, relief, shift = (
        torch.zeros(2 * RINGS * MOST_CROSSINGS).scatter_add(0, slots, values.flatten()).view(2, RINGS, -1)
        for values in (level, (level - previous).abs(), (outer - inner).abs())
    )
    tangent = shift / relief.clamp(min=1e-3) * (step_px / RING_THICKNESS_PX)
    weights = relief / 2
    return area * step_px / (weights + 1e-3) / (1 + tangent * tangent).sqrt(), weights


def widest_vessels(widths: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """From `ring_crossings` to each kind's six widest vessels (2, 6), and its count of vessels (2,).

    On each ring the crossings, widest first, fill six places that each hold a weight of 1.
    """
    widths, order = widths.sort(2, descending=True)
    weights = weights.gather(2, order)
    filled = weights.cumsum(2)[:, None] - torch.arange(float(VESSELS_USED))[:, None, None]
    shares = filled.clamp(0, 1) - (filled - weights[:, None]).clamp(0, 1)
    return _over_rings((shares * widths[:, None]).sum(3)), _over_rings(weights.sum(2))


def _over_rings(values: Tensor) -> Tensor:
    """The mean of the last axis's middle half, which leaves out rings that meet a fork or a crossing."""
    return values.sort(-1).values[..., RINGS // 4 : -(RINGS // 4)].mean(-1)


def knudtson(places: Tensor, counts: Tensor) -> Tensor:
    """Combines the result of `widest_vessels` into the artery and the vein equivalent."""
    fullness = (counts[:, None] - torch.arange(float(VESSELS_USED))).clamp(0, 1)
    coefficient = torch.tensor(BRANCHING_COEFFICIENTS)[:, None]
    narrow = torch.tensor([5, 4, 3])
    # A vessel with no partner is carried over unchanged.
    three = (1 - (1 - coefficient) * fullness[:, narrow]) * _hypot(places[:, :3], places[:, narrow])
    widest, narrowest = three.amax(1, keepdim=True), three.amin(1, keepdim=True)
    middle = three.sum(1, keepdim=True) - widest - narrowest
    return (coefficient * _hypot(coefficient * _hypot(widest, narrowest), middle)).flatten()


def read_zone_b(coverage: Tensor, counts: Tensor, avr: Tensor) -> dict[str, Reading]:
    """Whether enough of zone B is in view, enough arteries and veins cross it, and the AVR is possible."""
    return {
        "zone_b_coverage": Reading(coverage, MIN_ZONE_COVERAGE),
        "zone_b_vessels": Reading(counts.min(), MIN_VESSELS),
        "possible_avr": Reading(-avr, -MOST_AVR),
        "arteries": Reading(counts[0], MIN_VESSELS),
        "veins": Reading(counts[1], MIN_VESSELS),
    }


def reasons_for_no_value(poor: Tensor, disc_found: Tensor, zone_b: dict[str, Reading]) -> Tensor:
    """int32 (4,), into MEASUREMENT_REASONS: for CRAE, CRVE, AVR and the cup-to-disc ratio."""
    reasons = torch.zeros(4)
    # A later one replaces an earlier one.
    for reason, applies, affected in (
        ("kinds_confused", ~zone_b["possible_avr"].passes, [1, 1, 1, 0]),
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
