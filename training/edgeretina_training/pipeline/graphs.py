"""The steps of a screening, each one exported as a graph. An argument's name is the name of its tensor."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..networks.classifier import class_logits
from . import calibre, field, landmarks, outcome, quality, views
from .checks import Checklist, Margin, Reading, margins
from .lines import distance, trace_lines
from .lists import paint
from .quality import FUNDUS
from .resample import shrink, size_of
from .segments import find_segments
from .vote import vote


class Prepared(NamedTuple):
    square: Tensor  # (1, 3, 768, 768)
    field_box: Tensor  # left, top and side, in the full-size photo's pixels
    survey_view: Tensor


def prepare(photo: Tensor, photo_size: Tensor) -> Prepared:
    """`photo` is uint8 (H, W, 3), perhaps shrunk; `photo_size` is its (width, height) before that."""
    square, box = field.prepare(photo)
    zoom = photo_size.max() / torch.maximum(size_of(photo, 0), size_of(photo, 1))
    return Prepared(square, box * zoom, views.survey_view(shrink(square, views.SURVEY_VIEW_PX)))


class Surveyed(NamedTuple):
    is_fundus: Tensor
    quality_score: Tensor
    # Later graphs replace these three. A graph cannot read a name that it gives, so they read the next two.
    faults: Tensor
    rule: Tensor
    outcome: Tensor
    survey_faults: Tensor
    survey_rule: Tensor
    survey_margins: Tensor
    too_poor: Tensor  # to measure
    disc_in_view: Tensor
    disc_guess: Tensor  # (x, y) as shares of the square
    fovea_found: Tensor
    fovea: Tensor
    eye: Tensor
    eye_seen: Tensor


_BY_THE_LANDMARKS = ("eye", "avr", "reason retina_hidden", "reason field_too_wide")
SURVEY_MARGINS = {
    "fundus": Margin("quality", ("",)),
    "size": FUNDUS.margin("size", 1.0),
    "gradable": FUNDUS.margin(
        "blurred", "quality", *(f"reason {name}" for name in (*quality.CAUSES, "one_colour"))
    ),
    **{f"{cause}_blamed": Margin(0.16, (f"reason {cause}",)) for cause in quality.CAUSES},
    **{name: FUNDUS.margin(name, 0.01) for name in ("sharpness", "colour", "wholeness")},
    **{
        name: FUNDUS.margin(name, "quality", "disc", *_BY_THE_LANDMARKS)
        for name in ("disc_in_view", "disc_belief")
    },
    **{
        name: FUNDUS.margin(name, "quality", "fovea", *_BY_THE_LANDMARKS)
        for name in ("macula_in_view", "fovea_belief")
    },
    "span": FUNDUS.margin("span", "fovea"),
    "coverage": FUNDUS.margin("coverage", "quality"),
    "level": Margin(0.1, ("eye",)),
}


def interpret_survey(
    verdict_maps: Tensor,
    landmark_maps: Tensor,
    survey_view: Tensor,
    field_box: Tensor,
    stated_eye: Tensor,
    min_quality: Tensor,
) -> Surveyed:
    points, belief = landmarks.locate(landmark_maps[0])
    verdicts = verdict_maps[0].mean((1, 2)).sigmoid()
    pixels = views.pixels_of(survey_view)
    readings = quality.read_survey(verdicts, points, belief, field_box[2], pixels, min_quality)
    faults, rule = FUNDUS.judge(readings)
    is_fundus = readings["fundus"].passes
    has_disc = is_fundus & readings["disc_in_view"].passes & readings["disc_belief"].passes
    has_fovea = is_fundus & readings["macula_in_view"].passes & readings["fovea_belief"].passes

    eye, readings["level"] = landmarks.which_eye(points)
    readings |= quality.read_causes(verdicts)
    seen = (has_disc & has_fovea).int() * eye
    return Surveyed(
        is_fundus=is_fundus,
        quality_score=readings["gradable"].figure,
        faults=faults,
        rule=rule,
        outcome=outcome.outcome_before_diseases(faults, FUNDUS).int(),
        survey_faults=faults.clone(),
        survey_rule=rule.clone(),
        survey_margins=margins(readings, SURVEY_MARGINS),
        too_poor=FUNDUS.any_with(faults, "bars_measuring"),
        disc_in_view=has_disc,
        disc_guess=points[0],
        fovea_found=has_fovea,
        fovea=_on_photo(points[1], field_box),
        eye=torch.where(stated_eye > 0, stated_eye.int(), seen),
        eye_seen=seen,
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
    readings = quality.read_vessels(vessel_logits[:, :1], min_vessel_fraction)
    faults, rule = FUNDUS.judge(readings)
    return VesselsChecked(
        faults | survey_faults.bool(),
        torch.where(survey_rule[0] > 0, survey_rule, rule),
        margins(readings, VESSEL_MARGINS),
    )


class VesselView(NamedTuple):
    vessel_view: Tensor
    field_map: Tensor  # (64, 64) over the square: 1 in the field of view


def prepare_vessels(square: Tensor) -> VesselView:
    inner = views.inner_field(shrink(square, views.COARSE))
    return VesselView(views.vessel_view(square), F.max_pool2d(inner, 3, 1, 1)[0, 0])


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
    skeleton_shared_areas: Tensor
    skeleton_votes: Tensor


def interpret_vessels(vessel_logits: Tensor) -> VotedVessels:
    side = field.WORKING_SIZE_PX
    is_vessel, is_vein = vessel_logits.view(2, side, side).unbind()
    coverage = is_vessel.sigmoid()
    segments = find_segments(is_vessel > 0)
    tally = vote(segments, coverage, is_vein)
    position, real = segments.pixels.position, segments.pixels.real()
    votes = tally.pixel_votes * real
    sides = paint(position, (127.99 + 127 * votes).byte(), side * side, 127).view(side, side)
    classes = (real + (votes > 0).float()).byte()
    return VotedVessels(
        vessel_map=torch.stack([_as_bytes(coverage), sides]),
        vessel_mask=paint(position, classes, side * side).view(side, side),
        vessel_fraction=(size_of(position, 0) - 1) / side**2,
        skeleton_positions=segments.skeleton.position,
        skeleton_labels=segments.label,
        skeleton_ranks=segments.rank,
        skeleton_junctions=segments.junctions,
        skeleton_areas=tally.area,
        skeleton_shared_areas=tally.shared_area,
        skeleton_votes=tally.votes,
    )


class DiscView(NamedTuple):
    disc_view: Tensor
    disc_corner: Tensor  # the crop's, in working pixels


def prepare_disc(square: Tensor, disc_guess: Tensor) -> DiscView:
    crop, corner = landmarks.crop_disc(square, disc_guess)
    return DiscView(views.disc_view(crop), corner)


class Outlined(NamedTuple):
    disc_found: Tensor
    disc_map: Tensor  # uint8 (2, 160, 160): the disc's and the cup's probability
    disc_mask: Tensor  # uint8 (160, 160): 0 background, 1 rim, 2 cup
    disc_box: Tensor  # where those two lie on the photo
    disc_center: Tensor
    disc_diameter_px: Tensor
    disc_circle: Tensor  # x, y and radius in working pixels, with (0, 0) at the square's corner
    cup_to_disc_ratio: Tensor
    disc_margins: Tensor


DISC_MARGINS = {"disc_size": Margin(3.2, ("disc", "avr"))}


def interpret_disc(
    disc_logits: Tensor, disc_corner: Tensor, disc_in_view: Tensor, field_box: Tensor
) -> Outlined:
    outlines = landmarks.outline_disc(disc_logits[0])
    centre, diameter = landmarks.disc_extent(outlines[0])
    step = landmarks.DISC_CROP_PX / landmarks.DISC_VIEW_PX
    centre, diameter = disc_corner + centre * step, diameter * step
    zoom = field_box[2] / field.WORKING_SIZE_PX
    size = Reading(diameter, landmarks.MIN_DISC_DIAMETER_PX)
    return Outlined(
        disc_found=disc_in_view.bool() & size.passes,
        disc_margins=margins({"disc_size": size}, DISC_MARGINS),
        disc_map=_as_bytes(outlines),
        disc_mask=(outlines > 0.5).float().sum(0).byte(),
        disc_box=torch.cat([field_box[:2] + disc_corner * zoom, zoom[None] * landmarks.DISC_CROP_PX]),
        disc_center=_on_photo(centre / field.WORKING_SIZE_PX, field_box),
        disc_diameter_px=diameter * zoom,
        disc_circle=torch.cat([centre, diameter[None] / 2]),
        cup_to_disc_ratio=landmarks.cup_to_disc_ratio(outlines),
    )


class Measured(NamedTuple):
    measurement_values: Tensor  # in the order of the manifest's `measurements`; 0 where there is a reason
    measurement_microns: Tensor  # 0 where it is no length, or the scale is unknown
    measurement_reasons: Tensor  # int32, into the manifest's `measurement_reasons`; 0 where there is a value
    zone_coverage: Tensor  # the share of zones B and C that is in the field
    zone_b_counts: Tensor  # of arteries and of veins; one that crosses half of the zone counts as a half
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


MEASUREMENT_MARGINS = {"zone_b_coverage": Margin(0.08, ("avr",)), "zone_b_vessels": Margin(1.0, ("avr",))}


def interpret_measurements(
    skeleton_positions: Tensor,
    skeleton_labels: Tensor,
    skeleton_ranks: Tensor,
    skeleton_junctions: Tensor,
    skeleton_areas: Tensor,
    skeleton_shared_areas: Tensor,
    skeleton_votes: Tensor,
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
        skeleton_shared_areas,
        skeleton_votes,
    )
    centre, radius = disc_circle[:2, None], disc_circle[2].clamp(min=1)
    coverage = calibre.zone_coverage(field_map, centre, radius)
    widths, weights = calibre.zone_b_vessels(lines, centre, radius)
    equivalents, counts = calibre.knudtson(widths, weights), weights.sum(1)
    readings = calibre.read_zone_b(coverage[0], counts)
    reasons = calibre.reasons_for_no_value(too_poor.bool(), disc_found.bool(), readings)
    has_value = (reasons == 0).float()
    avr = equivalents[:1] / equivalents[1:].clamp(min=1e-3)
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
    """A user's own masks, as uint8 (6, 768, 768): vessel, artery, vein, disc, cup, field."""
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


