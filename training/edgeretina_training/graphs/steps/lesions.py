"""From the vessel network's lesion outputs to a mask, counts, and the signs that inform the diseases."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..field import WORKING_SIZE_PX
from ..lists import entries_of, look_up, paint
from ..resample import as_bytes

FAINTEST_LOGIT = -3.0  # fainter pixels are left out, so the work is on a short list
MACULA_RADIUS, MACULA_EDGE = (
    0.15,
    0.04,
)  # a disc's diameter, as a share of the field, and how soft that limit is
SMALL_AREA_PX = 30.0
HARD_EXUDATE = 2
# Each round at least halves the number of a patch's parts, and its jumps cross 2 ** JUMPS pixels.
JOINING_ROUNDS, JUMPS = 4, 7


class Lesions(NamedTuple):
    lesion_mask: Tensor  # uint8 (768, 768): 0 for none, then the kinds
    lesion_map: Tensor  # uint8 (kinds, 768, 768): how much of a pixel is lesion; then 255 for each later kind
    lesion_shares: Tensor  # (kinds,) of the square
    lesion_counts: Tensor  # int32 (kinds,)
    lesion_signs: (
        Tensor  # the logarithms of: each kind's area, the macula's hard exudate, the peak's strength
    )


def interpret_lesions(
    lesion_logits: Tensor, lesion_kind_logits: Tensor, fovea: Tensor, field_box: Tensor
) -> Lesions:
    side, logits = WORKING_SIZE_PX, lesion_logits.flatten()
    kinds, blocks = int(lesion_kind_logits.shape[1]), int(lesion_kind_logits.shape[2])
    # The sentinel is the top left pixel, which is never in the field.
    found = torch.nonzero((logits > FAINTEST_LOGIT).byte()).flatten().int()
    position = torch.cat([torch.zeros(1, dtype=torch.int32), found])
    logit = torch.where(position > 0, logits.gather(0, position), FAINTEST_LOGIT)
    row = ((position.float() + 0.5) / side).floor()
    column = position.float() - row * side
    block = ((row / (side // blocks)).floor() * blocks + (column / (side // blocks)).floor()).int()
    kind_shares = lesion_kind_logits.reshape(kinds, -1).gather(1, torch.stack([block] * kinds)).softmax(0)
    kind = kind_shares.argmax(0).float() + 1
    label, numbers = kind * (logit > 0), torch.arange(1.0, kinds + 1)[:, None]
    is_labelled = (label == numbers).float()

    # Each sign grows from 0 without a jump, so rounding cannot swing a disease's probability.
    coverage = logit.sigmoid()
    weight = kind_shares * (coverage - torch.tensor(FAINTEST_LOGIT).sigmoid()).clamp(min=0)
    across, down = (
        torch.stack([column, row]) / side - ((fovea - field_box[:2]) / field_box[2])[:, None]
    ).unbind()
    in_macula = ((MACULA_RADIUS - (across * across + down * down).sqrt()) / MACULA_EDGE).sigmoid()
    areas = torch.cat([weight.sum(1), (weight[HARD_EXUDATE] * in_macula).sum()[None]])
    peak = (logit.max() - FAINTEST_LOGIT) / 4

    later_kinds = 255 * (kind == numbers[1:])
    planes = torch.cat([as_bytes(coverage * (position > 0))[None], later_kinds.byte()])
    places = position + side * side * torch.arange(kinds, dtype=torch.int32)[:, None]
    return Lesions(
        lesion_mask=paint(position, label.byte(), side * side).view(side, side),
        lesion_map=paint(places.flatten(), planes.flatten(), kinds * side * side).view(kinds, side, side),
        lesion_shares=is_labelled.sum(1) / side**2,
        lesion_counts=(is_labelled * _heads_a_patch(position, label, side)).sum(1).int(),
        lesion_signs=torch.cat([(1 + areas / SMALL_AREA_PX).log(), peak[None]]),
    )


def _heads_a_patch(position: Tensor, label: Tensor, side: int) -> Tensor:
    """1 for one pixel of each patch. A patch is the pixels of one label that touch along their sides."""
    entries = entries_of(position)
    steps = torch.tensor([[-1], [1], [-side], [side]], dtype=torch.int32)
    beside = look_up(paint(position, entries, side * side), (position + steps).clamp(0, side * side - 1))
    beside = beside * ((look_up(label, beside) == label) & (label > 0)).int()
    head = entries
    for _ in range(JOINING_ROUNDS):
        own = head.float()
        head = own.scatter_reduce(0, head.long(), look_up(own, beside).amax(0), "amax").int()
        for _ in range(JUMPS):
            head = head.gather(0, head)
    return (head == entries).float()
