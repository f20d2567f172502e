"""How much vessels wind, from their ordered centre lines."""

from __future__ import annotations

import numpy as np

from .centre_lines import CentreLines, Flags, Floats, Indices, ratio_by_kind

MIN_PIECE_PX = 24
REACH = 6  # points on each side that set a heading; fewer would let the pixel staircase count as bends
KINK_RADIANS = 1.9  # a sharper change of heading is where the ends of two vessels touch
STRAIGHT_RADIANS_PER_PX = 0.004  # a gentler bend neither starts nor ends a turn


class Bends:
    """The curvature along every centre line, and where its bends change side."""

    def __init__(self, lines: CentreLines) -> None:
        self.lines, self.is_inner = lines, lines.from_end >= 2 * REACH
        span = 2 * REACH
        headings = lines.points[span:] - lines.points[:-span]
        turned = np.angle(headings[span:] * headings[:-span].conj())
        travelled = (lines.arc[2 * span :] - lines.arc[: -2 * span])[: len(turned)] / 2
        curvature = np.zeros(len(self.is_inner), np.float32)  # signed, in radians per pixel
        curvature[span : span + len(turned)] = turned / np.maximum(travelled, 1)
        self.curvature = np.abs(curvature) * self.is_inner
        self.is_kink = np.zeros(len(self.is_inner), bool)
        self.is_kink[span : span + len(turned)] = np.abs(turned) > KINK_RADIANS
        self.is_kink &= self.is_inner

        bent = np.flatnonzero(self.curvature > STRAIGHT_RADIANS_PER_PX)
        leftwards = curvature[bent] > 0
        changes = np.flatnonzero(leftwards[1:] != leftwards[:-1])
        self.before_flips, self.flips = bent[changes], bent[changes + 1]

    def winding(self, chosen: Flags) -> tuple[Floats, Floats, Floats]:
        """(2,) each: arc over chord, mean curvature and tortuosity density. The last two are per pixel.

        A piece is a run of chosen points on one segment, with no kink. Pieces count by their length.
        """
        lines, chosen = self.lines, chosen & ~self.is_kink
        is_cut = np.ones(len(chosen) + 1, bool)
        is_cut[1:-1] = chosen[1:] != chosen[:-1]
        is_cut[lines.starts] = True
        cuts = np.flatnonzero(is_cut)
        is_piece = chosen[cuts[:-1]]
        first, last = cuts[:-1][is_piece], cuts[1:][is_piece] - 1
        arcs, ratios = _arc_and_ratio(lines, first, last)
        kinds, weights = lines.kind[first], arcs * (arcs >= MIN_PIECE_PX)

        # Grisan, Foracchia and Ruggeri (2008): (n - 1) / n times the n turns' summed excess, over the length.
        in_one_piece = cuts.searchsorted(self.before_flips, "right") == cuts.searchsorted(self.flips, "right")
        turn_first = np.sort(np.append(first, self.flips[in_one_piece & chosen[self.flips]]))
        piece = first.searchsorted(turn_first, "right") - 1
        turn_last = np.minimum(np.append(turn_first[1:], len(chosen))[: len(piece)], last[piece])
        excess = np.bincount(piece, _arc_and_ratio(lines, turn_first, turn_last)[1] - 1, len(first))
        turns = np.bincount(piece, minlength=len(first))

        bending = (chosen & self.is_inner).astype(np.float32)
        return (
            ratio_by_kind(kinds, ratios * weights, weights),
            lines.ratio_of(self.curvature * bending, bending),
            ratio_by_kind(kinds, (turns - 1) / turns * excess * (weights > 0), weights),
        )


def _arc_and_ratio(lines: CentreLines, first: Indices, last: Indices) -> tuple[Floats, Floats]:
    arcs, chords = lines.arc[last] - lines.arc[first], np.abs(lines.points[last] - lines.points[first])
    # A piece that comes back on itself is the rim of a hole in the mask, and would outweigh every vessel.
    return arcs, (arcs / np.maximum(chords, 1e-6)).clip(1, 4)
