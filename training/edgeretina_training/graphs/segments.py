"""Cutting a vessel mask into segments between junctions.

Every step works on the list of vessel pixels and not on the image, of which vessels are a tenth.
Entry 0 of each list is a dead sentinel that stands for "no vessel here", so no list is ever empty.
State is float32 and entries are int32, because ONNX Runtime is slow at int64.
"""

import functools
from dataclasses import dataclass

import torch
from torch import Tensor

from .fused import where_true
from .lists import compact, entries_of, look_up, paint
from .resample import highest, size_of

# Clockwise from north, as (row, column) steps.
AROUND = ((-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1))
# A pair of passes peels one pixel from each side, so these thin vessels up to 25 px wide. Between the
# groups the list is cut down to the pixels that may still go.
THINNING_PASSES = (4, 4, 4, 12)
WALKING_ROUNDS = 11  # each doubles the length of segment that can be followed
JUNCTION_ROUNDS = 3  # each doubles the size of junction that gets one name
# No eye has more. Above it the mask counts as empty, which bounds time and memory.
MAX_VESSEL_FRACTION = 0.35
_KEY_BASE = 2.0**18  # above any list position; keys stay under 2 ** 24, where float32 is exact
_BITS = 2.0 ** torch.arange(8.0)  # times (8, N) neighbours of 0 and 1, each pixel's neighbourhood as a byte


@dataclass(frozen=True)
class PixelList:
    position: Tensor  # (N,) row * side + column
    neighbours: Tensor  # (8, N) list entries, in the order of AROUND

    def real(self) -> Tensor:
        """(N,): 1 for each real pixel, and 0 for the sentinel."""
        return (self.position > 0).float()

    def around(self, values: Tensor) -> Tensor:
        """(N,) to (8, N): each pixel's neighbours' values."""
        return look_up(values, self.neighbours)

    def select(self, kept: Tensor) -> PixelList:
        """The pixels at the entries `kept`, with neighbours that still point into this list."""
        return PixelList(self.position.gather(0, kept), self.neighbours.gather(1, torch.stack([kept] * 8)))

    def keep(self, alive: Tensor) -> tuple[PixelList, Tensor, Tensor]:
        """Returns a new list of the pixels where `alive` is 1, their old entries, and every new entry."""
        kept, new_entry = compact(alive)
        chosen = self.select(kept)
        return PixelList(chosen.position, chosen.around(new_entry)), kept, new_entry


@dataclass(frozen=True)
class Segments:
    pixels: PixelList  # N vessel pixels
    skeleton: PixelList  # M centre-line pixels, junctions included
    label: Tensor  # (M,) each centre-line pixel's segment, named by its last entry; 0 at a junction
    rank: Tensor  # (M,) its place along that segment, from 0
    junctions: Tensor  # (2, M) an entry of the junction before and after that segment; 0 at a free end
    anchor: Tensor  # (N,) the centre-line entry that each vessel pixel belongs to


def find_segments(mask: Tensor) -> Segments:
    """Cuts a bool mask (S, S) into segments. S may be at most 864."""
    pixels = list_pixels(mask)
    depth = thin(pixels)
    skeleton, _, skeleton_entry = pixels.keep((depth >= sum(THINNING_PASSES)).float())
    alive = split_at_junctions(skeleton)
    label, rank, beyond = label_segments(skeleton, alive)
    junctions = look_up(label_junctions(skeleton, alive), beyond)
    anchor = anchor_to_skeleton(pixels, depth, skeleton_entry)
    return Segments(pixels, skeleton, label, rank, junctions, anchor)


def list_pixels(mask: Tensor) -> PixelList:
    """The pixels of `mask`, leaving out the border, so that every neighbour is in the image."""
    side = int(mask.shape[0])
    inner = (torch.arange(side) - (side - 1) / 2).abs() < side / 2 - 1
    found = where_true((mask & inner[:, None] & inner).flatten())
    count = size_of(found, 0)
    real = found[: (count * (count <= MAX_VESSEL_FRACTION * side * side)).long().item()]
    position = torch.cat([torch.zeros(1, dtype=torch.int32), real])
    # Shifted, so that the sentinel has a place where it has no neighbour.
    shifted = torch.cat([torch.tensor([side + 1], dtype=torch.int32), real + (side + 2)])
    entry_at = paint(shifted, entries_of(position), side * side + side + 2)
    steps = torch.tensor([[down * side + right] for down, right in AROUND], dtype=torch.int32)
    return PixelList(position, look_up(entry_at, shifted + steps))


