"""From centre-line pixels to ordered, smooth lines with lengths and widths. All is in working pixels."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .field import WORKING_SIZE_PX
from .lists import compact, entries_of, paint, total_by

SMOOTHING_STRIDES = (1, 2, 4)  # together a triangle 15 points wide
TRUST_RAMP_PX = 6


@dataclass(frozen=True)
class Lines:
    """S segments and their P points, listed segment by segment. Segment 0 and point 0 are sentinels."""

    points: Tensor  # (2, P) x and y, with (0, 0) at the square's corner
    steps: Tensor  # (P,) the arc length that each point stands for
    areas: Tensor  # (P,) the area of vessel that each point stands for
    trust: Tensor  # (P,) 0 near an end, where the area is partly another vessel's or a tip's, rising to 1
    counts: Tensor  # (S,) of points
    votes: Tensor  # (S,)
    lengths: Tensor  # (S,)
    widths: Tensor  # (S,)
    middles: Tensor  # (2, S)
    junctions: Tensor  # (2, S) the junction before and after; 0 at a free end


def trace_lines(
    position: Tensor,
    label: Tensor,
    rank: Tensor,
    junctions: Tensor,
    area: Tensor,
    votes: Tensor,
) -> Lines:
    """The arguments are those of `Segments` and `Tally`, for each centre-line pixel."""
    entries, on_segment = entries_of(label), (label > 0).float()
    last_pixels, segment_of_last = compact(on_segment * (label == entries))
    counts = rank.gather(0, last_pixels).float() + 1
    starts = counts.cumsum(0) - counts
    pixel_segment = segment_of_last.gather(0, label)
    place = (starts.gather(0, pixel_segment) + rank.float()).int()
    order = paint(place, entries * on_segment.int(), counts.sum().long())

    segment, before = pixel_segment.gather(0, order), rank.gather(0, order).float()
    after = counts.gather(0, segment) - 1 - before
    from_end = torch.minimum(before, after)
    points = smooth(_xy(position.gather(0, order)), from_end)
    index = entries_of(order).float()
    behind, ahead = index - before.clamp(max=1), index + after.clamp(max=1)
    steps = distance(_take(points, ahead), _take(points, behind)) / 2 + (2 - (ahead - behind)) / 2

    areas = area.gather(0, order) * (order > 0)
    lengths = total_by(segment, steps, counts)
    leans, segment_areas = areas * votes.gather(0, order), total_by(segment, areas, counts)
    rough_widths = segment_areas / lengths
    trust = ((from_end - 1 - rough_widths.gather(0, segment) / 2) / TRUST_RAMP_PX).clamp(0, 1)
    weight = trust + 1e-3  # so that a stub with no trusted point still gets a width
    return Lines(
        points=points,
        steps=steps,
        areas=areas,
        trust=trust,
        counts=counts,
        votes=total_by(segment, leans, counts) / segment_areas.clamp(min=1e-3),
        lengths=lengths,
        widths=total_by(segment, weight * areas, counts) / total_by(segment, weight * steps, counts),
        middles=_take(points, starts + (counts - 1) / 2),
        junctions=junctions.gather(1, last_pixels.expand(2, -1)),
    )


def smooth(points: Tensor, from_end: Tensor) -> Tensor:
    """(2, P): take out the pixel staircase, which adds up to 8% to a length. Ends stay where they are.

    Blurring alone would flatten bends too, so what it took out is blurred and put back (Tukey's twicing).
    """
    index = entries_of(from_end).float()
    reaches = [from_end.clamp(max=stride) for stride in SMOOTHING_STRIDES]
    pairs = [((index - reach).int().expand(2, -1), (index + reach).int().expand(2, -1)) for reach in reaches]

    def blur(values: Tensor) -> Tensor:
        for behind, ahead in pairs:
            values = (values.gather(1, behind) + values.gather(1, ahead)) * 0.25 + values * 0.5
        return values

    blurred = blur(points)
    return blurred + blur(points - blurred)


def distance(points: Tensor, others: Tensor) -> Tensor:
    """(2, N) to (N,)."""
    apart = points - others
    return (torch.ones(2) @ (apart * apart)).sqrt()


def _take(points: Tensor, index: Tensor) -> Tensor:
    return points.gather(1, index.int().expand(2, -1))


def _xy(position: Tensor) -> Tensor:
    middle = position.float() + 0.5
    row = (middle / WORKING_SIZE_PX).floor()
    return torch.stack([middle - row * WORKING_SIZE_PX, row + 0.5])
