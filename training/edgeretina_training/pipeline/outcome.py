"""The outcome for a photo and for a patient. Each test is written so that a NaN never clears anyone."""

import torch
from torch import Tensor

from .quality import ADVICE

_BLANK = ("too_dark", "too_small", "no_vessels")
OUTCOMES = (None, "not_fundus", "refer", "retake", "no_finding")
UNDECIDED, NOT_FUNDUS, REFER, RETAKE, NO_FINDING = range(5)


def outcome_before_diseases(faults: Tensor) -> Tensor:
    """`faults` is a bool per reason, with `not_fundus` first."""
    return torch.where(faults[0], NOT_FUNDUS, torch.where(any_of(faults), RETAKE, UNDECIDED))


def photo_outcome(
    probabilities: Tensor, flags: Tensor, refers: Tensor, faults: Tensor, confident: Tensor
) -> Tensor:
    """A flagged disease refers; on a poor photo, only one whose probability reaches `confident`.

    A dark or tiny picture with no vessels shows nothing, though the network would call it a cataract.
    """
    too_dark, too_small, no_vessels = (faults[list(ADVICE).index(name)] for name in _BLANK)
    flags = flags & ~(no_vessels & (too_dark | too_small))
    judged = ~any_of(faults) & ~any_of(~(probabilities >= 0))
    referred = any_of(flags & (refers > 0) & (judged | (probabilities >= confident)))
    return torch.where(
        faults[0], NOT_FUNDUS, torch.where(referred, REFER, torch.where(judged, NO_FINDING, RETAKE))
    )


def patient_outcome(outcomes: Tensor, sides: Tensor, eyes_seen: Tensor) -> Tensor:
    """Each is (photos,); `sides` is the eye that the caller gave and `eyes_seen` the one seen.

    Clearing takes a cleared photo on each side, and the two must show different eyes. So one photo
    given twice, or one eye photographed twice, is a retake.
    """
    cleared = (outcomes == NO_FINDING) & (eyes_seen > 0) & (sides > 0)
    pairs = cleared[:, None] & cleared & (sides[:, None] != sides) & (eyes_seen[:, None] != eyes_seen)
    unjudged = torch.where(any_of(outcomes != NOT_FUNDUS), RETAKE, NOT_FUNDUS)
    return torch.where(any_of(outcomes == REFER), REFER, torch.where(any_of(pairs), NO_FINDING, unjudged))


def patient_probabilities(
    probabilities: Tensor, outcomes: Tensor, is_normal: Tensor
) -> tuple[Tensor, Tensor]:
    """Over photos, each disease's highest and the lowest `normal`; and whether any photo had them."""
    scored = (outcomes >= REFER)[:, None]
    lowest, highest = torch.where(scored, probabilities, 1.0).amin(0), (probabilities * scored).amax(0)
    return torch.where(is_normal, lowest, highest), any_of(scored)


def deciding_photos(outcomes: Tensor, sides: Tensor) -> Tensor:
    """(2,): for the left and the right eye, the first photo with the most telling outcome, or -1."""
    weight = torch.tensor([1.0, 2.0, 5.0, 3.0, 4.0])[outcomes] * (sides == torch.tensor([[1], [2]]))
    return torch.where(weight.amax(1) > 0, weight.argmax(1), -1)


def any_of(flags: Tensor) -> Tensor:
    return flags.float().sum() > 0