class DiseaseView(NamedTuple):
    disease_view: Tensor


def prepare_diseases(square: Tensor, *, size_px: int) -> DiseaseView:
    return DiseaseView(views.disease_view(shrink(square, size_px)))


class DiseaseLogits(NamedTuple):
    disease_logits: Tensor  # before calibration
    evidence: Tensor  # uint8 (classes, h, w), 255 where each class's evidence is strongest


def pool_diseases(disease_maps: Tensor, *, classes: Sequence[str], single_label: bool) -> DiseaseLogits:
    return DiseaseLogits(
        class_logits(disease_maps, classes, single_label)[0], evidence_of(disease_maps[0, : len(classes)])
    )


def evidence_of(maps: Tensor) -> Tensor:
    return _as_bytes(torch.exp((maps - maps.amax((1, 2), keepdim=True)) / 2))


class Decided(NamedTuple):
    probabilities: Tensor
    flags: Tensor
    outcome: Tensor
    rule: Tensor


def interpret_diseases(
    disease_logits: Tensor,
    faults: Tensor,
    fault_rule: Tensor,
    calibration_scale: Tensor,
    calibration_bias: Tensor,
    thresholds: Tensor,
    refers: Tensor,
    min_normal: Tensor,
    confident: Tensor,
    confident_if_spoiled: Tensor,
    *,
    classes: Sequence[str],
    checklist: Checklist,
) -> Decided:
    """On a photo with a fault, a disease refers only from the probability `confident`. If the fault can mimic
    disease, it must also reach its own `confident_if_spoiled`."""
    probabilities = (disease_logits * calibration_scale + calibration_bias).sigmoid()
    cut_offs = torch.maximum(thresholds, confident * outcome.any_of(faults))
    cut_offs = torch.maximum(cut_offs, confident_if_spoiled * checklist.any_with(faults, "can_mimic_disease"))
    before = outcome.outcome_before_diseases(faults.bool(), checklist)
    decided, rule = outcome.photo_outcome(
        probabilities,
        cut_offs,
        refers,
        min_normal,
        before,
        fault_rule,
        classes,
        len(checklist.explanations()),
    )
    return Decided(probabilities, probabilities >= thresholds, decided.int(), rule)


