"""The outcome for a photo. Each test is written so that a NaN never clears anyone."""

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


def retinopathy_grade(
    probabilities: Tensor, outcome: Tensor, has_fault: Tensor, classes: Sequence[str]
) -> Tensor:
    """The highest grade that is likelier reached than not, as are all below it. -1 if it is not judged.

    A photo with a fault can show retinopathy, but not that there is none.
    """
    if not set(GRADES) <= set(classes):
        return outcome.int() * 0 - 1
    reached = probabilities[torch.tensor([classes.index(name) for name in GRADES])] >= 0.5
    grade = ((~reached).float().cumsum(0) == 0).float().sum()
    is_judged = ((outcome == REFER) | (outcome == NO_FINDING)) & ((grade > 0) | ~has_fault)
    return torch.where(is_judged, grade, -1.0).int()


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


def any_of(flags: Tensor) -> Tensor:
    return flags.float().sum() > 0
