"""From centre lines and the disc to measurements. They come from a screening or from a user's masks."""

from typing import NamedTuple

import torch
from torch import Tensor

from .. import calibre, field, landmarks, views
from ..checks import Margin, margins
from ..lines import distance, trace_lines
from ..resample import shrink


class Measured(NamedTuple):
    measurement_values: Tensor  # in the order of the manifest's `measurements`; 0 where there is a reason
    measurement_microns: Tensor  # 0 for a ratio, or if the scale is unknown
    measurement_reasons: Tensor  # int32, into the manifest's `measurement_reasons`; 0 where there is a value
    zone_coverage: Tensor  # the share of zones B and C that is in the field
    zone_b_counts: Tensor  # of arteries and of veins; one that is in doubt counts in part
    # The segment table, in the photo's pixels.
    segment_classes: Tensor  # int32: 1 artery, 2 vein
    segment_lengths_px: Tensor
    segment_widths_px: Tensor
    segment_distances_px: Tensor  # of the segment's middle from the disc's centre; 0 with no disc
    # Its centre lines, one after another, in working pixels. See `Lines`.
    segment_point_counts: Tensor
    segment_junctions: Tensor
    line_points: Tensor
    line_steps: Tensor
    line_areas: Tensor
    line_trust: Tensor
    measurement_margins: Tensor


MEASUREMENT_MARGINS = {
    "zone_b_coverage": Margin(0.08, ("avr",)),
    "zone_b_vessels": Margin(1.0, ("avr",)),
    "possible_avr": Margin("avr", ("avr",)),
}


def interpret_measurements(
    skeleton_positions: Tensor,
    skeleton_labels: Tensor,
    skeleton_ranks: Tensor,
    skeleton_junctions: Tensor,
    skeleton_areas: Tensor,
    skeleton_votes: Tensor,
    vessel_logits: Tensor,
    disc_found: Tensor,
    disc_circle: Tensor,
    cup_to_disc_ratio: Tensor,
    too_poor: Tensor,
    field_map: Tensor,
    field_box: Tensor,
    microns_per_px: Tensor,
) -> Measured:
    lines = trace_lines(
        skeleton_positions,
        skeleton_labels,
        skeleton_ranks,
        skeleton_junctions,
        skeleton_areas,
        skeleton_votes,
    )
    centre, radius = disc_circle[:2, None], disc_circle[2].clamp(min=1)
    coverage = calibre.zone_coverage(field_map, centre, radius)
    widths, counts = calibre.widest_vessels(*calibre.ring_crossings(vessel_logits, centre, radius))
    equivalents = calibre.knudtson(widths, counts)
    avr = equivalents[:1] / equivalents[1:].clamp(min=1e-3)
    readings = calibre.read_zone_b(coverage[0], counts, avr[0])
    reasons = calibre.reasons_for_no_value(too_poor.bool(), disc_found.bool(), readings)
    has_value = (reasons == 0).float()
    zoom = field_box[2] / field.WORKING_SIZE_PX
    return Measured(
        measurement_values=torch.cat([equivalents / (2 * radius), avr, cup_to_disc_ratio[None]]) * has_value,
        measurement_microns=torch.cat([equivalents * zoom * microns_per_px, torch.zeros(2)]) * has_value,
        measurement_reasons=reasons,
        zone_coverage=coverage * disc_found.float(),
        zone_b_counts=counts * disc_found.float(),
        segment_classes=(1 + (lines.votes[1:] > 0).float()).int(),
        segment_lengths_px=lines.lengths[1:] * zoom,
        segment_widths_px=lines.widths[1:] * zoom,
        segment_distances_px=distance(lines.middles, centre)[1:] * (zoom * disc_found.float()),
        segment_point_counts=lines.counts[1:].int(),
        segment_junctions=lines.junctions[:, 1:],
        line_points=lines.points[:, 1:],
        line_steps=lines.steps[1:],
        line_areas=lines.areas[1:],
        line_trust=lines.trust[1:],
        measurement_margins=margins(readings, MEASUREMENT_MARGINS),
    )


class FromMasks(NamedTuple):
    vessel_logits: Tensor
    field_map: Tensor
    disc_found: Tensor
    disc_circle: Tensor
    disc_diameter_px: Tensor
    cup_to_disc_ratio: Tensor


def interpret_masks(mask_planes: Tensor, field_box: Tensor) -> FromMasks:
    """Reads a user's own masks, as uint8 (6, 768, 768): vessel, artery, vein, disc, cup, field."""
    planes = mask_planes.float() / 255
    vessel, artery, vein = planes[:3].unbind()
    logits = torch.stack(
        [((vessel + 1e-4) / (1 + 1e-4 - vessel)).log(), 8 * (vein - artery) / (vessel + 1e-4)]
    )
    centre, diameter = landmarks.disc_extent(planes[3])
    return FromMasks(
        vessel_logits=logits[None],
        field_map=shrink(planes[None, 5:], views.COARSE)[0, 0],
        disc_found=diameter >= 2,
        disc_circle=torch.cat([centre, diameter[None] / 2]),
        disc_diameter_px=diameter * field_box[2] / field.WORKING_SIZE_PX,
        cup_to_disc_ratio=landmarks.cup_to_disc_ratio(planes[3:5]),
    )
