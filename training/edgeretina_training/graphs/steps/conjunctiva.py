"""The steps for a photo of the conjunctiva."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .. import field, outcome
from ..checks import Check, Checklist, Fault, Reading, margins
from ..pooling import evidence_of
from ..resample import shrink, size_of
from ..views import VIEW_LIMIT, survey_view
from .diseases import DiseaseLogits, Patient, sum_up

WORKING_SIZE_PX = 448
GAUGE_PX = 112
LIT_LEVEL = 12
# A shape that fills less of its bounding box was cut out by hand, and so holds no eyelid.
CUT_OUT_FILL = 0.65
SKIN_SATURATION, LASH_SHARE_OF_LEVEL = 0.3, 0.35
# The usual value and the spread, in tissue, of the logarithms of red / green, green / blue and red.
USUAL_COLOUR, COLOUR_SPREAD = (0.4, 0.0, 5.2), (1 / 4, 1 / 6, 1 / 3)

_FAULTS = {
    "too_small": Fault(
        "The conjunctiva takes too few pixels. Move closer, or use the camera's full-size file."
    ),
    "blurred": Fault("Focus again, and ask the patient to hold still."),
    "low_contrast": Fault("Light the eye evenly, and avoid both glare and shadow."),
    "not_red": Fault(
        "No red vessels or tissue show. Check that it is the right file, and the white balance."
    ),
    "eyelid_covered": Fault(
        "Skin or lashes cover too much. Hold the lids apart, or crop to the conjunctiva."
    ),
}
_GAUGES = (
    "its size in pixels",
    "its sharpness",
    "its contrast",
    "its redness",
    "the share that no eyelid covers",
)
CONJUNCTIVA = Checklist(
    _FAULTS, {name: Check(name, words) for name, words in zip(_FAULTS, _GAUGES, strict=True)}
)
QUALITY_MARGINS = {name: CONJUNCTIVA.margin(name, "quality") for name in _FAULTS}


def prepare_square(photo: Tensor) -> tuple[Tensor, Tensor]:
    """Crops the black surround from uint8 (H, W, 3). Returns float (1, 3, 448, 448) and its box."""
    size = torch.stack([size_of(photo, 1), size_of(photo, 0)])
    lit = (field.sample_grid(photo, size).amax(0) > LIT_LEVEL).float()
    low, high = field.bounds(lit + (lit.max() == 0).float(), size)
    low, high = low.floor().clamp(min=0), high.ceil().minimum(size)
    return field.cut_square(photo, low, high, WORKING_SIZE_PX)


def measure_gauges(square: Tensor, side_px: Tensor) -> Tensor:
    """(5,): size, sharpness, contrast, redness, and the share that no eyelid covers. More is better."""
    small = shrink(square, GAUGE_PX)
    lit = _lit(small)
    boxed = lit.amax(2, keepdim=True) * lit.amax(3, keepdim=True)
    inner = -F.max_pool2d(-F.pad(boxed, [3] * 4), 7, 1)  # or the bars around a wide photo would be its edges
    green, area = small[:, 1:2], inner.sum() + 1
    level = (green * inner).sum() / area
    contrast = ((green - level).abs() * inner).sum() / area / 255

    soft = F.avg_pool2d(green, 3, 1, 1)
    fine, coarse = ((a - F.avg_pool2d(a, 3, 1, 1)).abs() * inner for a in (green, soft))
    sharpness = 1 - (coarse.sum() + 0.05 * area) / (fine.sum() + 0.05 * area)

    tint = F.avg_pool2d(small, 7, 1, 3)  # wider than a vessel
    most, least = tint.amax(1, keepdim=True), tint.amin(1, keepdim=True)
    redness = ((tint[:, :1] - tint[:, 1:].mean(1, keepdim=True)).relu() * inner).sum() / (
        (most * inner).sum() + 1
    )
    skin = (10 * ((most - least) / (most + 1) - SKIN_SATURATION) + 0.5).clamp(0, 1)
    lashes = (10 * (LASH_SHARE_OF_LEVEL - green / (level + 1)) + 0.5).clamp(0, 1)
    covered = (torch.maximum(skin, lashes) * lit * inner).sum() / ((lit * inner).sum() + 1)
    is_whole = (20 * (lit.sum() / (boxed.sum() + 1) - CUT_OUT_FILL)).clamp(0, 1)
    return torch.stack([side_px, sharpness, contrast, redness, 1 - covered * is_whole])


def _lit(square: Tensor) -> Tensor:
    return (square.amax(1, keepdim=True) / LIT_LEVEL - 0.5).clamp(0, 1)


def view(square: Tensor, colour_ratios: bool) -> Tensor:
    """What the network sees: the plain pixels, or their colour ratios and brightness on a blank surround.

    In plain pixels, a cut-out's edge is far stronger than the few grey levels that tell pale from pink.
    """
    if not colour_ratios:
        return survey_view(square)
    red, green, blue = (square + 4).log().unbind(1)
    usual, spread = torch.tensor([USUAL_COLOUR, COLOUR_SPREAD], device=square.device)[
        ..., None, None
    ].unbind()
    colours = (torch.stack([red - green, green - blue, red], 1) - usual) / spread
    return colours.clamp(-VIEW_LIMIT, VIEW_LIMIT) * -F.max_pool2d(-_lit(square), 3, 1, 1)


class Prepared(NamedTuple):
    field_box: Tensor
    gauges: Tensor
    disease_view: Tensor


def prepare(photo: Tensor, photo_size: Tensor, *, size_px: int, colour_ratios: bool) -> Prepared:
    square, box = prepare_square(photo)
    box = field.at_full_size(box, photo, photo_size)
    return Prepared(box, measure_gauges(square, box[2]), view(shrink(square, size_px), colour_ratios))


class Judged(NamedTuple):
    quality_score: Tensor  # 0.5 where the worst gauge is at its limit
    faults: Tensor
    outcome: Tensor
    rule: Tensor
    fault_rule: Tensor
    quality_margins: Tensor  # as shares of each limit
    eye: Tensor
    eye_seen: Tensor


def interpret_quality(gauges: Tensor, quality_limits: Tensor, stated_eye: Tensor) -> Judged:
    readings = {name: Reading(gauges[at], quality_limits[at]) for at, name in enumerate(_FAULTS)}
    faults, rule = CONJUNCTIVA.judge(readings)
    score = (gauges / (2 * quality_limits).clamp(min=1e-6))[:-1].min()
    uncovered = 1 - (1 - gauges[-1]) / (2 * (1 - quality_limits[-1])).clamp(min=1e-6)
    eye = stated_eye.int()
    return Judged(
        quality_score=torch.minimum(score, uncovered).clamp(0, 1),
        faults=faults,
        outcome=outcome.outcome_before_diseases(faults, CONJUNCTIVA).int(),
        rule=rule,
        fault_rule=rule.clone(),
        quality_margins=margins(readings, QUALITY_MARGINS) / quality_limits.clamp(min=1e-6),
        eye=eye,
        eye_seen=eye - eye,
    )


def pool_diseases(disease_maps: Tensor) -> DiseaseLogits:
    return DiseaseLogits(disease_maps[0].mean((1, 2)), evidence_of(disease_maps[0]))


def patient(
    photo_outcomes: Tensor,
    photo_sides: Tensor,
    photo_probabilities: Tensor,
    photo_flags: Tensor,
    *,
    classes: Sequence[str],
) -> Patient:
    """The label is the person's, not an eye's, so one cleared photo clears them unless another refers."""
    outcomes = photo_outcomes.long()
    cleared = torch.where(outcome.any_of(outcomes == outcome.NO_FINDING), outcome.NO_FINDING, outcome.RETAKE)
    decided = torch.where(outcome.any_of(outcomes == outcome.REFER), outcome.REFER, cleared)
    return sum_up(decided, outcomes, photo_sides.long(), photo_probabilities, photo_flags, classes)
