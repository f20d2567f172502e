"""The outcome for a patient, from those of their photos."""

from typing import NamedTuple

import torch
from torch import Tensor

from .outcome import NO_FINDING, NOT_FUNDUS, REFER, RETAKE, any_of


class PatientRule(NamedTuple):
    outcome: int
    explanation: str


_EYES = ("left", "right")
A_PHOTO_REFERS = PatientRule(REFER, "A photo refers the patient, and its own explanation says why.")
# The first that holds decides.
PATIENT_RULES = [
    A_PHOTO_REFERS,
    *(
        PatientRule(
            REFER,
            f"The {eye} eye could not be judged in two different photos, and passed in none. "
            "A view that stays poor is itself a finding.",
        )
        for eye in _EYES
    ),
    PatientRule(NO_FINDING, "Each eye has a photo with no finding."),
    PatientRule(NOT_FUNDUS, "No picture is of a retina."),
    PatientRule(RETAKE, "Neither eye has a cleared photo."),
    *(PatientRule(RETAKE, f"The {eye} eye has no cleared photo.") for eye in _EYES),
    PatientRule(RETAKE, "The cleared photos do not show two different eyes."),
]


def patient_rule(outcomes: Tensor, sides: Tensor, eyes_seen: Tensor, probabilities: Tensor) -> Tensor:
    """An index into `PATIENT_RULES`, from a row for each photo. `sides` has the stated eyes.

    Clearing takes a cleared photo on each side, and the two must show different eyes. So one photo
    given twice, or one eye photographed twice, is a retake.
    """
    of_eye = sides == torch.tensor([[1], [2]])
    passed = (of_eye & (outcomes == NO_FINDING)).float().amax(1) > 0
    cleared = (outcomes == NO_FINDING) & (eyes_seen > 0) & (sides > 0)
    pairs = cleared[:, None] & cleared & (sides[:, None] != sides) & (eyes_seen[:, None] != eyes_seen)
    holds = [
        any_of(outcomes == REFER),
        *(_are_different(of_eye & (outcomes == RETAKE), probabilities) & ~passed).unbind(),
        any_of(pairs),
        ~any_of(outcomes != NOT_FUNDUS),
        ~any_of(passed),
        *(~passed).unbind(),
        torch.tensor(True),
    ]
    return torch.stack(holds).float().argmax()


def _are_different(chosen: Tensor, probabilities: Tensor) -> Tensor:
    """For each row of `chosen`, whether its photos' probabilities differ. One photo given twice does not."""
    highest = torch.where(chosen[..., None], probabilities, -1.0).amax(1)
    lowest = torch.where(chosen[..., None], probabilities, 2.0).amin(1)
    return (highest - lowest).amax(1) > 0


def patient_probabilities(
    probabilities: Tensor, outcomes: Tensor, is_normal: Tensor
) -> tuple[Tensor, Tensor]:
    """Returns each disease's highest probability and the lowest `normal`, and whether any photo had some."""
    scored = (outcomes >= REFER)[:, None]
    lowest, highest = torch.where(scored, probabilities, 1.0).amin(0), (probabilities * scored).amax(0)
    return torch.where(is_normal, lowest, highest), any_of(scored)


def deciding_photos(outcomes: Tensor, sides: Tensor) -> Tensor:
    """(2,): for the left and the right eye, the first photo with the highest-ranked outcome, or -1."""
    weight = torch.tensor([1.0, 2.0, 5.0, 3.0, 4.0])[outcomes] * (sides == torch.tensor([[1], [2]]))
    return torch.where(weight.amax(1) > 0, weight.argmax(1), -1)
