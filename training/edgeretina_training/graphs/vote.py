"""The segment-wise vote: a vessel seldom changes from artery to vein between two junctions."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .lists import look_up, total_by
from .segments import PixelList, Segments

SEGMENT_WEIGHT = 1.5  # against 1 for the pixel itself; chosen on training and validation photos


@dataclass(frozen=True)
class Tally:
    """Votes run from -1 (artery) to 1 (vein). Areas are in pixels."""

    pixel_votes: Tensor  # (N,) for each vessel pixel
    votes: Tensor  # (M,) each centre-line pixel's own, from its slice
    area: Tensor  # (M,) of the slice of vessel that belongs to each centre-line pixel
    shared_area: Tensor  # (M,) the part of that area that is confidently of the minority class


def vote(segments: Segments, coverage: Tensor, vein_logit: Tensor) -> Tally:
    """`coverage` (S, S) is the share of each pixel that is vessel, and `vein_logit` (S, S) its class.

    Each pixel's vote counts by its confidence and its area. Pixels at junctions keep their own class.
    The segment's mean vote is added to each pixel's own and does not replace it, because an artery and a
    vein that touch make one segment, and a plain majority would erase the thinner of them.
    """
    label, anchor = segments.label, segments.anchor
    own = torch.tanh(vein_logit.flatten().gather(0, segments.pixels.position) / 2)
    pixel_area = covered_area(segments.pixels, coverage)
    pixel_lean = pixel_area * own
    area, lean, sure = (total_by(anchor, part, label) for part in (pixel_area, pixel_lean, pixel_lean.abs()))
    pooled = total_by(label, lean, label) / total_by(label, area, label).clamp(min=1e-3)
    votes, slice_votes = pooled.gather(0, label), lean / area.clamp(min=1e-3)
    on_segment = (label > 0).float().gather(0, anchor)
    pixel_votes = (own + SEGMENT_WEIGHT * on_segment * votes.gather(0, anchor)).clamp(-1, 1)
    return Tally(pixel_votes, slice_votes, area, (sure - lean.abs()) / 2)


def covered_area(pixels: PixelList, coverage: Tensor) -> Tensor:
    """(N,): each pixel's coverage, and at a vessel's edge that of the fringe pixel just outside it.

    Without the fringe, a vessel along a row would be a whole number of pixels wide. Only the fringe
    across the vessel is taken, which is the darker pair of neighbours, so that none counts twice.
    """
    side = int(coverage.shape[0])
    steps = torch.tensor([[0], [-1], [1], [-side], [side]], dtype=torch.int32)
    # The clamp moves only the sentinel.
    own, *beside = look_up(coverage.flatten(), pixels.position.clamp(min=side) + steps).unbind()
    west, east, north, south = (share * (share <= 0.5) for share in beside)
    across_is_a_row = (beside[0] + beside[1] < beside[2] + beside[3]).float()
    fringe = across_is_a_row * (west + east) + (1 - across_is_a_row) * (north + south)
    return (own + fringe) * pixels.real()
