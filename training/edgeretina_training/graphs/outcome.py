"""The outcome for a photo and for a patient. Each test is written so that a NaN never clears anyone."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .checks import Checklist, pick, rule

OUTCOMES = (None, "not_fundus", "refer", "retake", "no_finding")
UNDECIDED, NOT_FUNDUS, REFER, RETAKE, NO_FINDING = range(5)
URGENT = ("vascular_occlusion", "retinal_detachment", "proliferative_dr")
GRADES = ("diabetic_retinopathy", "referable_dr", "severe_dr", "proliferative_dr")  # at least 1, 2, 3 and 4
NEVER = 2.0  # a threshold that no probability reaches


def outcome_before_diseases(faults: Tensor, checklist: Checklist) -> Tensor:
    """The outcome by the photo's faults alone. `faults` has a bool for each fault in the checklist."""
    is_wrong_kind = any_of(faults & torch.tensor([name == "not_fundus" for name in checklist.faults]))
    return torch.where(is_wrong_kind, NOT_FUNDUS, torch.where(any_of(faults), RETAKE, UNDECIDED))


def photo_outcome(
    probabilities: Tensor,
    cut_offs: Tensor,
    refers: Tensor,
    min_normal: Tensor,
    before: Tensor,
    fault_rule: Tensor,
    classes: Sequence[str],
    first_rule: int,
) -> tuple[Tensor, Tensor]:
    """The outcome, and the rule that explains it. A photo is cleared only on evidence of health.

    A disease refers once it reaches its entry in `cut_offs`, which allow for the photo's faults. `before` is
    the outcome by those faults alone, and `fault_rule` explains it. `first_rule` is the index at which this
    module's `explanations` start in the manifest's list.
    """
    count, is_normal = len(classes), torch.tensor([name == "normal" for name in classes])
    asked = (refers > 0) & ~is_normal
    # Of several diseases that refer, the explanation names an urgent one first, and `other` last.
    precedence = torch.tensor([2.0 if name in URGENT else float(name != "other") for name in classes])
    nearest = pick(
        torch.stack([torch.arange(float(count)) + first_rule, probabilities, cut_offs], 1),
        torch.where(asked, probabilities - cut_offs + (probabilities >= cut_offs) * precedence, -9.0),
    )
    # `normal` means free of every disease, so it is ignored when only some diseases were asked for.
    is_limited = any_of(~asked & ~is_normal) | ~any_of(is_normal)
    normal = (probabilities * is_normal).sum()
    is_judged = (before == UNDECIDED) & ~any_of(~(probabilities >= 0))

    # The first that holds decides.
    rows = [
        (before == NOT_FUNDUS, NOT_FUNDUS, fault_rule),
        (any_of(asked & (probabilities >= cut_offs)), REFER, nearest),
        (~is_judged, RETAKE, fault_rule),
        (is_limited, NO_FINDING, nearest + torch.tensor([count, 0.0, 0.0])),
        (normal >= min_normal, NO_FINDING, rule(first_rule + 2 * count, normal, min_normal)),
        (torch.tensor(True), REFER, rule(first_rule + 2 * count + 1, normal, min_normal)),
    ]
    holds, outcomes, rules = zip(*rows, strict=True)
    first = torch.stack(holds).float()
    return pick(torch.tensor(outcomes), first), pick(torch.stack(rules), first)


def is_urgent(referring: Tensor, outcome: Tensor, classes: Sequence[str]) -> Tensor:
    """Whether the photo is referred for a disease that should not wait. `referring` has a bool for each."""
    return (outcome == REFER) & any_of(referring & torch.tensor([name in URGENT for name in classes]))


def retinopathy_grade(probabilities: Tensor, outcome: Tensor, classes: Sequence[str]) -> Tensor:
    """The highest grade that is likelier reached than not, as are all below it. -1 if it is not judged."""
    if not set(GRADES) <= set(classes):
        return outcome.int() * 0 - 1
    reached = probabilities[torch.tensor([classes.index(name) for name in GRADES])] >= 0.5
    grade = ((~reached).float().cumsum(0) == 0).float().sum()
    return torch.where((outcome == REFER) | (outcome == NO_FINDING), grade, -1.0).int()


def explanations(classes: Sequence[str]) -> list[str]:
    """One sentence for each rule of `photo_outcome`."""
    found = "A disease is found: the probability of NAME is {figure}, and it refers from {threshold}."
    limited = (
        "Only some diseases were looked for, and none is found: the nearest is NAME, "
        "with a probability of {figure} against a threshold of {threshold}."
    )
    normal = "the probability of normal is {figure}, and it clears from {threshold}."
    return [
        *(sentence.replace("NAME", name) for sentence in (found, limited) for name in classes),
        f"No disease is found, and the eye is shown to be healthy: {normal}",
        f"The eye is not shown to be healthy: {normal}",
    ]


def patient_outcome(outcomes: Tensor, sides: Tensor, eyes_seen: Tensor, probabilities: Tensor) -> Tensor:
    """A patient's outcome, from a row for each photo. `sides` is the stated eye, `eyes_seen` the one seen.

    Clearing takes a cleared photo on each side, and the two must show different eyes. So one photo
    given twice, or one eye photographed twice, is a retake.
    """
    cleared = (outcomes == NO_FINDING) & (eyes_seen > 0) & (sides > 0)
    pairs = cleared[:, None] & cleared & (sides[:, None] != sides) & (eyes_seen[:, None] != eyes_seen)
    unjudged = torch.where(any_of(outcomes != NOT_FUNDUS), RETAKE, NOT_FUNDUS)
    referred = any_of(outcomes == REFER) | keeps_failing(outcomes, sides, probabilities)
    return torch.where(referred, REFER, torch.where(any_of(pairs), NO_FINDING, unjudged))


def keeps_failing(outcomes: Tensor, sides: Tensor, probabilities: Tensor) -> Tensor:
    """Whether an eye failed in two different photos and passed in none. Haze that stays is itself a finding.

    Photos count as different when their probabilities differ, so one photo given twice counts once.
    """
    of_eye = sides == torch.tensor([[1], [2]])
    failed = (of_eye & (outcomes == RETAKE))[..., None]
    highest = torch.where(failed, probabilities, -1.0).amax(1)
    lowest = torch.where(failed, probabilities, 2.0).amin(1)
    passed = (of_eye & (outcomes == NO_FINDING)).float().amax(1) > 0
    return any_of(((highest - lowest).amax(1) > 0) & ~passed)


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


def any_of(flags: Tensor) -> Tensor:
    return flags.float().sum() > 0
