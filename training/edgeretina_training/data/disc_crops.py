"""Crops around the disc, with its outlines if they are known. Places run from -1 to 1 across the square."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from edgeretina_runtime.datasets.labels import read_region_mask
from edgeretina_runtime.datasets.manifests import Row

from ..graphs.field import WORKING_SIZE_PX
from ..graphs.landmarks import DISC_CROP_PX, DISC_VIEW_PX, locate
from ..graphs.quality import VERDICTS
from ..graphs.resample import shrink
from ..graphs.views import SURVEY_VIEW_PX, survey_view
from .cameras import another_camera
from .draws import axis, chance, log_uniform, uniform
from .photo_stack import PhotoStack
from .poses import posed, posed_photos, random_pose
from .squares import Square, SquareCache

STORED_PX = 448
CROP_ZOOM = WORKING_SIZE_PX / DISC_CROP_PX
USUAL_DIAMETER = 0.155  # as a share of the square
DIAMETERS = (0.105, 0.25)  # in cameras with a field of 55 to 25 degrees
LEAST_BELIEF = 0.6
SURVEY_BATCH = 64


@dataclass(frozen=True)
class Disc:
    row: Row
    square: Square
    centre: tuple[float, float]
    diameter: float = USUAL_DIAMETER
    label: Tensor | None = None  # uint8 (2, S, S): the disc's and the cup's coverage
    has_cup: bool = False


def outlined_discs(rows: Sequence[Row], cache: SquareCache, device: torch.device) -> list[Disc]:
    outlined = [(row, file) for row in rows if (file := row.file("disc"))]
    discs = []
    for (row, file), square in zip(
        outlined, cache.load([row for row, _ in outlined], STORED_PX), strict=True
    ):
        disc, cup_file = square.label(read_region_mask(file)), row.file("cup")
        cup = square.label(read_region_mask(cup_file)) if cup_file else np.zeros_like(disc)
        inside = np.argwhere(disc > 127)
        if not len(inside):
            raise row.error(f"{file.name} marks no disc. Draw the disc white on black.")
        y, x = 2 * (inside.mean(0) + 0.5) / STORED_PX - 1
        diameter = 2 * math.sqrt(len(inside) / math.pi) / STORED_PX
        label = torch.from_numpy(np.stack([disc, cup])).to(device)
        discs.append(Disc(row, square, (x, y), diameter, label, bool(cup_file)))
    return discs


def located_discs(
    rows: Sequence[Row],
    squares: Sequence[Square],
    photos: PhotoStack,
    survey: Callable[[Tensor], list[Tensor]],
) -> list[Disc]:
    """The discs that a survey network is sure of."""
    found: list[list[float]] = []
    for group in itertools.batched(squares, SURVEY_BATCH, strict=False):
        verdicts, heat_maps = survey(survey_view(shrink(photos(group), SURVEY_VIEW_PX)))
        point, belief = locate(heat_maps[:, 0])
        is_in_view = verdicts[:, VERDICTS.index("disc_not_in_view")].mean((1, 2)) < 0
        found += torch.column_stack([2 * point - 1, belief * is_in_view]).tolist()
    return [
        Disc(row, square, (x, y))
        for row, square, (x, y, belief) in zip(rows, squares, found, strict=True)
        if belief > LEAST_BELIEF
    ]


def centred_crops(discs: Sequence[Disc], photos: PhotoStack) -> tuple[Tensor, Tensor]:
    """The pixels and the labels, as screening would cut them."""
    pixels, centre, _ = _stacked(discs, photos)
    steps = axis(pixels, DISC_VIEW_PX) / CROP_ZOOM
    pose = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1) + centre.permute(0, 2, 3, 1)
    return posed(pixels, pose), _labels(discs, pose)


def augmented_crops(discs: Sequence[Disc], photos: PhotoStack) -> tuple[Tensor, Tensor, Tensor]:
    """The pixels before and after a simulated camera, and the labels."""
    pixels, centre, diameter = _stacked(discs, photos)
    zoom = log_uniform(pixels, 0.9, 1.1).lerp(log_uniform(pixels, *DIAMETERS) / diameter, chance(pixels, 0.5))
    centre = centre + 0.022 * torch.randn_like(centre)
    pose = random_pose(CROP_ZOOM * zoom, centre, 25 + 155 * chance(pixels, 0.25), DISC_VIEW_PX)
    # A macula-centred photo has the field's rim beside the disc.
    angle, places = uniform(pixels, 0, 2 * math.pi), axis(pixels, DISC_VIEW_PX)
    reach = CROP_ZOOM - uniform(pixels, 0.3, 1.0)
    beyond = (places - reach * angle.cos()).hypot(places[:, None] - reach * angle.sin()) > CROP_ZOOM
    field = 1 - beyond * chance(pixels, 0.25)
    clean = posed_photos(pixels, pose) * field
    strength = 1.15 - 0.9 * chance(pixels, 0.3)
    return (
        clean,
        another_camera(clean, strength, round(CROP_ZOOM * DISC_VIEW_PX)),
        _labels(discs, pose) * field,
    )


def _stacked(discs: Sequence[Disc], photos: PhotoStack) -> tuple[Tensor, Tensor, Tensor]:
    pixels = photos([disc.square for disc in discs])
    circles = pixels.new_tensor([[*disc.centre, disc.diameter] for disc in discs])[..., None, None]
    return pixels, circles[:, :2], circles[:, 2:]


def _labels(discs: Sequence[Disc], pose: Tensor) -> Tensor:
    blank = torch.zeros(2, STORED_PX, STORED_PX, dtype=torch.uint8, device=pose.device)
    return posed(torch.stack([blank if disc.label is None else disc.label for disc in discs]) / 255, pose)