def thin(pixels: PixelList) -> Tensor:
    """(N,): how many passes each pixel survives. The centre lines survive them all."""
    remaining, entries = pixels, entries_of(pixels.position)
    depth, settled_around, done = torch.zeros(()), torch.zeros(()), 0
    for passes in THINNING_PASSES:
        alive = remaining.real()
        survived = alive * done
        for index in range(done, done + passes):
            neighbourhood = (settled_around + _BITS @ remaining.around(alive)).int()
            alive = alive * _SURVIVES[index % 2].gather(0, neighbourhood)
            survived = survived + alive
        is_first, done = done == 0, done + passes
        settled = alive * _SETTLED.gather(0, neighbourhood)
        survived = survived + settled * (sum(THINNING_PASSES) - done)
        depth = survived if is_first else depth.scatter(0, entries, survived)
        kept, new_entry = compact(alive - settled)
        chosen = remaining.select(kept)
        earlier = 0 if is_first else settled_around.gather(0, kept)
        settled_around = _BITS @ chosen.around(settled) + earlier
        remaining, entries = PixelList(chosen.position, chosen.around(new_entry)), entries.gather(0, kept)
    return depth


def split_at_junctions(skeleton: PixelList) -> Tensor:
    """(M,): 1 along a segment, 0 where three or more centre-line pixels touch."""
    alive = skeleton.real()
    return alive * (torch.ones(8) @ skeleton.around(alive) <= 2)


def label_segments(skeleton: PixelList, alive: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each pixel's segment (M,), its rank along it (M,), and the entries just past its two ends (2, M).

    Two walkers leave each pixel in opposite directions, and double their stride in every round until
    they stand on an end. A closed ring has none, and gets label 0.
    """
    beside = skeleton.neighbours.float()
    ahead = highest(beside, 0)[0]
    facing = (torch.stack([ahead, torch.ones(8) @ beside - ahead]) * alive).flatten().int()
    walkers, entries, count = entries_of(facing).float(), entries_of(alive).float(), size_of(alive, 0)
    home = torch.cat([entries, entries])
    moves = alive.gather(0, facing)
    onward = facing.float() + count * (ahead.gather(0, facing) == home)
    target, walked = (walkers + moves * (onward - walkers)).int(), moves
    for _ in range(WALKING_ROUNDS):
        walked = walked + walked.gather(0, target)
        target = target.gather(0, target)

    ended = alive * (moves.gather(0, target).view(2, -1).sum(0) == 0)
    ends = target.float().view(2, -1)
    first, last = ends.amin(0).int(), ends.amax(0).int()
    forward, backward = walked.view(2, -1).unbind()
    rank = torch.where(ends[0] < ends[1], forward, backward)
    beyond = look_up(facing, torch.stack([first, last]))
    return (home.gather(0, last) * ended).int(), (rank * ended).int(), beyond


def label_junctions(skeleton: PixelList, alive: Tensor) -> Tensor:
    """(M,): for each junction pixel, the highest entry among those that make up its junction; else 0."""
    junctions, entries, junction_entry = skeleton.keep(skeleton.real() - alive)
    label = entries_of(entries)
    for _ in range(JUNCTION_ROUNDS):
        own = label.float()
        label = torch.maximum(own, junctions.around(own).amax(0)).int()
        label = label.gather(0, label)
    return entries.gather(0, label).gather(0, junction_entry)


def anchor_to_skeleton(pixels: PixelList, depth: Tensor, skeleton_entry: Tensor) -> Tensor:
    """(N,): undo the thinning, by stepping from each pixel to its deepest neighbour until the centre line."""
    entries = entries_of(depth).float()
    keys = pixels.around(depth * (2 * _KEY_BASE) + entries).unbind()
    straight, diagonal = (functools.reduce(torch.maximum, keys[first::2]) for first in (0, 1))
    deepest = torch.maximum(straight + _KEY_BASE, diagonal)
    step = deepest - (deepest / _KEY_BASE).floor() * _KEY_BASE
    target = (step + (entries - step) * (skeleton_entry > 0)).int()
    for _ in range(4):
        target = target.gather(0, target)
    return skeleton_entry.gather(0, target)


def _guo_hall(neighbourhood: int, second_pass: bool) -> tuple[bool, bool]:
    """Whether a pixel survives this pass, and whether it is settled: an end or a link, which no pass takes.

    Algorithm A1 of Guo and Hall, "Parallel thinning with two-subiteration algorithms" (1989).
    """
    ring = [bool(neighbourhood >> (bit + 4 * second_pass) % 8 & 1) for bit in range(8)]
    sides = range(0, 8, 2)
    pieces = sum(not ring[side] and (ring[side + 1] or ring[(side + 2) % 8]) for side in sides)
    company = min(sum(ring[side] or ring[side + turn] for side in sides) for turn in (-1, 1))
    south, south_west, west, north_west = ring[4:]
    sheltered = west and (south or south_west or not north_west)
    return not (pieces == 1 and 2 <= company <= 3 and not sheltered), pieces > 1 or company < 2


_SURVIVES = [
    torch.tensor([float(_guo_hall(byte, second)[0]) for byte in range(256)]) for second in (False, True)
]
_SETTLED = torch.tensor([float(_guo_hall(byte, False)[1]) for byte in range(256)])
