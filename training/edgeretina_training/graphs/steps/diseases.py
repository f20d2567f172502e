"""The steps before and after the disease network, which end in the outcome."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .. import outcome, views
from ..checks import Checklist
from ..patient import PATIENT_RULES, PatientRule, deciding_photos, patient_probabilities, patient_rule
from ..pooling import class_logits, evidence_of
from ..resample import shrink


class DiseaseView(NamedTuple):
    disease_view: Tensor


def prepare_diseases(
    square: Tensor, coarse_square: Tensor, *, size_px: int, colour_weight: float
) -> DiseaseView:
    return DiseaseView(views.disease_view(shrink(square, size_px), coarse_square, colour_weight))


class DiseaseLogits(NamedTuple):
    disease_logits: Tensor  # before calibration
    evidence: Tensor  # uint8 (classes, h, w), 255 where each class's evidence is strongest


def pool_diseases(disease_maps: Tensor, *, classes: Sequence[str], single_label: bool) -> DiseaseLogits:
    return DiseaseLogits(
        class_logits(disease_maps, classes, single_label)[0], evidence_of(disease_maps[0, : len(classes)])
    )


class Informed(NamedTuple):
    disease_logits: Tensor


def weigh_signs(network_logits: Tensor, sign_weights: Tensor, *signs: Tensor) -> Informed:
    """Adds what the other networks saw, such as lesions, to the disease network's logits."""
    return Informed(network_logits + (sign_weights * torch.cat(signs)).sum(1))


class Decided(NamedTuple):
    probabilities: Tensor
    flags: Tensor
    outcome: Tensor
    rule: Tensor
    urgent: Tensor
    dr_grade: Tensor  # int32; -1 for none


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
    """Calibrates the logits, and decides the outcome.

    On a photo with a fault, a disease must also reach `confident` to refer. If the fault can mimic disease,
    it must reach its own `confident_if_spoiled` too.
    """
    probabilities = (disease_logits * calibration_scale + calibration_bias).sigmoid()
    cut_offs = torch.maximum(thresholds, confident * outcome.any_of(faults))
    cut_offs = torch.maximum(cut_offs, confident_if_spoiled * checklist.any_with(faults, "can_mimic_disease"))
    cut_offs = torch.maximum(cut_offs, outcome.NEVER * checklist.any_with(faults, "bars_referring"))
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
    return Decided(
        probabilities,
        probabilities >= thresholds,
        decided.int(),
        rule,
        outcome.is_urgent((probabilities >= cut_offs) & (refers > 0), decided, classes),
        outcome.retinopathy_grade(probabilities, decided, outcome.any_of(faults), classes),
    )


class Patient(NamedTuple):
    outcome: Tensor
    patient_rule: Tensor  # an index into the manifest's `patient_explanations`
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
    rule = patient_rule(outcomes, sides, photo_eyes_seen.long(), photo_probabilities)
    return sum_up(PATIENT_RULES, rule, outcomes, sides, photo_probabilities, photo_flags, classes)


def sum_up(
    rules: Sequence[PatientRule],
    rule: Tensor,
    outcomes: Tensor,
    sides: Tensor,
    probabilities: Tensor,
    flags: Tensor,
    classes: Sequence[str],
) -> Patient:
    is_normal = torch.tensor([name == "normal" for name in classes])
    worst, has_diseases = patient_probabilities(probabilities, outcomes, is_normal)
    decided = torch.tensor([each.outcome for each in rules]).index_select(0, rule[None])[0]
    return Patient(
        decided.int(),
        rule.int(),
        has_diseases,
        worst,
        flags.amax(0) > 0,
        deciding_photos(outcomes, sides).int(),
    )
