"""Augments a batch of photos together with their vessel and lesion labels, on the device that trains."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from PIL import Image
from torch import Tensor

from ..graphs.views import VIEW_LIMIT, vessel_view
from .cameras import another_camera, lit_pixels
from .draws import chance, log_uniform, uniform
from .faults import glare, shadow
from .occlusions import rim_flare, shade_rim
from .photo_stack import PhotoStack
from .poses import posed, posed_photos, random_field, random_pose
from .segment_examples import PLANES, VESSEL_PLANES, Example, labels_of
from .squares import Pixels, Square, to_tensor

CALM_SHARE, CALM_STRENGTH = 0.3, 0.2
PASTED_MARGIN_PX = 7
ZOOMS = (0.8, 1.3)
CAMERAS, MOST_STORED_VIEWS = 8, 1600
OWN_CAMERA, BADLY_LIT, FEW_COLOURS = 0, -1, -2
AT_A_LESION = 0.6  # the share of a marked photo's crops that are placed around one
_LEVELS_PER_UNIT = 128 / VIEW_LIMIT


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


class SegmentBatches:
    def __init__(self, settings: Augmentation, photos: PhotoStack) -> None:
        self.settings, self.photos = settings, photos
        self._views: dict[tuple[Path, int], Tensor] = {}
        self._round = 0

    def begin_round(self, number: int) -> None:
        """Each round has new cameras."""
        self._round, self._views = number, {}

    def draw(
        self, random: Generator, examples: Sequence[Example], donors: range
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The examples with search ranges come first. Those at `donors` have lesions to paste."""
        settings, device = self.settings, self.photos.device
        is_whole = settings.crop_px >= examples[0].square.size
        view, pose, field = self._whole(examples) if is_whole else self._crops(random, examples, donors)
        gain = log_uniform(view, 0.8, 1.2) * uniform(view, 0.88, 1.12, 3)
        view = (view * gain).clamp_(-VIEW_LIMIT, VIEW_LIMIT)
        label = (
            posed(labels_of(examples, device, PLANES if settings.lesions else VESSEL_PLANES), pose) * field
        )
        pieces = view[:0, :1]
        if ranges := [each.ranges[None].float() for each in examples if each.ranges is not None]:
            pieces = posed(torch.stack(ranges), pose[: len(ranges)], "nearest") * (field[: len(ranges)] > 0.5)

        has_lesions = np.array([each.has_lesions for each in examples], np.float32)
        if not is_whole:
            has_lesions[has_lesions == 1] = np.nan  # they may lie outside the crop
        for at in range(donors.stop, len(examples)) if donors else ():
            if random.random() < settings.pasted_share:
                donor = int(random.choice(donors))
                known = examples[donor].known & examples[at].known
                if known[VESSEL_PLANES:].all():
                    _paste_lesions(view, label, field[at], donor, at, with_vessels=bool(known[0]))
                    has_lesions[at] = np.nan
        return view, {
            "label": label,
            "ranges": pieces[:, 0].long(),
            "known": torch.from_numpy(
                np.array([each.known[: label.shape[1]] for each in examples], np.float32)
            ),
            "has_lesions": torch.from_numpy(has_lesions),
        }

    def _whole(self, examples: Sequence[Example]) -> tuple[Tensor, Tensor, Tensor]:
        """The views, their poses, and where they show the retina."""
        pixels = torch.cat([self.through(each.square, each.camera or OWN_CAMERA) for each in examples])
        calm = chance(pixels, CALM_SHARE)
        zoom = log_uniform(pixels, *ZOOMS) ** (1 - 0.6 * calm)
        centre = uniform(pixels, -1, 1, 2) * (0.02 + (1 - 1 / zoom).relu())
        pose = random_pose(zoom, centre, 180 - 160 * calm, pixels.shape[-1])
        pixels = posed_photos(pixels, pose) * random_field(pixels, 1 - calm)
        strength = self.settings.camera_strength * (1 - calm) + CALM_STRENGTH * calm
        return view_of(another_camera(pixels, strength)), pose, lit_pixels(pixels)

    def _crops(
        self, random: Generator, examples: Sequence[Example], marked: range
    ) -> tuple[Tensor, Tensor, Tensor]:
        """A view is normalised over the whole photo, which is too slow for a CPU to redo for each crop.

        So each photo goes through a few cameras once in each round, and crops are cut from those views.
        """
        views = torch.stack([self._stored(each.square, _a_camera(random, each)) for each in examples])
        views = views.float() / _LEVELS_PER_UNIT
        zoom = log_uniform(views, *ZOOMS) * (views.shape[-1] / self.settings.crop_px)
        centre = uniform(views, -0.66, 0.66, 2)
        for at, each in enumerate(examples):
            place = _a_lesion(random, each) if at in marked and random.random() < AT_A_LESION else None
            if each.false_marks is not None:
                place = _one_of(random, each.false_marks, each.square.size)
            if place is not None:
                centre[at] = centre[at] / zoom[at] + place.to(centre.device)[:, None, None]
        pose = random_pose(zoom, centre, 180, self.settings.crop_px)
        view = posed(views, pose, "bicubic")
        return view, pose, (pose.square().sum(-1) < 1).float()[:, None]

    def through(self, square: Square, camera: int) -> Tensor:
        """Pixels (1, 3, S, S). A simulated camera depends on the photo and the round alone."""
        seed = zlib.crc32(square.file.name.encode()) + CAMERAS * self._round + camera
        if spoil := {BADLY_LIT: _badly_lit, FEW_COLOURS: _in_few_colours}.get(camera):
            return to_tensor([spoil(np.random.default_rng(abs(seed)), square.pixels)]).to(self.photos.device)
        pixels = self.photos([square])
        if camera != OWN_CAMERA:
            with torch.random.fork_rng([pixels.device] * pixels.is_cuda):
                torch.manual_seed(seed)
                pixels = another_camera(pixels, self.settings.camera_strength)
        return pixels

    def _stored(self, square: Square, camera: int) -> Tensor:
        """The view in int8."""
        if (square.file, camera) in self._views:
            return self._views[square.file, camera]
        view = (
            (view_of(self.through(square, camera))[0] * _LEVELS_PER_UNIT)
            .round()
            .clamp(max=127)
            .to(torch.int8)
        )
        if len(self._views) < MOST_STORED_VIEWS:
            self._views[square.file, camera] = view
        return view


