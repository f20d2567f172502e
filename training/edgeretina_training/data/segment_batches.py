"""Augments a batch of photos together with their vessel and lesion labels, on the device that trains."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from ..graphs.views import VIEW_LIMIT, vessel_view
from .cameras import another_camera
from .draws import chance, log_uniform, uniform
from .photo_stack import PhotoStack
from .poses import posed, posed_photos, random_field, random_pose
from .segment_examples import VESSEL_PLANES, Example, labels_of

CALM_SHARE, CALM_STRENGTH = 0.3, 0.2
PASTED_MARGIN_PX = 7


class Augmentation(Protocol):
    @property
    def crop_px(self) -> int: ...
    @property
    def camera_strength(self) -> float: ...
    @property
    def lesions(self) -> bool: ...
    @property
    def pasted_share(self) -> float: ...


def view_of(pixels: Tensor) -> Tensor:
    with pixels.device:
        return vessel_view(pixels)


def draw_batch(
    random: Generator,
    examples: Sequence[Example],
    photos: PhotoStack,
    settings: Augmentation,
    crops: int,
    donors: range,
) -> tuple[Tensor, dict[str, Tensor]]:
    """`crops` crops of each example. Those with search ranges come first. `donors` have lesions to paste."""
    pixels, label = photos([each.square for each in examples]), labels_of(examples, photos.device)
    label = label if settings.lesions else label[:, :VESSEL_PLANES]
    side, calm = pixels.shape[-1], chance(pixels, CALM_SHARE)
    zoom = log_uniform(pixels, 0.8, 1.3) ** (1 - 0.6 * calm)
    centre = uniform(pixels, -1, 1, 2) * (0.02 + (1 - 1 / zoom).relu())
    pose, field = random_pose(zoom, centre, 180 - 160 * calm, side), random_field(pixels, 1 - calm)
    strength = settings.camera_strength * (1 - calm) + CALM_STRENGTH * calm
    pixels = posed_photos(pixels, pose) * field
    view = view_of(another_camera(pixels, strength))
    view = (view * log_uniform(view, 0.8, 1.2) * uniform(view, 0.88, 1.12, 3)).clamp_(-VIEW_LIMIT, VIEW_LIMIT)
    label = posed(label, pose) * field
    ranges = [each.ranges for each in examples if each.ranges is not None]
    pieces = torch.stack(ranges)[:, None].float() if ranges else view[:0, :1]
    pieces = (
        posed(pieces, pose[: len(ranges)], "nearest") * (field[: len(ranges)] > 0.5) if ranges else pieces
    )

    has_lesions = np.array([each.has_lesions for each in examples], np.float32)
    for at in range(donors.stop, len(examples)) if donors else ():
        if random.random() < settings.pasted_share:
            donor = int(random.choice(donors))
            known = examples[donor].known & examples[at].known
            if known[VESSEL_PLANES:].all():
                _paste_lesions(view, label, pixels[at], donor, at, with_vessels=bool(known[0]))
                has_lesions[at] = np.nan
    known = np.array([each.known[: label.shape[1]] for each in examples], np.float32)

    if settings.crop_px < side:
        has_lesions[has_lesions == 1] = np.nan  # they may lie outside the crop
        corners = (side * random.uniform(0.17, 0.83, (len(examples) * crops, 2)) - settings.crop_px / 2).clip(
            0, side - settings.crop_px
        )
        view, label, pieces = (
            _crop(each, corners.astype(int).tolist(), crops, settings.crop_px)
            for each in (view, label, pieces)
        )
    return view, {
        "label": label,
        "ranges": pieces[:, 0].long(),
        "known": torch.from_numpy(known.repeat(crops, 0)),
        "has_lesions": torch.from_numpy(has_lesions.repeat(crops)),
    }


def _paste_lesions(
    view: Tensor, label: Tensor, pixels: Tensor, donor: int, at: int, with_vessels: bool
) -> None:
    """Copies some of one photo's lesions into another, so that no camera has only healthy eyes.

    The views are local contrast, so a lesion fits in wherever it lands.
    """
    side = view.shape[-1]
    lesions = (label[donor : donor + 1, VESSEL_PLANES:].sum(1, keepdim=True) > 0.3).float()
    grown = F.max_pool2d(lesions, PASTED_MARGIN_PX, 1, PASTED_MARGIN_PX // 2)
    places = torch.rand(1, 1, 6, 6, device=view.device) < uniform(lesions, 0.15, 0.8)
    on_retina = F.avg_pool2d(pixels[None, :1].clamp(max=8) / 8, 16) > 0.99
    allowed = F.interpolate(places.float(), side) * F.interpolate(on_retina.float(), side)
    opacity = F.avg_pool2d(grown * allowed, 5, 1, 2)[0]
    view[at].lerp_(view[donor], opacity)
    first = 0 if with_vessels else VESSEL_PLANES
    label[at, first:].lerp_(label[donor, first:], opacity)


def _crop(images: Tensor, corners: list[list[int]], crops: int, size: int) -> Tensor:
    windows = [
        images[number // crops, :, top : top + size, left : left + size]
        for number, (top, left) in enumerate(corners[: len(images) * crops])
    ]
    return torch.stack(windows) if windows else images[..., :size, :size]
