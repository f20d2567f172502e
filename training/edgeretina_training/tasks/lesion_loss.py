"""The loss and the scores for lesions, from label pictures and from diagnoses."""

import torch
import torch.nn.functional as F
from torch import Tensor

from edgeretina_runtime.evaluation.lesions import MARKED_SHARE
from edgeretina_runtime.measurements.catalogue import LESION_KINDS

# Small, so that the lesions pull on the shared layers no harder than the vessels do.
PIXEL_WEIGHT = 1.0
DICE_WEIGHT = 0.05
PHOTO_WEIGHT = 0.004
SMOOTHING_PX = 200
CELL_PX = 16


def kind_shares(lesion_logits: Tensor, kind_logits: Tensor) -> Tensor:
    """(B, kinds, S, S): the probability that each pixel is a lesion of each kind."""
    kinds = F.interpolate(kind_logits.contiguous().softmax(1), lesion_logits.shape[2:])
    return lesion_logits.sigmoid() * kinds


def lesion_loss(
    lesion_logits: Tensor, kind_logits: Tensor, label: Tensor, known: Tensor, has_lesions: Tensor
) -> Tensor:
    """Cross-entropy and Dice for the `known` (B, kinds) planes of `label`.

    A diagnosis teaches too: the strongest places of a photo must be lesions if and only if it `has_lesions`.
    """
    shares = kind_shares(lesion_logits, kind_logits)
    # Written out, since torch's own version stops learning where a probability rounds to 0 or 1.
    entropy = -(label * (shares + 1e-7).log() + (1 - label) * (1 + 1e-6 - shares).log()).mean((2, 3))
    overlap, total = (((each.sum((2, 3))) * known).sum(0) for each in (shares * label, shares + label))
    dice = (2 * overlap + SMOOTHING_PX) / (total + SMOOTHING_PX)
    peaks = F.max_pool2d(lesion_logits, CELL_PX).flatten(1).topk(2).values.mean(1)
    by_photo = F.binary_cross_entropy_with_logits(peaks, has_lesions.nan_to_num(), reduction="none")
    return (
        PIXEL_WEIGHT * (entropy * known).sum(1).mean()
        + DICE_WEIGHT * (1 - dice).mean()
        + PHOTO_WEIGHT * (by_photo * ~has_lesions.isnan()).mean()
    )


def lesion_counts(lesion_logits: Tensor, kind_logits: Tensor, label: Tensor) -> Tensor:
    """(3, kinds), for one photo: the pixels that are found, that are labelled, and that are both."""
    kinds = F.interpolate(kind_logits, lesion_logits.shape[2:])[0]
    found, labelled = (lesion_logits[0] > 0) & (kinds == kinds.amax(0)), label > 0.5
    return torch.stack([found, labelled, found & labelled]).sum((2, 3))


def lesion_scores(counts: Tensor, known: Tensor, has_lesions: Tensor, pixels: int) -> dict[str, float]:
    """From each photo's `lesion_counts`. Dice is over the photos that have that kind labelled."""
    found, labelled, both = (counts * (known & (has_lesions != 0)[:, None])[:, None]).sum(0)
    scores = dict(
        zip((f"{kind}_dice" for kind in LESION_KINDS), (2 * both / (found + labelled)).tolist(), strict=True)
    )
    is_marked = counts[:, 0, 1:].sum(1) > MARKED_SHARE * pixels
    return scores | {
        "healthy_marked": float(is_marked[has_lesions == 0].float().mean()),
        "retinopathy_marked": float(is_marked[has_lesions == 1].float().mean()),
    }
