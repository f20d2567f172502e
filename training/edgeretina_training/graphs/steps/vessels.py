"""The steps before and after the vessel network."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .. import field, quality, views
from ..checks import margins
from ..fused import to_bytes
from ..lists import paint
from ..quality import FUNDUS
from ..resample import size_of
from ..segments import find_segments
from ..vote import vote


class VesselView(NamedTuple):
    vessel_view: Tensor
    field_map: Tensor  # (64, 64) over the square: 1 in the field of view


def prepare_vessels(square: Tensor, coarse_square: Tensor) -> VesselView:
    inner = views.inner_field(coarse_square)
    return VesselView(views.vessel_view(square, coarse_square), F.max_pool2d(inner, 3, 1, 1)[0, 0])


class VotedVessels(NamedTuple):
    vessel_map: Tensor  # uint8 (2, 768, 768): how much of each pixel is vessel; its vote, over 127 for a vein
    vessel_mask: Tensor  # uint8 (768, 768): 0 background, 1 artery, 2 vein
    vessel_fraction: Tensor
    # The centre-line pixels in no useful order, after a sentinel. See `Segments` and `Tally`.
    skeleton_positions: Tensor
    skeleton_labels: Tensor
    skeleton_ranks: Tensor
    skeleton_junctions: Tensor
    skeleton_areas: Tensor
    skeleton_votes: Tensor


def interpret_vessels(vessel_logits: Tensor) -> VotedVessels:
    side = field.WORKING_SIZE_PX
    logits = vessel_logits.flatten()
    # The step is a little over 1 / 255, so that a logit of exactly 0 is background.
    steps = torch.tensor(1 / 254.999), torch.tensor(0, dtype=torch.uint8)
    coverage = to_bytes(logits[: side * side].sigmoid(), *steps).view(side, side)
    segments = find_segments(coverage > 127)
    position, real = segments.pixels.position, segments.pixels.real()
    tally = vote(segments, coverage, logits.gather(0, position + side * side))
    votes = tally.pixel_votes * real
    sides = paint(position, (127.99 + 127 * votes).byte(), side * side, 127).view(side, side)
    classes = (real + (votes > 0).float()).byte()
    return VotedVessels(
        vessel_map=torch.stack([coverage, sides]),
        vessel_mask=paint(position, classes, side * side).view(side, side),
        vessel_fraction=(size_of(position, 0) - 1) / side**2,
        skeleton_positions=segments.skeleton.position,
        skeleton_labels=segments.label,
        skeleton_ranks=segments.rank,
        skeleton_junctions=segments.junctions,
        skeleton_areas=tally.area,
        skeleton_votes=tally.votes,
    )


class VesselsChecked(NamedTuple):
    faults: Tensor
    fault_rule: Tensor
    vessel_margins: Tensor


# A mask can grow or shrink by 16% and keep a Dice of 0.92.
VESSEL_MARGINS = {
    "enough_vessels": FUNDUS.margin("enough_vessels", 0.0016),
    "enough_background": FUNDUS.margin("enough_background", 0.056),
}


def check_vessels(
    vessel_logits: Tensor, survey_faults: Tensor, survey_rule: Tensor, min_vessel_fraction: Tensor
) -> VesselsChecked:
    """A photo with no visible vessels is never cleared, whatever the survey says."""
    every_third_row = torch.embedding(vessel_logits.flatten(0, 2), torch.arange(1, field.WORKING_SIZE_PX, 3))
    readings = quality.read_vessels(every_third_row, min_vessel_fraction)
    faults, rule = FUNDUS.judge(readings)
    return VesselsChecked(
        faults | survey_faults.bool(),
        torch.where(survey_rule[0] > 0, survey_rule, rule),
        margins(readings, VESSEL_MARGINS),
    )
