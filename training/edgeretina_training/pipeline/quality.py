"""From the survey's verdicts to a quality score and the reasons for a retake."""

import torch
from torch import Tensor

from .segments import MAX_VESSEL_FRACTION

VERDICTS = (
    "not_fundus",
    "ungradable",
    "blurred",
    "too_dark",
    "glare",
    "stray_light",
    "disc_not_in_view",
    "macula_not_in_view",
)
CAUSES = slice(2, 6)  # the verdicts that say why a photo is ungradable
OUT_OF_VIEW = slice(6, 8)
MIN_FIELD_PX = 224
MIN_LANDMARK_BELIEF = 0.3  # of a heat map, near its peak

# In the order of the `faults` tensor.
ADVICE = {
    "not_fundus": "This does not look like a colour photo of a retina. Check that it is the right file.",
    "blurred": "Focus again, clean the lens, and ask the patient to blink and then hold still.",
    "too_dark": "Raise the flash, or darken the room and wait for the pupil to widen.",
    "glare": "Centre the camera on the pupil, check its distance from the eye, and lower the flash.",
    "stray_light": "Shade the lens and move in until the retina fills the frame.",
    "disc_not_in_view": "Ask the patient to look towards their nose, until the optic disc is in view.",
    "macula_not_in_view": "Ask the patient to look straight into the camera, to centre the macula.",
    "too_small": f"The retina is under {MIN_FIELD_PX} pixels across. Use the camera's full-size file.",
    "no_vessels": "Hardly any vessels can be seen. Focus again; if that does not help, the eye may be hazy.",
}


def judge_quality(
    verdicts: Tensor, landmark_belief: Tensor, field_side_px: Tensor, min_score: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Probabilities of VERDICTS to a score, a bool for each of ADVICE but the last, and landmarks in view.

    Each test is written so that a NaN fails it.
    """
    score = (1 - verdicts[0]) * (1 - verdicts[1])
    is_fundus = verdicts[:1] < 0.5
    causes = verdicts[CAUSES]
    named = ~(causes < causes.max().clamp(max=0.5)) & ~(score >= min_score)
    in_view = (verdicts[OUT_OF_VIEW] < 0.5) & (landmark_belief > MIN_LANDMARK_BELIEF) & is_fundus
    faults = torch.cat([named, ~in_view, ~(field_side_px[None] >= MIN_FIELD_PX - 1)])
    return score, torch.cat([~is_fundus, faults & is_fundus]), in_view


def vessels_missing(is_vessel: Tensor, min_fraction: Tensor) -> Tensor:
    """From each pixel's logit: too few vessels to judge a retina by, or too many for any retina."""
    fraction = (is_vessel > 0).float().mean()
    return ~((fraction >= min_fraction) & (fraction <= MAX_VESSEL_FRACTION))