class Patient(NamedTuple):
    outcome: Tensor
    has_diseases: Tensor
    probabilities: Tensor
    flags: Tensor
    deciding_photos: Tensor  # the left eye's and the right's; -1 for an eye with no photo


def patient(
    photo_outcomes: Tensor,
    photo_sides: Tensor,
    photo_eyes_seen: Tensor,
    photo_probabilities: Tensor,
    photo_flags: Tensor,
    *,
    classes: Sequence[str],
) -> Patient:
    outcomes, sides = photo_outcomes.long(), photo_sides.long()
    is_normal = torch.tensor([name == "normal" for name in classes])
    probabilities, has_diseases = outcome.patient_probabilities(photo_probabilities, outcomes, is_normal)
    return Patient(
        outcome=outcome.patient_outcome(outcomes, sides, photo_eyes_seen.long(), photo_probabilities).int(),
        has_diseases=has_diseases,
        probabilities=probabilities,
        flags=photo_flags.amax(0) > 0,
        deciding_photos=outcome.deciding_photos(outcomes, sides).int(),
    )


def _on_photo(shares: Tensor, field_box: Tensor) -> Tensor:
    """Shares of the square to the photo's (x, y), where (0, 0) is the middle of the first pixel."""
    return field_box[:2] + shares * field_box[2] - 0.5


def _as_bytes(shares: Tensor) -> Tensor:
    return (shares * 255.99).byte()
