"""What a small set of labelled photos can show of a bundle's thresholds, and what it cannot."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from .scoring import wilson_interval
from .subjects import Subjects

CONFIDENCE = 0.9
FEW_HEALTHY_CLEARED = 0.5
FEW_OF_A_CLASS = 10


def allowed_misses(diseased: int, sensitivity: float) -> int:
    """The most that a threshold may clear of so many diseased, and still show `sensitivity` in new patients.

    This is the binomial tolerance limit: a threshold whose true sensitivity is lower would do as well in
    under 1 - CONFIDENCE of all samples. It is -1 if even missing none does not show that.
    """
    if sensitivity >= 1:
        return -1
    chance, log_term = 0.0, diseased * math.log(sensitivity)
    for misses in range(diseased):
        chance += math.exp(log_term)
        if chance > 1 - CONFIDENCE:
            return misses - 1
        log_term += math.log((diseased - misses) / (misses + 1) * (1 - sensitivity) / sensitivity)
    return diseased - 1


def limits(subjects: Subjects) -> Iterator[str]:
    """Sentences on what the outcomes of these few patients or photos leave open."""
    missed, spared = subjects.cleared[subjects.diseased], subjects.cleared[subjects.healthy]
    if len(missed):
        most = wilson_interval(int(missed.sum()), len(missed))[1]
        yield (
            f"{missed.sum()} of {len(missed)} diseased were cleared. So few cannot rule out that "
            f"{most:.0%} of new ones will be."
        )
    if not len(spared):
        yield "No photo is labelled healthy, so nothing shows that the bundle clears anyone."
    elif spared.mean() < FEW_HEALTHY_CLEARED:
        yield (
            f"Only {spared.sum()} of {len(spared)} healthy were cleared, so the bundle spares few referrals. "
            "Train for longer or on more photos."
        )
    counts = zip(subjects.classes, np.sum(subjects.labels == 1, 0), strict=True)
    if rare := [f"{name} ({count})" for name, count in counts if count < FEW_OF_A_CLASS]:
        yield f"These classes have too few photos to show that they are found: {', '.join(rare)}."
