"""Keeps the camera from telling the diagnosis. Each manifest is taken as one source of photos."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from edgeretina_runtime.datasets.manifests import Row

PRIOR_PHOTOS = 20  # a source's prevalence is pulled towards the overall one, as if by this many photos
MOST_OFFSET = 3.5


def source_numbers(rows: Sequence[Row]) -> Tensor:
    numbers = {
        manifest: number for number, manifest in enumerate(dict.fromkeys(row.manifest for row in rows))
    }
    return torch.tensor([numbers[row.manifest] for row in rows], dtype=torch.long)


def draw_chances(
    labels: Tensor, sources: Tensor, sides: Tensor, class_balancing: float, source_balancing: float
) -> NDArray[np.float64]:
    """How often to draw each photo. Rare classes get more, and so does each source's rarer side.

    `sides` tells a source's healthy eyes from its others. A balancing of 0 draws evenly, and 1 makes all
    classes, or all sides of all sources, equally likely.
    """
    rarity = (labels == 1).sum(0).clamp(min=20).double() ** -class_balancing
    by_class = torch.where(labels == 1, rarity, rarity.min()).amax(1).numpy()
    groups = list(zip(sources.tolist(), sides.tolist(), strict=True))
    counts = Counter(groups)
    chances = by_class * np.array([max(counts[group], 20) for group in groups], float) ** -source_balancing
    return np.asarray(chances / chances.sum())


def prevalence_offsets(labels: Tensor, sources: Tensor, chances: NDArray[np.float64]) -> Tensor:
    """(photos, classes): how much likelier each class is in a photo's source than overall, as a logit.

    Training adds these to the network's logits. A source's prevalence is then explained already, and the
    network gains nothing by recognising the camera (logit adjustment; Menon et al. 2021).
    """
    weights = torch.from_numpy(chances * len(chances)).float()[:, None] * ~labels.isnan()
    of_source = torch.nn.functional.one_hot(sources).float().T
    positives, known = of_source @ (weights * labels.nan_to_num()), of_source @ weights
    overall = (positives.sum(0) + 0.5) / (known.sum(0) + 1)
    prevalence = (positives + PRIOR_PHOTOS * overall) / (known + PRIOR_PHOTOS)
    return (prevalence.logit() - overall.logit()).clamp(-MOST_OFFSET, MOST_OFFSET)[sources]
