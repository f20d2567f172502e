"""The steps before and after the disc network."""

from typing import NamedTuple

import torch
from torch import Tensor

from .. import field, landmarks, views
from ..checks import Margin, Reading, margins
from ..resample import as_bytes


class DiscView(NamedTuple):
    disc_view: Tensor
    disc_corner: Tensor  # the crop's top left corner, in working pixels


def prepare_disc(square: Tensor, disc_guess: Tensor) -> DiscView:
    crop, corner = landmarks.crop_disc(square, disc_guess)
    return DiscView(views.disc_view(crop), corner)


class Outlined(NamedTuple):
    disc_found: Tensor
    disc_map: Tensor  # uint8 (2, 160, 160): the disc's and the cup's probability
    disc_mask: Tensor  # uint8 (160, 160): 0 background, 1 rim, 2 cup
    disc_box: Tensor  # where those two lie on the photo
    disc_center: Tensor
    disc_diameter_px: Tensor
    disc_circle: Tensor  # x, y and radius in working pixels, with (0, 0) at the square's corner
    cup_to_disc_ratio: Tensor
    disc_margins: Tensor


DISC_MARGINS = {"disc_size": Margin(3.2, ("disc", "avr"))}


def interpret_disc(
    disc_logits: Tensor, disc_corner: Tensor, disc_in_view: Tensor, field_box: Tensor
) -> Outlined:
    outlines = landmarks.outline_disc(disc_logits[0])
    centre, diameter = landmarks.disc_extent(outlines[0])
    step = landmarks.DISC_CROP_PX / landmarks.DISC_VIEW_PX
    centre, diameter = disc_corner + centre * step, diameter * step
    zoom = field_box[2] / field.WORKING_SIZE_PX
    size = Reading(diameter, landmarks.MIN_DISC_DIAMETER_PX)
    return Outlined(
        disc_found=disc_in_view.bool() & size.passes,
        disc_margins=margins({"disc_size": size}, DISC_MARGINS),
        disc_map=as_bytes(outlines),
        disc_mask=(outlines > 0.5).float().sum(0).byte(),
        disc_box=torch.cat([field_box[:2] + disc_corner * zoom, zoom[None] * landmarks.DISC_CROP_PX]),
        disc_center=field.on_photo(centre / field.WORKING_SIZE_PX, field_box),
        disc_diameter_px=diameter * zoom,
        disc_circle=torch.cat([centre, diameter[None] / 2]),
        cup_to_disc_ratio=landmarks.cup_to_disc_ratio(outlines),
    )


class DiscSigns(NamedTuple):
    disc_signs: Tensor  # the disc network's glaucoma logit, and the cup-to-disc ratio; 0 for a usual disc


USUAL_GLAUCOMA_LOGIT, USUAL_RATIO = -3.0, 0.45
UNSURE_BELIEF, SURE_BELIEF = 0.5, 0.8


def read_disc_signs(glaucoma_maps: Tensor, cup_to_disc_ratio: Tensor, disc_belief: Tensor) -> DiscSigns:
    """The signs fade out where the survey is unsure of the disc's place, since the crop may then miss it."""
    trust = ((disc_belief - UNSURE_BELIEF) / (SURE_BELIEF - UNSURE_BELIEF)).clamp(0, 1)
    glaucoma, ratio = glaucoma_maps.mean() - USUAL_GLAUCOMA_LOGIT, 10 * (cup_to_disc_ratio - USUAL_RATIO)
    return DiscSigns(trust * torch.stack([glaucoma, ratio]))
