"""The multiloss paper's pixel-wise plus segment-wise artery/vein loss (its section 3.3)."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt
from torch import Tensor

from ..graphs.segments import find_segments

MAX_MISMATCH = 2.0
MAX_PIECES = 2**14  # in a photo, which has a few thousand at most; past it, numbers are used again


def search_ranges(
    vessels: NDArray[np.bool_], max_length_px: float, search_radius_px: float
) -> NDArray[np.int32]:
    """Number the pieces of a label's skeleton from 1, and give each the pixels within reach of its vessel.

    The skeleton is cut at junctions, and along a grid whose diagonal is `max_length_px`.
    """
    segments = find_segments(torch.from_numpy(vessels))
    on_segment = segments.label > 0
    rows, columns = np.divmod(segments.skeleton.position[on_segment].numpy(), len(vessels))
    tile = max_length_px / math.sqrt(2)
    keys = np.column_stack([segments.label[on_segment].numpy(), rows // tile, columns // tile])
    pieces = np.zeros(vessels.shape, np.int32)
    pieces[rows, columns] = np.unique(keys, axis=0, return_inverse=True)[1].ravel() % MAX_PIECES + 1
    nearest = distance_transform_edt(pieces == 0, return_distances=False, return_indices=True)
    return pieces[tuple(nearest)] * (distance_transform_edt(~vessels) <= search_radius_px)


def class_weights(frequencies: Tensor, strength: float) -> Tensor:
    """Median-frequency balancing (Eigen and Fergus 2015) to the power `strength`, relative to background."""
    return (frequencies[0] / frequencies.clamp(min=1e-4)) ** strength


def cross_entropy(logits: Tensor, label: Tensor, weights: Tensor, class_emphasis: float = 1.0) -> Tensor:
    """(B, H, W): three-class cross-entropy, factored into "is it a vessel" and "if so, is it a vein".

    `logits` is (B, 2, H, W). `label` is (B, 3, H, W), each pixel's share of artery, of vein, and of
    vessel of unknown class. `weights` is for background, artery and vein.
    """
    artery, vein, unsure = label.unbind(1)
    is_vessel, is_vein = logits.unbind(1)
    background = (1 - artery - vein - unsure).clamp(min=0)
    artery, vein = artery * weights[1], vein * weights[2]
    vessel = artery + vein + unsure * weights[1:].mean()
    # softplus(x) - x is softplus(-x), at half the cost.
    finding = (background + vessel) * F.softplus(is_vessel) - vessel * is_vessel
    naming = (artery + vein) * F.softplus(is_vein) - vein * is_vein
    return finding + class_emphasis * naming


@torch.no_grad()
def mismatch(logits: Tensor, label: Tensor, ranges: Tensor) -> Tensor:
    """(B, H, W): for each pixel in a piece's range, its thickness and class errors over its true area.

    Dividing by the area is what makes a wrong pixel count for more on a thin vessel.
    """
    piece = ranges.flatten(1).long()

    def per_piece(values: Tensor) -> Tensor:
        # The table's size is fixed, because reading it from `ranges` would make the CPU wait for the GPU.
        totals = torch.zeros(len(piece), MAX_PIECES + 1, device=piece.device)
        return totals.scatter_add_(1, piece, values.flatten(1).float())

    found = logits[:, 0] > 0
    area = per_piece(label.sum(1))
    thickness_error = (per_piece(found) - area).abs()
    class_error = per_piece(found * torch.where(logits[:, 1] > 0, label[:, 0], label[:, 1]))
    ratio = ((thickness_error + class_error) / area.clamp(min=1)).clamp(max=MAX_MISMATCH)
    return ratio.gather(1, piece).view(ranges.shape) * (ranges > 0)


def multiloss(pixel_losses: Tensor, mismatches: Tensor, segment_weight: float) -> Tensor:
    return (pixel_losses * (1 + segment_weight * mismatches)).mean()
