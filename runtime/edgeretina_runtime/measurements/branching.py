"""Where vessels meet, and at what angle they fork."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .centre_lines import CentreLines, Indices, Points

MIN_TWIG_PX = 8  # a free end shorter than this, or than its own width and a half, is a thinning spur
HEADING_POINTS = 20
MIN_BROKEN_POINTS, TIP_POINTS = 5, 10
MAX_GAP_PX = 8  # from the tip of a centre line
FACING_TIPS_PX = 6


@dataclass(frozen=True)
class Arms:
    """Each end of a segment that meets a junction, sorted by junction."""

    junction: Indices  # numbered from 0
    segment: Indices
    start: Indices  # its point at the junction
    step: Indices  # 1 or -1, away from the junction

    @classmethod
    def of(cls, lines: CentreLines, junctions: NDArray[Any] | None = None) -> Arms:
        """`junctions` replaces the lines' own numbers, (2, segments) with 0 for a free end."""
        junctions = lines.junctions if junctions is None else junctions
        before, after = junctions
        is_spur = (np.minimum(before, after) == 0) & _is_short(lines)
        # Two segments between the same junctions are the sides of a hole in one vessel.
        pair = np.minimum(before, after).astype(np.int64) << 32 | np.maximum(before, after)
        is_first = np.zeros(len(pair), bool)
        is_first[np.unique(pair * 2 + lines.kinds, return_index=True)[1]] = True
        kept = ~is_spur & (before != after) & (is_first | (np.minimum(before, after) == 0))
        end, segment = np.nonzero((junctions > 0) & kept)
        junction = np.unique(junctions[end, segment], return_inverse=True)[1]
        order = junction.argsort(kind="stable")
        end, segment = end[order], segment[order]
        return cls(
            junction[order], segment, lines.starts[segment] + end * (lines.counts[segment] - 1), 1 - 2 * end
        )

    def kinds_met(self, lines: CentreLines) -> Indices:
        """(2, arms): how many arteries and veins meet at each arm's junction."""
        kind = lines.kinds[self.segment]
        return np.array([np.bincount(self.junction, kind == each)[self.junction] for each in (0, 1)], np.intp)

    def point_at(self, lines: CentreLines, distance: NDArray[Any]) -> Indices:
        return self.start + self.step * np.minimum(distance, lines.counts[self.segment] - 1).astype(np.intp)


def _is_short(lines: CentreLines) -> NDArray[np.bool_]:
    return np.asarray(lines.counts < np.maximum(MIN_TWIG_PX, 1.5 * lines.widths))


def _merged_junctions(lines: CentreLines) -> NDArray[Any]:
    """Gives one number to junctions that short segments join. Thinning leaves such knots in wide vessels."""
    numbers, ends = np.unique(np.concatenate(([0], lines.junctions), axis=None), return_inverse=True)
    ends, merged = ends[1:].reshape(2, -1), np.arange(len(numbers))
    links = ends[:, _is_short(lines) & (ends.min(0) > 0)]
    while (merged[links[0]] != merged[links[1]]).any():
        np.minimum.at(merged, links.ravel(), np.tile(merged[links].min(0), 2))
        merged = merged[merged]
    return merged[ends]


def bifurcations(lines: CentreLines) -> tuple[Indices, NDArray[Any], NDArray[Any]]:
    """The kind, place and angle in degrees of each fork. A junction has one for each arm of a kind past two.

    The angle is the least of the three, and NaN where there are more arms, or one too short for a heading.
    """
    arms = Arms.of(lines, _merged_junctions(lines))
    keys = 2 * arms.junction + lines.kinds[arms.segment]
    order, sizes = keys.argsort(kind="stable"), np.bincount(keys)
    firsts = np.repeat(sizes.cumsum() - sizes, np.maximum(sizes - 2, 0))
    three = order[firsts[:, None] + np.arange(3)]
    # Until the branches part, their centre lines bend towards each other.
    parted = np.minimum(1.5 * lines.widths[arms.segment], lines.counts[arms.segment] // 3)
    near, far = (lines.points[arms.point_at(lines, parted + more)] for more in (0, HEADING_POINTS))
    headings = (far - near)[three]
    angles = np.abs(np.angle(headings * np.roll(headings, 1, 1).conj(), deg=True)).min(1)
    angles[(lines.counts[arms.segment[three]] < MIN_TWIG_PX).any(1) | (sizes[keys[three[:, 0]]] > 3)] = np.nan
    return lines.kinds[arms.segment[three[:, 0]]], lines.points[arms.start[three]].mean(1), angles


def broken_branches(lines: CentreLines, mask: NDArray[np.uint8]) -> tuple[Indices, Points]:
    """The kind and place of each fork at which a branch stops just short of its parent.

    Such a free end points across a small gap at the side of a vessel of its kind. If it points at another
    free end, the two are one vessel with a break.
    """
    end, segment = np.nonzero(lines.junctions == 0)
    tip = lines.starts[segment] + end * (lines.counts[segment] - 1)
    tips = lines.points[tip]
    heading = tips - lines.points[tip + (1 - 2 * end) * np.minimum(TIP_POINTS, lines.counts[segment] - 1)]
    rays = tips + heading / np.maximum(np.abs(heading), 1e-6) * np.arange(1, MAX_GAP_PX + 1)[:, None]
    rows, columns = (axis.astype(np.intp).clip(0, len(mask) - 1) for axis in (rays.imag, rays.real))
    seen = mask[rows, columns]
    beyond_gap = (seen > 0) & np.maximum.accumulate(seen == 0)
    reached, ends, kinds = beyond_gap.argmax(0), np.arange(len(tips)), lines.kinds[segment]
    is_fork = beyond_gap[reached, ends] & (seen[reached, ends] == kinds + 1)
    places = rays[reached, ends]
    candidates = np.flatnonzero(is_fork & (lines.counts[segment] >= MIN_BROKEN_POINTS))

    # Sorted by x, the tips that can be near a place are one short run.
    order = tips.real.argsort()
    low, high = (
        tips.real[order].searchsorted(places.real[candidates] + way * FACING_TIPS_PX) for way in (-1, 1)
    )
    others = order.take(low[:, None] + np.arange((high - low).max(initial=0)), mode="clip")
    near = np.abs(tips[others] - places[candidates, None]) < FACING_TIPS_PX
    forks = candidates[~(near & (segment[others] != segment[candidates, None])).any(1)]
    return kinds[forks], places[forks]