def _a_camera(random: Generator, example: Example) -> int:
    """Labelled lesions are seen in few colours too, or banding would be taken for a sign of health."""
    if example.camera is not None:
        return example.camera
    return int(random.choice([*range(CAMERAS), FEW_COLOURS] if example.is_well_labelled else 2))


def _in_few_colours(random: Generator, pixels: Pixels) -> Pixels:
    """As a GIF or an 8-bit PNG stores the photo. The edges of its bands look like exudates."""
    method = Image.Quantize.MEDIANCUT if random.random() < 0.75 else Image.Quantize.FASTOCTREE
    return np.asarray(Image.fromarray(pixels).quantize(int(random.integers(96, 257)), method).convert("RGB"))


def _badly_lit(random: Generator, pixels: Pixels) -> Pixels:
    if random.random() < 0.5:
        pixels = rim_flare(random, pixels)
    if random.random() < 0.3:
        pixels = glare(random, pixels, severe=False)
    return (
        shade_rim(random, pixels) if random.random() < 0.5 else shadow(random, pixels, random.random() < 0.4)
    )


def _a_lesion(random: Generator, example: Example) -> Tensor | None:
    """The (x, y) of a lesion's pixel, from -1 to 1. Each kind that the photo has is as likely."""
    side = example.square.size
    planes, pixels = example.places // side**2, example.places % side**2
    if not (kinds := planes[planes >= VESSEL_PLANES].unique().tolist()):
        return None
    return _one_of(random, pixels[planes == random.choice(kinds)], side)


def _one_of(random: Generator, pixels: Tensor, side: int) -> Tensor:
    pixel = pixels[random.integers(len(pixels))]
    return (torch.stack([pixel % side, pixel // side]) + 0.5) * (2 / side) - 1


def _paste_lesions(
    view: Tensor, label: Tensor, field: Tensor, donor: int, at: int, with_vessels: bool
) -> None:
    """Copies some of one photo's lesions into another, so that no camera has only healthy eyes.

    The views are local contrast, so a lesion fits in wherever it lands.
    """
    side = view.shape[-1]
    lesions = (label[donor : donor + 1, VESSEL_PLANES:].sum(1, keepdim=True) > 0.3).float()
    grown = F.max_pool2d(lesions, PASTED_MARGIN_PX, 1, PASTED_MARGIN_PX // 2)
    places = torch.rand(1, 1, 6, 6, device=view.device) < uniform(lesions, 0.15, 0.8)
    on_retina = F.avg_pool2d(field[None], 16) > 0.99
    allowed = F.interpolate(places.float(), side) * F.interpolate(on_retina.float(), side)
    opacity = F.avg_pool2d(grown * allowed, 5, 1, 2)[0]
    view[at].lerp_(view[donor], opacity)
    first = 0 if with_vessels else VESSEL_PLANES
    label[at, first:].lerp_(label[donor, first:], opacity)
