"""Thresholds for diseases that are too rare to reach the one that all share."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

WRONGLY_FLAGGED = 0.02  # of the photos without the disease
MIN_POSITIVE, MIN_NEGATIVE = 10, 200


def own_threshold(probabilities: NDArray[Any], labels: NDArray[Any], sensitivity: float) -> float:
    """The highest that flags `sensitivity` of a disease's photos, unless that flags too many others.

    A rare disease's calibrated probability is low even where it is likeliest, so it would never be named.
    With too few labels it is 1, which lowers nothing.
    """
    positive, negative = probabilities[labels == 1], probabilities[labels == 0]
    if len(positive) < MIN_POSITIVE or len(negative) < MIN_NEGATIVE:
        return 1.0
    return float(max(np.quantile(positive, 1 - sensitivity), np.quantile(negative, 1 - WRONGLY_FLAGGED)))
